"""Writing the pictures that a user asks for."""

import os
from pathlib import Path

import PIL.Image

from casekin.arrays import Pixels
from casekin.errors import CasekinError

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".pdf": "PDF"}


def save_picture(picture: Pixels | PIL.Image.Image, path: str | os.PathLike[str]) -> None:
    """Other endings are refused, so that a slip of the hand cannot overwrite a scan or a table."""
    kind = _FORMATS.get(Path(path).suffix.lower())
    if kind is None:
        raise CasekinError(f"Cannot write {path}: end its name in .png, .jpg or .pdf.")
    image = picture if isinstance(picture, PIL.Image.Image) else PIL.Image.fromarray(picture)
    try:
        image.save(path, kind, compress_level=3, quality=92)
    except OSError as error:
        raise CasekinError(f"Cannot write {path}: {error.strerror or error}.") from error

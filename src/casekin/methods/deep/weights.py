"""Where the encoder's weights come from, and what names them."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

from casekin.errors import CasekinError

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE_NAME = "model.safetensors"
PINNED_DIGEST = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"

Announce = Callable[[str], None]


def silent(message: str) -> None:
    """An `Announce` for when nobody is listening."""


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("CASEKIN_CACHE") or platformdirs.user_cache_path("casekin"))


def write_atomically(path: Path, content: bytes) -> None:
    """Other processes see all of the file or none of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def model_file(model: str | None) -> Path | None:
    """The file that the user named, or None for the pinned model on the hub."""
    name = model or os.environ.get("CASEKIN_MODEL")
    if not name:
        return None
    path = Path(name).expanduser().absolute()
    file = path if path.suffix == ".onnx" else path / FILE_NAME
    if not file.is_file():
        raise CasekinError(
            f"There is no model at {file}. Give --model (or $CASEKIN_MODEL) an .onnx file, "
            "or a folder made by `casekin export-model FOLDER`."
        )
    return file


def digest(file: Path | None) -> str:
    """The SHA-256 of the weights, remembered for as long as the file stays untouched."""
    if file is None:
        return PINNED_DIGEST
    status = file.stat()
    stamp = repr((str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    note = cache_folder() / "digests" / hashlib.sha256(stamp.encode()).hexdigest()
    if note.is_file():
        return note.read_text()
    with file.open("rb") as stream:
        found = hashlib.file_digest(stream, "sha256").hexdigest()
    write_atomically(note, found.encode())
    return found


def download(announce: Announce) -> Path:
    """The pinned weights, from the hub's own cache if they are there."""
    from huggingface_hub import hf_hub_download

    announce(f"Downloading {REPOSITORY} (88 MB, once).")
    return Path(hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION))


def export_model(folder: str | os.PathLike[str], announce: Announce = silent) -> Path:
    """Write a folder that `--model` takes on a machine without a network, and return it."""
    target = Path(folder).absolute()
    target.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(download(announce), target / FILE_NAME)
    return target

"""Links that open a result in the user's own viewer."""

import re
from collections.abc import Mapping
from urllib.parse import quote

from casekin.errors import CasekinError

_FIELDS = ("study_uid", "series_uid", "instance_uid")
_FIELD = re.compile(r"\{([^{}]*)\}")


def check_viewer(template: str) -> None:
    if not _is_sound(template):
        raise CasekinError(
            "--viewer takes an http or https URL with any of "
            f"{', '.join(f'{{{name}}}' for name in _FIELDS)} in it, and no other braces."
        )


def viewer_url(template: str, columns: Mapping[str, str]) -> str | None:
    """None if the image lacks a field. A colleague's index may hold any template, so check it."""
    if not (_is_sound(template) and all(columns.get(name) for name in _FIELD.findall(template))):
        return None
    return _FIELD.sub(lambda field: quote(columns[field[1]], safe=""), template)


def _is_sound(template: str) -> bool:
    names = set(_FIELD.findall(template))
    return bool(re.match(r"https?://", template, re.I) and names and names.issubset(_FIELDS))

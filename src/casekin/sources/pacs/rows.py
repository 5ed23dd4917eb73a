"""The rows of DICOM JSON that a server answers with, and paging through them."""

import math
from collections.abc import Callable
from typing import Any

from pydicom.datadict import keyword_dict

Row = dict[str, Any]

PAGE = 1000


def tag_of(keyword: str) -> str:
    return f"{keyword_dict[keyword]:08X}"


def texts(row: Row, keyword: str) -> list[str]:
    values = row.get(tag_of(keyword), {}).get("Value") or ()
    return [str(value).strip(" \0") for value in values if value is not None]


def text(row: Row, keyword: str) -> str:
    return "\\".join(texts(row, keyword))


def paged(search: Callable[..., list[Row]], expected: float = math.inf) -> list[Row]:
    """Every row that the server lets through. A short page is no sign of the end: it may be capped.

    A server that ignores the offset repeats itself, and so looks like one with a hard limit.
    """
    rows: dict[tuple[str, ...], Row] = {}
    offset = 0
    while True:
        page = search(limit=PAGE, offset=offset)
        before = len(rows)
        rows.update((identity(row), row) for row in page)
        offset += len(page)
        if len(rows) == before or (len(rows) >= expected and len(page) < PAGE):
            return list(rows.values())


def identity(row: Row) -> tuple[str, ...]:
    """Anonymisers reuse UIDs, and a server may keep such studies apart by their patients."""
    keywords = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "PatientID")
    return tuple(text(row, keyword) for keyword in keywords)

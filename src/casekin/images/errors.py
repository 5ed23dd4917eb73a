"""The two ways in which reading fails, and the guard that lets nothing else out."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from casekin.errors import CasekinError

CUT_SHORT = "the file is cut short; copy or export it again"


class _ReadingError(CasekinError):
    def __init__(self, reason: str, name: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.name = name

    def __str__(self) -> str:
        return f"Cannot read {self.name}: {self.reason}."


class NotAnImage(_ReadingError):
    """A report, a plan or a stray file: nothing is wrong with it, but it holds no picture."""


class UnreadableImage(_ReadingError):
    """An image that is damaged, missing, too large or in a form that casekin cannot decode."""


_reading = ContextVar("reading", default=False)


class _MatchesWhileReading(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _reading.get()


class _DecoderWarning(Warning, metaclass=_MatchesWhileReading):
    """As a filter, matches every warning of a thread that is reading, and no other.

    `warnings.catch_warnings` is not thread-safe, and a filter by module would also hide the
    warnings from the user's own calls to pydicom.
    """


# A logger without a handler prints to the terminal.
for _library in ("PIL", "imagecodecs", "tifffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@contextmanager
def guarded(name: str) -> Iterator[None]:
    """Silence the decoders, and turn whatever they raise into an error that names the file."""
    if not warnings.filters or warnings.filters[0][2] is not _DecoderWarning:
        warnings.simplefilter("ignore", _DecoderWarning)
    token = _reading.set(True)
    try:
        with np.errstate(all="ignore"):
            yield
    except _ReadingError as error:
        error.name = name
        raise
    except Exception as error:
        raise UnreadableImage(_reason(error), name) from error
    finally:
        _reading.reset(token)


def _reason(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "there is no such file"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    if isinstance(error, EOFError) or "truncated" in str(error).lower():
        return CUT_SHORT
    # A decoder's own words may quote the header, with a patient's name, or the path.
    return f"the file is damaged, or a rare variant of its format ({type(error).__name__})"

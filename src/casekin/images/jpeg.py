"""Noticing a JPEG that ends early, which libjpeg completes in grey without an error."""

from collections.abc import Callable

import numpy as np

from casekin.arrays import Array
from casekin.images.errors import CUT_SHORT, UnreadableImage

_END = b"\xff\xd9"
_MID_GREYS = (128, 2048)


def decode_whole(
    data: bytes, scan: int, decode: Callable[[bytes], Array], *, fills_grey: bool = True
) -> Array:
    """Decode a JPEG whose coded pixels start at `scan` or later, unless some are missing.

    `fills_grey` is false for JPEG-LS, whose decoder raises, though slowly if there is no end mark.
    """
    end = data.rfind(_END, scan)
    if end < 0:
        raise UnreadableImage(CUT_SHORT)
    values = decode(data)
    # A picture may really end in mid-grey. But only one that ran out of data would read more.
    if fills_grey and all(value in _MID_GREYS for value in values[-1, -1:].ravel().tolist()):
        extended = decode(data[:end] + bytes(range(1, 65)) + data[end:])
        if not np.array_equal(values, extended):
            raise UnreadableImage(CUT_SHORT)
    return values

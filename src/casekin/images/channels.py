"""Turning and flattening decoded rasters into an upright grey or RGB picture."""

import numpy as np

from casekin.arrays import Array


def without_alpha(values: Array) -> Array:
    """Lay a picture of 1 to 4 channels on black, so that what is hidden steers no search."""
    if values.ndim == 2:
        return values
    if values.shape[2] in (2, 4):
        values, alpha = values[..., :-1], values[..., -1:]
        # An even alpha hides nothing, and some programs leave it all at zero.
        if alpha.min() != alpha.max():
            opaque = 255 if alpha.dtype == np.uint8 else alpha.max()
            blended = values * (alpha / np.float32(opaque))
            values = (blended if values.dtype.kind == "f" else blended.round()).astype(values.dtype)
    return values[..., 0] if values.shape[2] == 1 else values


def is_sideways(orientation: object) -> bool:
    """Whether this EXIF or TIFF orientation swaps width and height."""
    return orientation in (5, 6, 7, 8)


def upright(values: Array, orientation: object) -> Array:
    """Undo an EXIF or TIFF orientation."""
    if is_sideways(orientation):
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return values

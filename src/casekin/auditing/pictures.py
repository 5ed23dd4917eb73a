"""What thumbnails tell: whether one is empty, its coarse signature, and whether two are one."""

import io
from collections.abc import Callable

import numpy as np
import PIL.Image
from scipy.fft import dct
from scipy.ndimage import gaussian_filter

from casekin.arrays import Floats, Integers, Mask
from casekin.progress import Progress

Thumbnails = Callable[[int], bytes]

_SMALL_SIDE, _FREQUENCIES = 48, 12
_COSINES = dct(np.eye(_SMALL_SIDE, dtype=np.float32), axis=0, norm="ortho")[:_FREQUENCIES]
_DOWN, _ACROSS = np.indices((_FREQUENCIES, _FREQUENCIES)).reshape(2, -1)
# Pictures of one body part share their lowest frequencies, which would otherwise outweigh the rest.
_EMPHASIS = (np.hypot(_DOWN, _ACROSS) ** 1.5).astype(np.float32)

MIRRORS = ((1, 1), (1, -1), (-1, 1), (-1, -1))
"""The steps down and across that read a picture as it is, and mirrored in each way."""
SIGNS = np.array([down**_DOWN * across**_ACROSS for down, across in MIRRORS], np.float32)
"""What each mirror multiplies a signature by."""

_EMPTY_WITHIN, _EMPTY_SHARE = 4, 0.99
_DETAIL_SIDE, _TILE = 128, 16
_FLAT = 0.5
_FEWEST_TILES = 3


def survey(thumbnails: Thumbnails, ids: Integers, progress: Progress) -> tuple[Floats, Mask]:
    """Each image's signature, and whether it is nearly blank."""
    signatures = np.empty((len(ids), _FREQUENCIES**2), np.float32)
    empty = np.empty(len(ids), bool)
    with progress.stage("Reading thumbnails", len(ids)) as advance:
        for row, image in enumerate(ids):
            small = _square(grey(thumbnails(image)), _SMALL_SIDE)
            signatures[row], empty[row] = signature(small), is_empty(small)
            advance(1)
    return signatures, empty


def grey(jpeg: bytes) -> PIL.Image.Image:
    picture = PIL.Image.open(io.BytesIO(jpeg))
    picture.draft("L", picture.size)
    return picture.convert("L")


def signature(small: Floats) -> Floats:
    """The lowest cosine coefficients, at unit length. A mirror changes only their signs."""
    coefficients = (_COSINES @ small @ _COSINES.T).ravel() * _EMPHASIS
    return coefficients / max(np.linalg.norm(coefficients), 1e-6)


def is_empty(small: Floats) -> bool:
    """Whether it is one grey but for noise, or but for a mark such as a caption."""
    middle = np.partition(small.ravel(), small.size // 2)[small.size // 2]
    return np.count_nonzero(np.abs(small - middle) <= _EMPTY_WITHIN) >= _EMPTY_SHARE * small.size


def detail_agreement(one: PIL.Image.Image, other: PIL.Image.Image, mirror: int) -> float:
    """The correlation of fine detail that three tiles in four reach, from -1 to 1.

    Outlines, captions and a scanner's frame agree between different images, and would dominate a
    correlation of the whole. Tiles give the faint texture of tissue an equal say.
    """
    shortest = min(*one.size, *other.size)
    side = int(np.clip(shortest // _TILE * _TILE, 2 * _TILE, _DETAIL_SIDE))
    down, across = MIRRORS[mirror]
    first = _detail_tiles(_square(one, side))
    second = _detail_tiles(_square(other, side)[::down, ::across])
    powers = np.square(first).mean(axis=1), np.square(second).mean(axis=1)
    textured = np.maximum(*powers) > _FLAT**2
    if textured.sum() < _FEWEST_TILES:
        return 0.0
    correlations = (first * second).mean(axis=1) / np.sqrt(powers[0] * powers[1] + 1e-9)
    return float(np.quantile(correlations[textured], 0.25))


def _square(picture: PIL.Image.Image, side: int) -> Floats:
    return np.asarray(picture.resize((side, side), PIL.Image.Resampling.BILINEAR), np.float32)


def _detail_tiles(square: Floats) -> Floats:
    """A row for each tile, without what is broad, and without the finest, which JPEG alters."""
    detail = gaussian_filter(square, 0.8) - gaussian_filter(square, 2.0)
    tiles = len(square) // _TILE
    return detail.reshape(tiles, _TILE, tiles, _TILE).swapaxes(1, 2).reshape(tiles**2, -1)

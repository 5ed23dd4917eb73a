"""Regions as vectors: the mean over a window of whitened patches, less their surroundings."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from casekin.arrays import Arrays, Floats
from casekin.methods.deep.patches import CHANNELS, GRID
from casekin.methods.deep.tissue import SURROUND
from casekin.regions.places import Place

SCALES = (1, 0.7, 1.4)
"""The sizes that a match may have, beside the query's."""

_REACH = 2
_SHRINKAGE = 0.02


def fit_whitening(tokens: Floats) -> Arrays:
    """What makes the channels of these patches uncorrelated and equally variable."""
    rows = tokens.reshape(-1, CHANNELS)
    variances, axes = np.linalg.eigh(np.cov(rows, rowvar=False))
    scales = (np.maximum(variances, 0) + _SHRINKAGE * variances.mean() + 1e-6) ** -0.5
    return {"mean": rows.mean(axis=0), "matrix": (axes * scales @ axes.T).astype(np.float32)}


def features(tokens: Floats, whitening: Arrays) -> Floats:
    """From and to (image, row, column, channel)."""
    rows = (tokens - whitening["mean"]).reshape(-1, CHANNELS)
    white = (rows @ whitening["matrix"]).reshape(tokens.shape)
    white -= _mixed(white, SURROUND * _neighbourhoods(), _neighbourhoods())
    return white


def vector_at(image: Floats, place: Place) -> Floats:
    """The unit vector of a place in one image's features."""
    return unit(np.tensordot(place.cover(GRID, GRID), image, 2))


def window_sums(images: Floats, height: int, width: int, stride: int = 1) -> Floats:
    """For each window of this many patches, as (image, top, left, channel)."""
    return _mixed(images, _stretches(height)[::stride], _stretches(width)[::stride])


def distances_to(vector: Floats, images: Floats, height: int, width: int) -> Floats:
    """From a unit vector to that of each window, with a row for each image."""
    sums = window_sums(images, height, width).reshape(len(images), -1, CHANNELS)
    cosines = np.vecdot(sums, vector) / np.sqrt(np.vecdot(sums, sums) + 1e-12)
    return np.sqrt(np.maximum(2 - 2 * cosines, 0))


def places_of(height: int, width: int) -> Floats:
    """Where those windows lie, a `Place` a row."""
    tops, lefts = np.indices((GRID - height + 1, GRID - width + 1)).reshape(2, -1)
    return np.column_stack(np.broadcast_arrays(lefts, tops, width, height)) / GRID


def shapes_like(place: Place) -> Iterator[tuple[int, int]]:
    """The heights and widths, in patches, of the windows that a place is compared with."""
    sides = np.rint(np.outer(SCALES, [place.height, place.width]) * GRID).clip(1, GRID)
    return iter(dict.fromkeys((int(height), int(width)) for height, width in sides))


def unit(vectors: Floats) -> Floats:
    return vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[..., None]


def _mixed(images: Floats, down: Floats, across: Floats) -> Floats:
    rows = down @ images.reshape(len(images), GRID, -1)
    return across @ rows.reshape(len(images), len(down), GRID, -1)


@cache
def _stretches(length: int) -> Floats:
    offsets = np.arange(GRID) - np.arange(GRID - length + 1)[:, None]
    return ((offsets >= 0) & (offsets < length)).astype(np.float32)


@cache
def _neighbourhoods() -> Floats:
    near = np.abs(np.arange(GRID) - np.arange(GRID)[:, None]) <= _REACH
    return (near / near.sum(axis=1, keepdims=True)).astype(np.float32)

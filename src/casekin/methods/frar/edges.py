"""Edges where the model fails to predict, and the edge orientation autocorrelogram."""

import numpy as np

from casekin.arrays import Array, Floats, Mask
from casekin.methods.frar.kernel import kernel
from casekin.methods.frar.model import WINDOW, Z_80

BINS = 72
DISTANCES = (1, 3)
REACH = max(DISTANCES)
THINNING = 0.5
"""A thin edge stands this many standard deviations above the mean of its window."""
SOBEL_THRESHOLD = 25.0
NEGLIGIBLE = 1e-6
ROUNDING = 1 + 1e-7
"""Drawn shapes meet the thresholds exactly. This keeps rounding error from deciding such ties."""


def detect(residual: Floats) -> Mask:
    """The pixels whose residual stands out in the plane (thick) and in their window (thin)."""
    size = np.abs(residual)
    thick = size >= max(size.mean() + Z_80 * size.std(), NEGLIGIBLE)
    size *= thick
    thin = np.zeros(size.shape, bool)
    _thin(np.pad(size, 2, mode="reflect"), np.flatnonzero(thick), thin)
    return thin


def autocorrelogram(plane: Floats, found: Mask, weakest: float) -> Floats:
    """Count similar edges around each edge, by orientation and distance, per edge pixel.

    Edges are the `found` pixels where the gradient of `plane` is stronger than `weakest`.
    """
    shape = (plane.shape[0] + 2 * REACH, plane.shape[1] + 2 * REACH)
    bins, energies = np.zeros(shape, np.uint8), np.zeros(shape)
    _gradients(np.pad(plane, 1, mode="reflect"), np.flatnonzero(found), weakest, bins, energies)
    places = np.flatnonzero(energies > 0)
    rows, columns = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1]
    counts = np.zeros((len(DISTANCES), BINS), np.int64)
    for distance, count in zip(DISTANCES, counts, strict=True):
        ring = (rows * shape[1] + columns)[np.maximum(abs(rows), abs(columns)) == distance]
        _count_similar(bins.ravel(), energies.ravel(), places, ring, count)
    return counts.T.ravel() / max(len(places), 1)


@kernel
def _thin(padded: Array, places: Array, thin: Array) -> None:
    for place in places:
        y, x = divmod(place, thin.shape[1])
        total = squares = 0.0
        for i in range(5):
            for j in range(5):
                strength = padded[y + i, x + j] ** 2
                total += strength
                squares += strength * strength
        mean = total / WINDOW
        deviation = np.sqrt(max(squares / WINDOW - mean * mean, 0.0))
        thin[y, x] = padded[y + 2, x + 2] ** 2 > (mean + THINNING * deviation) * ROUNDING


@kernel
def _gradients(padded: Array, places: Array, weakest: float, bins: Array, energies: Array) -> None:
    """Write the orientation and the squared magnitude of Sobel/4 at each edge."""
    for place in places:
        y, x = divmod(place, padded.shape[1] - 2)
        falling = padded[y + 2, x + 2] - padded[y, x]
        rising = padded[y, x + 2] - padded[y + 2, x]
        across = (falling + rising + 2 * (padded[y + 1, x + 2] - padded[y + 1, x])) / 4
        down = (falling - rising + 2 * (padded[y + 2, x + 1] - padded[y, x + 1])) / 4
        energy = across * across + down * down
        if energy > weakest * weakest:
            turns = np.arctan2(down, across) / (2 * np.pi) + 1
            bins[y + REACH, x + REACH] = int(turns * BINS + 0.5) % BINS
            energies[y + REACH, x + REACH] = energy


@kernel
def _count_similar(bins: Array, energies: Array, places: Array, ring: Array, count: Array) -> None:
    """Similar edges lie within one bin, and within a factor of two in magnitude."""
    for place in places:
        own = np.int64(bins[place])
        least, most = energies[place] / (4 * ROUNDING), energies[place] * (4 * ROUNDING)
        similar = 0
        for offset in ring:
            turn = abs(own - np.int64(bins[place + offset]))
            energy = energies[place + offset]
            similar += ((turn <= 1) | (turn == BINS - 1)) & (energy >= least) & (energy <= most)
        count[own] += similar

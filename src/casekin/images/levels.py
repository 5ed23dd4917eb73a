"""Choosing the range of values that becomes black to white, from the pixels alone."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from casekin.arrays import Array, Floats
from casekin.images.grey import Curve, Pipeline

_SAMPLE_PIXELS = 1 << 14
_TAIL = 0.005
_BACKGROUND_SHARE = 0.1
_DRAWING_LEVELS = 8
_FEWEST_GREYS = 4

# One curve for all CT, so that a tissue has the same grey in every scan. Half of the greys go to
# soft tissue, which a straight line from air to bone would leave nearly flat.
_HOUNSFIELD = (-1000, -160, 240, 1200, 3071)
_BRIGHTNESS = (0.0, 0.25, 0.75, 0.95, 1.0)


def thinned(values: Array, count: int = 256) -> Array:
    """An even grid of at least about `count` pixels. A few settle most questions about a frame."""
    step = max(1, math.isqrt(values.shape[0] * values.shape[1] // count))
    return values[::step, ::step]


def sample(stored: Array, pipeline: Pipeline) -> Floats:
    """Some of a frame's real values, without padding. They differ if any of the frame's do."""
    with np.errstate(all="ignore"):
        values = pipeline.real(thinned(stored, _SAMPLE_PIXELS)).ravel()
        values = values[np.isfinite(values)]
        if not values.size or values.min() == values.max():
            ends = np.array([np.fmin.reduce(stored, None), np.fmax.reduce(stored, None)])
            values = np.append(values, pipeline.real(ends))
    return values[np.isfinite(values)]


@dataclass(frozen=True, eq=False)
class Levels:
    """The spread of real values in a frame, or in all the frames of a file."""

    ordered: Floats
    low: float
    high: float
    hounsfield: bool

    @classmethod
    def of(cls, samples: Iterable[Floats]) -> "Levels":
        ordered = np.sort(np.concatenate(list(samples)))
        if not ordered.size:
            return cls(ordered, 0.0, 0.0, hounsfield=False)
        with np.errstate(all="ignore"):
            low, high = _robust_range(ordered)
        if _holds_air(ordered):
            # Anything far below air is the padding around the field of view.
            return cls(ordered, max(low, -1024.0), high, hounsfield=True)
        return cls(ordered, low, high, hounsfield=False)

    @property
    def flat(self) -> bool:
        return self.low >= self.high

    def stretch(self, *, inverted: bool) -> Curve:
        """A straight line over the range. An inverted twin gets exactly the same greys."""
        span = self.high - self.low
        if inverted:
            return lambda values: (self.high - values) / span
        return lambda values: (values - self.low) / span

    def for_search(self, *, inverted: bool) -> Curve:
        if self.hounsfield and not inverted:
            return lambda values: np.interp(values, _HOUNSFIELD, _BRIGHTNESS)
        return self.stretch(inverted=inverted)

    def suits(self, window: Curve) -> bool:
        """Whether the window shows anything. Some lie wholly beside the values."""
        if not self.ordered.size or self.flat:
            return True
        with np.errstate(all="ignore"):
            some = np.append(self.ordered[::64], self.ordered[-1])
            return bool(np.ptp(np.clip(window(some), 0, 1)) * 255 >= _FEWEST_GREYS)


def _robust_range(ordered: Floats) -> tuple[float, float]:
    """From the least to the greatest value, leaving out those far from all the rest.

    A burnt-in marker may be too large for a percentile to drop, but it has one extreme value. So
    the bulk is measured without the two extremes, and one that is the background is put back.
    """
    least, greatest = ordered[0], ordered[-1]
    if np.count_nonzero(ordered[1:] != ordered[:-1]) < _DRAWING_LEVELS:
        return float(least), float(greatest)
    start, stop = ordered.searchsorted(least, "right"), ordered.searchsorted(greatest, "left")
    tail = int((stop - start) * _TAIL)
    low, high = ordered[start + tail], ordered[stop - 1 - tail]
    background = _BACKGROUND_SHARE * len(ordered)
    if start >= background:
        low = least
    if len(ordered) - stop >= background:
        high = greatest
    reach = (high - low) / 2 or np.inf
    near = ordered[ordered.searchsorted(low - reach) : ordered.searchsorted(high + reach, "right")]
    return float(near[0]), float(near[-1])


def _holds_air(ordered: Floats) -> bool:
    """Whether these are Hounsfield units: air or lung, next to nothing just below, and tissue.

    Going by the values treats a CT the same in DICOM, in NIfTI and as an array.
    """
    below, air = np.diff(ordered.searchsorted([-1450, -1100, -700]))
    return bool(air >= 0.02 * len(ordered) and below < air / 4)

"""Telling an outline mask from a scan by its pixels."""

import numpy as np

from casekin.arrays import Array
from casekin.images.levels import thinned

_MOST_SHADES = 3
_HIGHEST_LABEL = 32


def looks_like_mask(stored: Array) -> bool:
    """Whether solid regions, of a shade or two or of small whole numbers, lie on a zero ground."""
    if not _are_labels(thinned(stored)) or not _are_labels(stored):
        return False
    labels = (stored.max(axis=2) if stored.ndim == 3 else stored).astype(np.float32)
    changes = (np.diff(labels, axis=axis) for axis in (0, 1))
    edges = np.abs(np.concatenate([change[change != 0] for change in changes]))
    marked = np.count_nonzero(labels)
    # A faint slice has few values too, but they are scattered as noise, or rise in gentle steps.
    solid = 0 < marked < labels.size and len(edges) < min(marked / 2, labels.size / 10)
    return bool(solid and (labels.max() < _MOST_SHADES or np.mean(edges > 1) > 0.25))


def _are_labels(values: Array) -> bool:
    shades = np.unique(values[values != 0])
    if len(shades) < _MOST_SHADES:
        return bool(np.all(shades > 0))
    return bool(np.isin(shades, np.arange(_HIGHEST_LABEL + 1)).all())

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
    labels = stored.max(axis=2) if stored.ndim == 3 else stored
    edges = np.count_nonzero(labels[1:] != labels[:-1])
    edges += np.count_nonzero(labels[:, 1:] != labels[:, :-1])
    # The faint noise in an all but empty slice has few values too, but forms no solid region.
    marked = np.count_nonzero(labels)
    return bool(0 < marked < labels.size and edges < marked / 2 and edges < labels.size / 10)


def _are_labels(values: Array) -> bool:
    shades = np.unique(values[values != 0])
    if len(shades) < _MOST_SHADES:
        return bool(np.all(shades > 0))
    return bool(np.isin(shades, np.arange(_HIGHEST_LABEL + 1)).all())

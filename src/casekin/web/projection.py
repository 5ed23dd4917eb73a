"""Laying vectors out on a plane, and finding a place there for new ones."""

from dataclasses import dataclass

import numpy as np

from casekin.arrays import Floats, Integers
from casekin.neighbours import Metric, Scan

_PERPLEXITY = 30
_FEWEST_FOR_TSNE = 5
_ANCHORS = 5


@dataclass(frozen=True)
class Projection:
    ids: Integers
    scan: Scan
    points: Floats
    """A row for each of `ids`, within the unit square."""

    @classmethod
    def of(cls, ids: Integers, vectors: Floats, metric: Metric) -> "Projection":
        points = _embed(vectors, metric)
        if len(points) > 1:
            points = _principal(points)  # the long side lies across, as a screen's does
        points -= (points.min(axis=0) + points.max(axis=0)) / 2
        return cls(ids, Scan(vectors, metric), points / (2 * np.abs(points).max() or 1) + 0.5)

    def place(self, vector: Floats) -> list[float]:
        """Among its nearest points, and never in the gap between two of their clusters."""
        distances, nearest = self.scan.search(vector[None], min(_ANCHORS, len(self.ids)))
        anchors, weights = self.points[nearest[0]], 1 / (distances[0] + 1e-6) ** 4
        gaps = np.linalg.norm(anchors[:, None] - anchors, axis=2)
        from_middle = gaps[(gaps @ weights).argmin()]
        close = from_middle <= np.median(from_middle)
        return np.average(anchors[close], axis=0, weights=weights[close]).tolist()


def _principal(rows: Floats) -> Floats:
    """The first two principal components."""
    centred = rows - rows.mean(axis=0)
    return centred @ np.linalg.svd(centred, full_matrices=False).Vh[:2].T


def _embed(vectors: Floats, metric: Metric) -> Floats:
    """t-SNE keeps neighbours together, where two principal components pile the classes up."""
    from sklearn.manifold import TSNE
    from sklearn.metrics import pairwise_distances
    from threadpoolctl import threadpool_limits

    if len(vectors) < _FEWEST_FOR_TSNE or not np.ptp(vectors, axis=0).any():
        turns = np.linspace(0, 2 * np.pi, len(vectors), endpoint=False)
        return np.column_stack([np.cos(turns), np.sin(turns)])
    start = _principal(vectors)
    layout = TSNE(
        perplexity=min(_PERPLEXITY, (len(vectors) - 1) / 3),
        metric="precomputed",
        init=start * (1e-4 / start[:, 0].std()),
        max_iter=500,
        angle=0.8,
        random_state=0,
    )
    # Its threads meet at every step, which on a busy machine takes far longer than the step.
    with threadpool_limits(1, "openmp"):
        return layout.fit_transform(pairwise_distances(vectors, metric=metric))

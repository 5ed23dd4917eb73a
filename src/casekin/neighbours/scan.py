"""Exact search over a fixed set of vectors."""

from typing import Self

import numpy as np

from casekin.arrays import Arrays, Floats, Integers, Mask
from casekin.neighbours.finder import Handicap, Metric
from casekin.neighbours.ranking import best, check_metric, distances_between


class Scan:
    """Finds the same neighbours as brute force."""

    def __init__(
        self, vectors: Floats, metric: Metric = "euclidean", *, ids: Integers | None = None
    ) -> None:
        check_metric(metric)
        self.metric = metric
        self._arrays: Arrays = {
            "vectors": np.asarray(vectors, np.float32),
            "ids": np.arange(len(vectors)) if ids is None else np.asarray(ids, np.int64),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, metric: Metric) -> Self:
        return cls(arrays["vectors"], metric, ids=arrays["ids"])

    def arrays(self) -> Arrays:
        return dict(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays["ids"])

    def search(
        self,
        queries: Floats,
        k: int,
        *,
        allowed: Mask | None = None,
        handicap: Handicap | None = None,
    ) -> tuple[Floats, Integers]:
        vectors, ids = self._arrays["vectors"], self._arrays["ids"]
        if allowed is not None:
            vectors, ids = vectors[allowed[ids]], ids[allowed[ids]]
        queries = np.asarray(queries, np.float32)
        return best(distances_between(queries, vectors, self.metric), ids, k, handicap)

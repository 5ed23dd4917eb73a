"""A class-balanced ridge probe."""

import numpy as np

from casekin.arrays import Array, Arrays, Floats, Integers, Mask, Rows
from casekin.methods.deep.components import standardise


class Probe:
    def __init__(self, descriptors: Rows, fitted: Arrays) -> None:
        self._examples = standardise(descriptors[:], fitted)
        self._kernel = self._examples @ self._examples.T / self._examples.shape[1] + 1
        self.shared: Arrays = {}

    def train(self, rows: Integers, targets: Mask, weights: Floats, *, final: bool) -> Arrays:
        share = (targets / np.maximum(weights @ targets, 1e-9)).max(axis=1, initial=0)
        balanced = weights * np.where(share > 0, share, 1 / max(weights.sum(), 1e-9))
        system = self._kernel[np.ix_(rows, rows)] + np.diag(0.1 * balanced.mean() / balanced)
        dual = np.linalg.solve(system, targets).astype(np.float32)
        slopes = dual.T @ self._examples[rows] / self._examples.shape[1]
        return {"slopes": slopes, "intercepts": dual.sum(axis=0)}

    def scores(self, model: Arrays, rows: Integers) -> Floats:
        return self._examples[rows] @ model["slopes"].T + model["intercepts"]


def probe_scores(descriptors: Array, fitted: Arrays, shared: Arrays, model: Arrays) -> Floats:
    return standardise(descriptors, fitted) @ model["slopes"].T + model["intercepts"]

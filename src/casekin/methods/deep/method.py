"""The steps of `deep`, as the method protocol names them."""

import os
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from casekin.arrays import Array, Arrays, Floats, Pixels, Rows
from casekin.methods.deep import dinov2, own_encoder, weights
from casekin.methods.deep.components import fit_components, standardise, unit_vectors
from casekin.methods.deep.probe import EXAMPLE_LIMIT, Probe, probe_scores
from casekin.methods.protocol import Description, Learner, Method
from casekin.methods.feedback import Rounds
from casekin.neighbours.finder import Metric

STEERING = 2
"""λ: a candidate is ranked by its distance − λ·log p(its label)."""
_UNLIKED, _RIDGE = -0.3, 0.3

_Encoder = dinov2.Dinov2 | own_encoder.OwnEncoder
_encoders: dict[str, _Encoder] = {}
_loading = threading.Lock()


@dataclass(frozen=True)
class Deep(Method):
    """Describes images with DINOv2-small, or with the user's own encoder."""

    model: str | None = None
    """A folder with the model's files, or an .onnx encoder. Else $CASEKIN_MODEL, else the hub."""

    name: ClassVar[str] = "deep"
    metric: ClassVar[Metric] = "euclidean"
    sample_size: ClassVar[int] = 0
    example_limit: ClassVar[int] = EXAMPLE_LIMIT

    @property
    def identity(self) -> str:
        file = self._file()
        recipe = own_encoder.RECIPE if file and weights.is_own_encoder(file) else dinov2.RECIPE
        return f"{recipe}-{weights.digest(file)}"

    def load(self, announce: weights.Announce = weights.silent) -> None:
        """Make the encoder ready, once a process, and announce any download or build."""
        self._encoder(announce)

    def describe(self, pixels: Pixels, prepared: Arrays) -> Description:
        return Description(self._encoder(weights.silent).encode(pixels).astype(np.float16))

    def fit(self, descriptors: Rows) -> Arrays:
        return fit_components(descriptors)

    def vectors(self, descriptors: Array, fitted: Arrays) -> Floats:
        return unit_vectors(descriptors, fitted)

    def profiles(self, descriptors: Array, fitted: Arrays) -> Floats:
        return standardise(descriptors, fitted)

    def move(self, queries: Floats, marked: Floats, rounds: Rounds) -> Floats:
        """The direction that best agrees with the query and the likes, and opposes the unlikes.

        It is a ridge regression, so what the marked images have in common counts only once.
        """
        targets = np.r_[1, np.repeat([1, _UNLIKED] * len(rounds), np.ravel(rounds))]
        moved = []
        for query in queries:
            rows = np.vstack([query, marked])
            moved.append(np.linalg.solve(rows @ rows.T + _RIDGE * np.eye(len(rows)), targets) @ rows)
        return moved / np.linalg.norm(moved, axis=1, keepdims=True)

    def learn(self, descriptors: Rows, fitted: Arrays) -> Learner:
        return Probe(descriptors, fitted)

    def scores(self, descriptors: Array, fitted: Arrays, shared: Arrays, model: Arrays) -> Floats:
        return probe_scores(descriptors, fitted, model)

    def costs(self, probabilities: Floats) -> Floats:
        return -STEERING * np.log(np.maximum(probabilities, 1e-9))

    def _file(self) -> Path | None:
        return weights.model_file(self.model or os.environ.get("CASEKIN_MODEL"))

    def _encoder(self, announce: weights.Announce) -> _Encoder:
        """Encoders are kept by identity, so a file replaced since its loading is loaded again."""
        with _loading:
            identity = self.identity
            if identity not in _encoders:
                file = self._file()
                if file and weights.is_own_encoder(file):
                    _encoders[identity] = own_encoder.OwnEncoder(file)
                else:
                    _encoders[identity] = dinov2.Dinov2(file, announce)
            return _encoders[identity]

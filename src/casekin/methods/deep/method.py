"""The steps of `deep`, as the method protocol names them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from casekin.arrays import Array, Arrays, Floats, Pixels, Rows
from casekin.methods.deep import weights
from casekin.methods.deep.components import fit_components, unit_vectors
from casekin.methods.deep.encoder import RECIPE, load_encoder
from casekin.methods.deep.probe import Probe, probe_scores
from casekin.methods.protocol import Description, Learner
from casekin.neighbours.finder import Metric


@dataclass(frozen=True)
class Deep:
    """Describes images with DINOv2-small, or with the user's own encoder."""

    model: str | None = None
    """A folder with the model's files, or an .onnx encoder. Else $CASEKIN_MODEL, else the hub."""

    name: ClassVar[str] = "deep"
    metric: ClassVar[Metric] = "euclidean"
    sample_size: ClassVar[int] = 0
    example_limit: ClassVar[int] = 4000

    @property
    def identity(self) -> str:
        return f"{RECIPE}-{weights.digest(weights.model_file(self.model))[:16]}"

    def load(self, announce: weights.Announce = weights.silent) -> None:
        """Make the encoder ready, once a process, and announce any download or build."""
        load_encoder(self.model, announce)

    def prepare(self, sample: Iterable[Pixels]) -> Arrays:
        return {}

    def describe(self, pixels: Pixels, prepared: Arrays) -> Description:
        return Description(
            load_encoder(self.model, weights.silent).encode(pixels).astype(np.float16)
        )

    def fit(self, descriptors: Rows) -> Arrays:
        return fit_components(descriptors)

    def vectors(self, descriptors: Array, fitted: Arrays) -> Floats:
        return unit_vectors(descriptors, fitted)

    def learn(self, descriptors: Rows, fitted: Arrays) -> Learner:
        return Probe(descriptors, fitted)

    def scores(self, descriptors: Array, fitted: Arrays, shared: Arrays, model: Arrays) -> Floats:
        return probe_scores(descriptors, fitted, shared, model)

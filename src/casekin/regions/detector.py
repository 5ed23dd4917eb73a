"""A small network that tells the tokens of lesions from those of other tissue."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from casekin.arrays import Array, Arrays, Floats
from casekin.methods.deep.tissue import CloseLook
from casekin.regions.outlines import Lesion, cover

HIDDEN = 32
STEPS = 300
BATCH = 256
LESIONS_IN_BATCH = 24
LEARNING_RATE = 2e-3
DECAY = 0.01
NOISE = 0.7
"""Added to the standardised tokens in training, since a collection has few lesions."""
EVEN_ODDS = float(np.log(LESIONS_IN_BATCH / (BATCH - LESIONS_IN_BATCH)))
"""The score of a token that is as much like a lesion's as like any other."""

_INSIDE, _OUTSIDE = 24, 150
"""The most tokens that an image gives, from within a lesion and from clear of all."""
_CORE = 0.6


@dataclass(frozen=True)
class Tokens:
    """What training takes from one image."""

    inside: Array
    outside: Array

    @classmethod
    def of(cls, look: CloseLook, lesions: Sequence[Lesion], seed: int) -> Self:
        """Cells on a lesion's rim are neither. One smaller than a cell gives its fullest."""
        core, touched = np.zeros((2, len(look.tokens)), bool)
        for lesion in lesions:
            filled = cover(lesion, *look.tissue.shape)[look.tissue]
            core |= (filled > 0) & (filled >= _CORE * filled.max())
            touched |= filled > 0
        order = np.random.default_rng(seed).permutation(len(look.tokens))
        inside, outside = order[core[order]][:_INSIDE], order[~touched[order]][:_OUTSIDE]
        return cls(look.tokens[inside].astype(np.float16), look.tokens[outside].astype(np.float16))


def train_detector(images: Sequence[Tokens], weights: Floats) -> Arrays:
    """Minimise the logistic loss by Adam. Empty if either kind of token is lacking."""
    random = np.random.default_rng(0)
    lesions = _draw([image.inside for image in images], weights, LESIONS_IN_BATCH, random)
    others = _draw([image.outside for image in images], weights, BATCH - LESIONS_IN_BATCH, random)
    if lesions is None or others is None:
        return {}
    sample = others[0][others[1][:16].ravel()].astype(np.float32)
    mean, scale = sample.mean(axis=0), 1 / (sample.std(axis=0) + 1e-3)
    noise = NOISE * random.standard_normal((8 * BATCH, len(mean)), np.float32) - mean * scale
    truth = (np.arange(BATCH) < LESIONS_IN_BATCH).astype(np.float32)

    first = random.standard_normal((len(mean), HIDDEN), np.float32) * (0.3 * len(mean) ** -0.5)
    second = 0.1 * random.standard_normal(HIDDEN, np.float32)
    bias, offset = np.zeros(HIDDEN, np.float32), np.full(1, EVEN_ODDS, np.float32)
    adam = _Adam([first, bias, second, offset])
    for step in range(STEPS):
        batch = np.vstack(
            [rows[drawn[step]] for rows, drawn in (lesions, others)], dtype=np.float32
        )
        batch *= scale
        batch += noise[random.integers(len(noise) - BATCH) :][:BATCH]
        hidden = np.maximum(batch @ first + bias, 0)
        error = (0.5 + 0.5 * np.tanh((hidden @ second + offset) / 2) - truth) / BATCH
        blame = np.outer(error, second) * (hidden > 0)
        gradients = (
            batch.T @ blame + DECAY * first,
            blame.sum(axis=0),
            error @ hidden + DECAY * second,
        )
        adam.step([*gradients, error.sum()], LEARNING_RATE * (1 - step / STEPS))
    first *= scale[:, None]
    return {"first": first, "bias": bias - mean @ first, "second": second, "offset": offset}


def token_scores(tokens: Floats, detector: Arrays) -> Floats:
    """The log-odds that each token is a lesion's."""
    hidden = np.maximum(tokens @ detector["first"] + detector["bias"], 0)
    return hidden @ detector["second"] + detector["offset"]


def _draw(
    images: Sequence[Array], weights: Floats, count: int, random: np.random.Generator
) -> tuple[Array, Array] | None:
    """All rows, and `count` of them for each step. An image weighs the same however many it has."""
    sizes = np.array([len(rows) for rows in images], int)
    if not sizes.any():
        return None
    shares = np.repeat(weights / np.maximum(sizes, 1), sizes)
    drawn = random.choice(len(shares), (STEPS, count), p=shares / shares.sum())
    return np.concatenate(images), drawn


class _Adam:
    """Changes the parameters in place (Kingma and Ba, 2015)."""

    def __init__(self, parameters: Sequence[Floats]) -> None:
        self._states = [(each, np.zeros_like(each), np.zeros_like(each)) for each in parameters]
        self._steps = 0

    def step(self, gradients: Sequence[Floats], rate: float) -> None:
        self._steps += 1
        for (parameter, mean, square), gradient in zip(self._states, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            parameter -= rate * mean / (np.sqrt(square / (1 - 0.99**self._steps)) + 1e-8)

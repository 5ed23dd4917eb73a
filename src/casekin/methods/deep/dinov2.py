"""The default encoder: what DINOv2-small makes of each patch, pooled into a descriptor."""

from pathlib import Path
from typing import Any

import numpy as np

from casekin.arrays import Array, Floats, Pixels
from casekin.errors import CasekinError
from casekin.images.resize import resize
from casekin.methods.deep import cache, weights
from casekin.methods.deep.runtime import open_session
from casekin.methods.deep.tissue import CloseLook, tissue_grid

RECIPE = "dinov2-2"
"""Change this with anything that changes a descriptor: here, or in the graph."""
SIDE = 224
PATCH = 14
LAYERS = (3, 6, 9)
"""On medical images, the last three of the twelve layers cost time and gained no precision."""
CLOSE_LAYERS = (6, 9)
"""Those of a close look. Neither an earlier nor a later one found more lesions."""
UNITS = 768
"""How many of a layer's 1,536 hidden units are pooled. More gained next to no precision."""
CENTRE_SPREAD = 7 / 32
"""The deviation of the Gaussian that stresses the centre, as a share of the side."""
FULL_TEXTURE = 10
"""A patch whose pixels deviate by this many levels counts in full; a flat one hardly at all."""


class Dinov2:
    """The model at one size, giving the tokens of some of its layers."""

    def __init__(
        self,
        file: Path | None,
        announce: weights.Announce,
        *,
        side: int = SIDE,
        layers: tuple[int, ...] = LAYERS,
    ) -> None:
        self._side = side
        self._session = _open(file, announce, side, layers, UNITS)

    def patches(self, pixels: Pixels) -> Array:
        """The resized image as rows of RGB patches, in reading order."""
        return _cut(pixels, self._side // PATCH, self._side // PATCH)

    def tokens(self, patches: Array) -> list[Floats]:
        """For each layer, a row for the class token and then one for each patch."""
        return [tokens for tokens, _, _ in self._layers(patches)]

    def encode(self, pixels: Pixels) -> tuple[Floats, Floats]:
        """The descriptor, and the last layer's patch tokens."""
        patches = self.patches(pixels)
        emphases, layers = _emphases(patches), self._layers(patches)
        pooled = [_pool(emphases, *(output[1:] for output in layer)) for layer in layers]
        return np.concatenate(pooled), layers[-1][0][1:]

    def _layers(self, patches: Array) -> list[list[Floats]]:
        """For each layer: its tokens, its attention heads' outputs and its hidden units'."""
        outputs = [output[0] for output in self._session.run(None, {"patches": patches[None]})]
        return [outputs[start : start + 3] for start in range(0, len(outputs), 3)]


class CloseDinov2:
    """The model on a grid that suits each image, with the background left out."""

    def __init__(self, file: Path | None, announce: weights.Announce) -> None:
        self._session = _open(file, announce, None, CLOSE_LAYERS, 0)

    def look(self, pixels: Pixels) -> CloseLook:
        tissue = tissue_grid(pixels)
        places, shape = np.flatnonzero(tissue), np.array(tissue.shape)
        patches = _cut(pixels, *tissue.shape)[None, places]
        layers = self._session.run(None, {"patches": patches, "shape": shape, "places": places})
        return CloseLook(tissue, np.hstack([layer[0, 1:] for layer in layers]))


def _cut(pixels: Pixels, rows: int, columns: int) -> Array:
    small = resize(pixels, columns * PATCH, rows * PATCH)
    if small.ndim == 2:
        small = np.stack([small] * 3, axis=-1)
    return small.reshape(rows, PATCH, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)


def _emphases(patches: Array) -> Floats:
    """Three weightings of the patches: by nearness to the centre, by texture and by contrast."""
    grid = round(len(patches) ** 0.5)
    bell = np.exp(-0.5 * (((np.arange(grid) + 0.5) / grid - 0.5) / CENTRE_SPREAD) ** 2)
    deviations = patches.astype(np.float32).std(axis=1)
    texture = np.minimum(deviations, FULL_TEXTURE) + 0.01
    emphases = np.array([np.outer(bell, bell).ravel(), texture, deviations**2 + 1], np.float32)
    return emphases / emphases.sum(axis=1, keepdims=True)


def _pool(emphases: Floats, tokens: Floats, heads: Floats, units: Floats) -> Floats:
    """One layer's part of the descriptor."""
    centre, texture, contrast = emphases
    parts = [
        _mean(centre, tokens),
        _mean(texture, tokens),
        _deviation(centre, tokens),
        _deviation(centre, heads),
        _deviation(contrast, heads),
        # Most units fire rarely. The root keeps a few strong images from setting their scale.
        _mean(contrast, units * units) ** 0.25,
    ]
    return np.concatenate(parts)


def _mean(emphasis: Floats, rows: Floats) -> Floats:
    """Unlike `@`, einsum never starts threads of its own."""
    return np.einsum("p,pc->c", emphasis, rows)


def _deviation(emphasis: Floats, rows: Floats) -> Floats:
    return np.sqrt(np.maximum(_mean(emphasis, rows * rows) - _mean(emphasis, rows) ** 2, 0))


def _open(
    file: Path | None,
    announce: weights.Announce,
    side: int | None,
    layers: tuple[int, ...],
    units: int,
) -> Any:
    name = "-".join(map(str, [RECIPE, weights.digest(file), side or "any", *layers])) + ".graph"
    graph = cache.recall(name, lambda: _build(file, announce, side, layers, units))
    return open_session(graph, optimise=False)


def _build(
    file: Path | None,
    announce: weights.Announce,
    side: int | None,
    layers: tuple[int, ...],
    units: int,
) -> bytes:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    from casekin.methods.deep.graph import build_graph

    file = file or weights.download(announce)
    announce("Preparing the encoder (once).")
    try:
        tensors = {name: array.astype(np.float32) for name, array in load_file(file).items()}
        return build_graph(tensors, side=side, layers=layers, units=units)
    except (SafetensorError, KeyError, TypeError) as error:
        raise CasekinError(
            f"{file} does not hold DINOv2's weights ({error}). "
            "Make the folder again with `casekin export-model FOLDER`."
        ) from error

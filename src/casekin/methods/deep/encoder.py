"""Runs the encoder on one image at a time."""

import threading
from pathlib import Path
from typing import Any

import numpy as np

from casekin.arrays import Floats, Pixels
from casekin.methods.deep import weights

SIDE = 224
LAYERS = (3, 6, 9, 12)
RECIPE = "dinov2-0"


class Encoder:
    def __init__(self, file: Path | None, announce: weights.Announce) -> None:
        import onnxruntime

        path = weights.cache_folder() / f"{RECIPE}-{weights.digest(file)[:16]}.onnx"
        if not path.is_file():
            from safetensors.numpy import load_file

            from casekin.methods.deep.graph import build_graph

            source = load_file(file or weights.download(announce))
            announce("Preparing the encoder (once).")
            weights.write_atomically(path, build_graph(source, side=SIDE, layers=LAYERS))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session: Any = onnxruntime.InferenceSession(path, options)

    def encode(self, pixels: Pixels) -> Floats:
        from casekin.images.resize import resize

        small = np.atleast_3d(resize(pixels, SIDE, SIDE))
        small = np.broadcast_to(small, (SIDE, SIDE, 3))
        patches = small.reshape(16, 14, 16, 42).swapaxes(1, 2).reshape(1, 256, -1)
        layers = [each[0] for each in self._session.run(None, {"patches": patches})]
        return np.concatenate([(t[0], t[1:].mean(0), t[1:].std(0)) for t in layers], axis=None)


_loaded: dict[Path | None, Encoder] = {}
_loading = threading.Lock()


def load_encoder(model: str | None, announce: weights.Announce) -> Encoder:
    file = weights.model_file(model)
    with _loading:
        if file not in _loaded:
            _loaded[file] = Encoder(file, announce)
        return _loaded[file]

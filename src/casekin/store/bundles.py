"""A bundle is one immutable file of named arrays, opened by mapping it into memory."""

import json
import mmap
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from casekin.arrays import Array, Arrays

_ALIGNMENT = 64
_FOOTER = 8


def owner_only(path: str, flags: int) -> int:
    """An `opener` that creates a missing file, readable by its owner alone."""
    return os.open(path, flags | os.O_CREAT, 0o600)


def write_bundle(path: Path, arrays: Arrays) -> None:
    """Write the arrays, then a JSON table of contents, then that table's length."""
    contents = {}
    with open(path, "xb", opener=owner_only) as file:
        for name, array in arrays.items():
            file.write(bytes(-file.tell() % _ALIGNMENT))
            contents[name] = (array.dtype.str, array.shape, file.tell())
            file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        length = file.write(json.dumps(contents).encode())
        file.write(length.to_bytes(_FOOTER, "little"))
        file.flush()
        os.fsync(file.fileno())


def read_bundle(path: Path) -> Arrays:
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    length = int.from_bytes(mapped[-_FOOTER:], "little")
    contents = json.loads(mapped[-_FOOTER - length : -_FOOTER])
    # frombuffer refuses object arrays, so a stranger's index cannot point into memory.
    return {
        name: np.frombuffer(mapped, dtype, int(np.prod(shape)), offset).reshape(shape)
        for name, (dtype, shape, offset) in contents.items()
    }


def release(arrays: Arrays) -> None:
    """Hand a bundle's pages back to the system's cache. Its arrays stay as they are."""
    owner: Any = next(iter(arrays.values()))
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, memoryview) and isinstance(owner.obj, mmap.mmap) and os.name == "posix":
        owner.obj.madvise(mmap.MADV_DONTNEED)


def nest(parts: Mapping[str, Arrays]) -> dict[str, Array]:
    """Put several sets of arrays into one, each under its prefix."""
    return {f"{prefix}/{name}": a for prefix, part in parts.items() for name, a in part.items()}


def part(arrays: Arrays, prefix: str) -> dict[str, Array]:
    """Take out one of the sets that `nest` put in."""
    start = f"{prefix}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


def pack_json(value: Any) -> Array:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def unpack_json(array: Array) -> Any:
    return json.loads(array.tobytes())

"""Compiled distances from the float32 vectors."""

import math

import numpy as np

from casekin.arrays import Array
from casekin.neighbours.cells import DAMAGED
from casekin.neighbours.instructions import AHEAD, compiled, inlined, prefetch


@inlined
def power(value: float, squared: bool) -> float:
    return value * value if squared else abs(value)


@inlined
def root(total: float, squared: bool) -> float:
    return math.sqrt(total) if squared else total


@inlined
def distance_to(vectors: Array, row: int, queries: Array, query: int, squared: bool) -> float:
    total = 0.0
    for column in range(vectors.shape[1]):
        total += power(vectors[row, column] - queries[query, column], squared)
    return root(total, squared)


@compiled
def measure_rows(vectors: Array, rows: Array, queries: Array, squared: bool, out: Array) -> None:
    size = vectors.strides[0]
    for query in range(len(queries)):
        for at in range(len(rows)):
            if at + AHEAD < len(rows):
                prefetch(np.int64(vectors.ctypes.data) + rows[at + AHEAD] * size, size)
            out[query, at] = distance_to(vectors, rows[at], queries, query, squared)


@compiled
def list_allowed(ids: Array, allowed: Array, rows: Array) -> int:
    """Write the rows whose id is allowed to the start of `rows`, and count them."""
    count = 0
    for row in range(len(ids)):
        name = np.uint64(ids[row])
        if name >= np.uint64(len(allowed)):
            raise ValueError(DAMAGED)
        if allowed[name]:
            rows[count] = row
            count += 1
    return count

"""The nearest centroid of every block, without measuring most centroids.

Two blocks of s×s values whose sums differ by d are at least d apart by the Manhattan distance, and
d/s by the Euclidean. So centroids are tried in the order of their sums, outwards from the block's
own, until that bound passes the best distance so far.
"""

import numpy as np
from numba import njit

from casekin.arrays import Array

_ROUNDING = np.float32(2e-7)
"""More than the relative error that one more term can add to a sum in float32."""


@njit(nogil=True, cache=True, fastmath={"reassoc", "contract", "nsz"})
def assign(
    gray: Array,
    centroids: Array,
    sums: Array,
    codes: Array,
    span: tuple[int, ...],
    manhattan: bool,
    grid: Array,
) -> None:
    side = len(span)
    length = side * side
    doubt = _ROUNDING * np.float32(length + 4)
    count = len(sums)
    block = np.empty(length, np.float32)
    for row in range(grid.shape[0]):
        for column in range(grid.shape[1]):
            changed = column == 0
            for y in range(side):
                for x in range(side):
                    value = gray[np.uint64(row * side + y), np.uint64(column * side + x)]
                    changed |= value != block[y * side + x]
                    block[y * side + x] = value
            if not changed:
                grid[row, column] = grid[row, column - 1]
                continue
            total = np.float32(0)
            size = np.float32(0)
            for i in range(length):
                total += block[i]
                size += abs(block[i])
            start = 0
            width = count
            while width > 1:
                half = width >> 1
                start += half * (sums[np.uint64(start + half)] <= total)
                width -= half
            best = start
            least = np.float32(np.inf)
            reach = np.float32(np.inf)
            for step in (-1, 1):
                at = start if step < 0 else start + 1
                while 0 <= at < count and (sums[at] - total) * step <= reach:
                    distance = np.float32(0)
                    for i in range(length):
                        gap = block[i] - centroids[np.uint64(at), i]
                        distance += abs(gap) if manhattan else gap * gap
                    wins = distance < least
                    if abs(distance - least) <= doubt * distance:
                        ours = theirs = 0.0
                        for i in range(length):
                            a = np.float64(block[i]) - centroids[at, i]
                            b = np.float64(block[i]) - centroids[best, i]
                            ours += abs(a) if manhattan else a * a
                            theirs += abs(b) if manhattan else b * b
                        wins = ours < theirs or (ours == theirs and codes[at] < codes[best])
                    if wins:
                        best = at
                        least = distance
                        reach = distance if manhattan else np.float32(side) * np.sqrt(distance)
                        reach += doubt * (reach + size)
                    at += step
            grid[row, column] = codes[best]

"""The nearest centroid of every block, measuring little more than one centroid a block.

A block's *sketch* is four numbers, such that two blocks are at least as far apart as their
sketches. So we measure the centroid with the nearest sketch, and others only where the second
nearest sketch is nearer than that. The block's side arrives as the length of the tuple `span`,
which makes it a constant to the compiler.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from casekin.arrays import Array
from casekin.compiling import njit

Span = tuple[int, ...]

# Without `_nrt=False`, counting references to the arrays would take a third of the time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "fastmath": {"reassoc", "contract", "nsz"}}
_INTERNAL: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_inlined = njit(forceinline=True, **_INTERNAL, **_OPTIONS)

_ROUNDING = np.float32(8e-7)
"""More than the relative error that each value of a block adds to a sketch or a distance."""
_UNDERFLOW = np.float32(1e-18)
"""The square of anything smaller may be lost in float32."""
_CODE_BITS = 0xFFFF
_LANES = 16
"""Sketches are compared in whole vector registers, of up to this many blocks."""
_GROUP = 4
"""The centroids that a register of blocks meets before the next is loaded."""


def assign(gray: Array, centroids: Array, side: int, manhattan: bool, grid: Array) -> bool:
    """Fill `grid` with the codes of contiguous float32 `gray`. False if a block is not finite."""
    ramp = np.arange(side) - (side - 1) / 2
    ramp /= np.linalg.norm(ramp) * side**0.5 or 1
    flat = np.full(side**2, 1 / side)
    patterns = np.array([flat, np.tile(ramp, side), np.repeat(ramp, side)], np.float32)
    columns = grid.shape[1]
    strip = np.empty((columns, side**2), np.float32)
    ours = np.zeros((4, columns + _LANES), np.float32)
    theirs = np.full((4, -(-len(centroids) // _GROUP) * _GROUP), np.inf, np.float32)
    bounds = np.empty(len(centroids), np.float32)
    ranks = np.empty((3, columns + _LANES), np.int32)
    scratch = strip, ours, theirs, bounds, *ranks
    return _assign(gray, centroids, patterns, (0,) * side, manhattan, scratch, grid)


@njit(cache=True, nogil=True, **_OPTIONS)
def _assign(
    gray: Array,
    centroids: Array,
    patterns: Array,
    span: Span,
    manhattan: bool,
    scratch: tuple[Array, ...],
    grid: Array,
) -> bool:
    strip, ours, theirs, bounds, columns, first, second = scratch
    side = len(span)
    length = side * side
    doubt = _ROUNDING * np.float32(length + 4)
    for code in range(len(centroids)):
        _sketch(centroids, code, patterns, span, manhattan, theirs, code)
    for row in range(len(grid)):
        for y in range(side):
            start = (row * side + y) * gray.shape[1]
            for column in range(len(strip)):
                _copy(strip, column * length + y * side, gray, start + column * side, side)  # type: ignore[call-arg]

        # Backgrounds repeat one block, so only those that differ from their left are searched.
        count = 0
        for column in range(len(strip)):
            grid[row, column] = -1
            differs = column == 0
            for i in range(length):
                differs |= strip[column, i] != strip[np.uint64(max(column - 1, 0)), i]
            if differs:
                _sketch(strip, column, patterns, span, manhattan, ours, count)
                columns[count] = column
                count += 1
        _two_nearest(ours, count, theirs, first, second)

        for at in range(count):
            size = abs(ours[0, at]) + abs(ours[1, at]) + abs(ours[2, at]) + ours[3, at]
            if not size < np.inf:
                return False
            column = columns[at]
            guess = min(first[at] & _CODE_BITS, len(centroids) - 1)
            reach = np.float32(0)
            for i in range(length):
                gap = strip[column, i] - centroids[guess, i]
                reach += abs(gap) if manhattan else gap * gap
            reach = reach if manhattan else np.sqrt(reach)
            reach += doubt * (reach + size) + _UNDERFLOW
            if np.int32(second[at] & ~_CODE_BITS).view(np.float32) <= reach * reach:
                for code in range(len(bounds)):
                    bounds[code] = _bound(ours, at, theirs, code)
                guess = _settle(strip, column, centroids, span, manhattan, bounds, reach * reach)
            grid[row, column] = guess
        for column in range(1, len(strip)):
            if grid[row, column] < 0:
                grid[row, column] = grid[row, column - 1]
    return True


@_inlined
def _sketch(
    blocks: Array, row: int, patterns: Array, span: Span, manhattan: bool, out: Array, at: int
) -> None:
    """The coordinates along three orthonormal patterns, and the length of what remains.

    For the Manhattan distance, only the block's sum.
    """
    flat = across = down = rest = np.float32(0)
    for i in range(len(span) * len(span)):
        flat += blocks[row, i] * patterns[0, i]
        across += blocks[row, i] * patterns[1, i]
        down += blocks[row, i] * patterns[2, i]
    if manhattan:
        flat *= np.float32(len(span))
        across = down = rest
    else:
        for i in range(len(span) * len(span)):
            plane = flat * patterns[0, i] + across * patterns[1, i] + down * patterns[2, i]
            rest += (blocks[row, i] - plane) * (blocks[row, i] - plane)
    out[0, at], out[1, at], out[2, at], out[3, at] = flat, across, down, np.sqrt(rest)


@_inlined
def _bound(ours: Array, at: int, theirs: Array, code: int) -> Any:
    """The squared distance between two sketches."""
    total = np.float32(0)
    for i in range(4):
        gap = ours[i, np.uint64(at)] - theirs[i, np.uint64(code)]
        total += gap * gap
    return total


@_inlined
def _two_nearest(ours: Array, count: int, theirs: Array, first: Array, second: Array) -> None:
    """Each block's two lowest bounds, as integers that sort alike and end in the code."""
    count = (count + _LANES - 1) & -_LANES
    for at in range(count):
        first[at] = second[at] = 2**31 - 1
    for group in range(0, theirs.shape[1], _GROUP):
        for at in range(count):
            lowest, next_lowest = first[at], second[at]
            for member in range(_GROUP):
                bits = np.float32(_bound(ours, at, theirs, group + member)).view(np.int32)
                rank = np.int32(bits & ~_CODE_BITS | group + member)
                next_lowest = min(next_lowest, max(lowest, rank))
                lowest = min(lowest, rank)
            first[at], second[at] = lowest, next_lowest


@_inlined
def _settle(
    blocks: Array,
    row: int,
    centroids: Array,
    span: Span,
    manhattan: bool,
    bounds: Array,
    limit: Any,
) -> int:
    """The lowest code that is nearest in float64, of those whose bound is within the limit."""
    best, least = 0, np.inf
    for code in range(len(bounds)):
        if bounds[code] <= limit:
            distance = 0.0
            for i in range(len(span) * len(span)):
                gap = np.float64(blocks[row, i]) - centroids[code, i]
                distance += abs(gap) if manhattan else gap * gap
            if distance < least:
                best, least = code, distance
    return best


@intrinsic
def _copy(_typing: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """`target.flat[to:][:count] = source.flat[start:][:count]` for float32, in one move.

    Numba copies so short a run value by value, which takes longer than the whole search.
    """

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        first, second = (
            builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
            for kind, array, offset in ((target, *values[:2]), (source, *values[2:4]))
        )
        cgutils.raw_memcpy(builder, first, second, values[4], itemsize=4)

    return types.void(target, to, source, start, count), generate

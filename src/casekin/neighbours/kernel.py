"""The compiled search: rules out cells, then blocks, then rows, and measures what is left."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from casekin.arrays import Array
from casekin.neighbours.cells import DAMAGED, LANES, STAGE, Cells
from casekin.neighbours.checks import COSTLESS_CLASS
from casekin.neighbours.instructions import add_stage, integer_at, prefetch

AHEAD = 4
"""How many blocks ahead the codes are fetched from memory."""

_OWN_CELLS = 12
_BLOCK_BYTES = LANES * STAGE

# Indices are cast to uint64 in the hot loops to spare Numba's test for negative ones.
# Nothing here allocates, and counting references to the arrays would cost more than the sums.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "fastmath": {"reassoc", "nsz"}}
_entry = njit(cache=True, **_OPTIONS)
_inner = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)


class Rules(NamedTuple):
    """The metric, the filter and the handicap. An empty array stands for none."""

    squared: bool
    allowed: Array
    class_bytes: Array
    class_size: int
    class_signed: bool
    costs: Array
    id_limit: int
    least_cost: float


class Found(NamedTuple):
    """Per query, a heap of its best so far with the worst on top."""

    scores: Array
    ids: Array
    distances: Array


class Scratch(NamedTuple):
    """Working space for one cell. Blocks and slots count from the cell's first."""

    codes: Array
    tails: Array
    """Per stage, the query's distance from the centre over those columns and all later."""
    live: Array
    limits: Array
    totals: Array
    floors: Array
    """Per block, the least cost in it; negative until that is looked up."""
    costs: Array


@_inner
def _power(value: float, squared: bool) -> float:
    return value * value if squared else abs(value)


@_inner
def _root(total: float, squared: bool) -> float:
    return math.sqrt(total) if squared else total


@_inner
def _distance(vectors: Array, row: int, queries: Array, query: int, squared: bool) -> float:
    total = 0.0
    for column in range(vectors.shape[1]):
        total += _power(vectors[row, column] - queries[query, column], squared)
    return _root(total, squared)


@_entry
def measure_centres(centres: Array, queries: Array, squared: bool, gaps: Array) -> None:
    for query in range(len(queries)):
        for cell in range(len(centres)):
            gaps[query, cell] = _distance(centres, cell, queries, query, squared)


@_inner
def _reach(worst: float, cost: float) -> float:
    """A distance beyond which a row of this cost is sure to lose, however its score rounds."""
    return (worst - cost) * (1 + 1e-6) + worst * 1e-15 + 1e-44


@_entry
def search(
    cells: Cells,
    vectors: Array,
    queries: Array,
    ordered: Array,
    gaps: Array,
    order: Array,
    rules: Rules,
    found: Found,
    scratch: Scratch,
) -> None:
    """Fill `found`. `gaps` holds the distances to the centres, and `order` sorts them."""
    # First each query takes its nearest cells, which gives it a tight bound. Then all queries
    # take each cell together, while it is in the cache.
    own = min(_OWN_CELLS, len(cells.centres))
    for turn in range(len(queries) * own + len(cells.centres)):
        if turn < len(queries) * own:
            first = turn // own
            last, cell = first + 1, order[first, turn % own]
        else:
            first, last, cell = 0, len(queries), order[0, turn - len(queries) * own]
        priced = False
        for query in range(first, last):
            gap, worst = gaps[query, cell], found.scores[query, 0]
            gaps[query, cell] = np.nan  # fails the test below, so no cell is taken twice
            if not gap - cells.radii[cell] <= _reach(worst, rules.least_cost):
                continue
            if not priced:
                for block in range(cells.starts[cell + 1] - cells.starts[cell]):
                    scratch.floors[block] = -1
                priced = True
            live = _choose_blocks(cells, cell, gap, worst, rules, scratch)
            if live:
                slack = _code_query(cells, cell, ordered, query, rules.squared, scratch)
                live = _sum_codes(cells, cell, live, slack, worst, rules.squared, scratch)
                _rerank(
                    cells, cell, live, slack, vectors, queries, query, rules.squared, found, scratch
                )


@_inner
def _choose_blocks(
    cells: Cells, cell: int, gap: float, worst: float, rules: Rules, scratch: Scratch
) -> int:
    """List the blocks that the triangle inequality, the filter and the costs leave open."""
    start, live = cells.starts[cell], 0
    reach = _reach(worst, rules.least_cost)
    for block in range(cells.starts[cell + 1] - start - 1, -1, -1):
        if gap - cells.outer[0, start + block] > reach:
            break
        bound = max(gap - cells.outer[0, start + block], cells.inner[start + block] - gap)
        if bound > reach:
            continue
        if scratch.floors[block] < 0:
            _price(cells, start, block, rules, scratch)
        scratch.live[live] = block
        live += bound <= _reach(worst, scratch.floors[block])
    return live


@_inner
def _price(cells: Cells, start: int, block: int, rules: Rules, scratch: Scratch) -> None:
    """Look up each lane's cost, infinite if it is ruled out, and the least of them."""
    floor = np.inf
    for lane in range(LANES):
        name = cells.slot_ids[np.uint64((start + block) * LANES + lane)]
        if name >= rules.id_limit:
            raise ValueError(DAMAGED)
        cost = 0.0
        if name < 0 or (len(rules.allowed) and not rules.allowed[np.uint64(name)]):
            cost = np.inf
        elif len(rules.costs):
            address = np.int64(rules.class_bytes.ctypes.data) + name * rules.class_size
            kind = integer_at(address, rules.class_size, rules.class_signed)
            if not 0 <= kind < len(rules.costs):
                raise ValueError(COSTLESS_CLASS)
            cost = rules.costs[np.uint64(kind)]
        scratch.costs[np.uint64(block * LANES + lane)] = cost
        floor = min(floor, cost)
    scratch.floors[block] = floor


@_inner
def _code_query(
    cells: Cells, cell: int, ordered: Array, query: int, squared: bool, scratch: Scratch
) -> float:
    """Code the query as this cell's rows are, and return how far rounding moved it."""
    scale = 1 / cells.steps[cell]
    largest = 8000.0 if squared else 3900.0  # so that a stage's sums fit 31 bits, or 16
    error = tail = 0.0
    for column in range(ordered.shape[1]):
        offset = (ordered[query, column] - cells.centres[cell, column]) * scale
        # Clipping only moves the query towards every code, so distances stay lower bounds.
        offset = min(max(offset, -largest), largest)
        code = np.rint(offset)
        scratch.codes[column] = np.int32(code)
        error += _power(offset - code, squared)
    for stage in range(len(scratch.tails) - 1, 0, -1):
        for column in range(np.uint64(stage * STAGE), np.uint64((stage + 1) * STAGE)):
            tail += _power(ordered[query, column] - cells.centres[cell, column], squared)
        scratch.tails[stage] = _root(tail, squared)
    return _root(error, squared) * cells.steps[cell] * (1 + 1e-6)


@_inner
def _sum_codes(
    cells: Cells, cell: int, live: int, slack: float, worst: float, squared: bool, scratch: Scratch
) -> int:
    """Sum the live blocks' distances in code, stage by stage, keeping those that may still win."""
    start, scale, stages = cells.starts[cell], 1 / cells.steps[cell], len(cells.codes)
    for at in range(live):
        block = np.uint64(scratch.live[at])
        reach = (
            _reach(worst, scratch.floors[block]) + slack + cells.errors[np.uint64(start + block)]
        )
        scratch.limits[block] = _power(reach * scale, squared)
        for lane in range(LANES):
            slot = np.uint64(np.int64(block) * LANES + lane)
            scratch.totals[slot] = 0.0 if scratch.costs[slot] < np.inf else np.inf
    totals = np.int64(scratch.totals.ctypes.data)
    for stage in range(stages):
        codes = (
            np.int64(cells.codes.ctypes.data) + (stage * len(cells.inner) + start) * _BLOCK_BYTES
        )
        query = np.int64(scratch.codes.ctypes.data) + stage * STAGE * 2
        kept = 0
        for at in range(live):
            block = scratch.live[at]
            for line in range(0, _BLOCK_BYTES, 64):
                prefetch(codes + scratch.live[at + AHEAD] * _BLOCK_BYTES + line)
            limit = scratch.limits[block]
            if stage + 1 < stages:
                rest = scratch.tails[stage + 1] - cells.outer[stage + 1, start + block]
                limit -= _power(max(rest, 0.0) * scale, squared)
            scratch.live[kept] = block
            kept += add_stage(
                totals + block * LANES * 8, codes + block * _BLOCK_BYTES, query, limit, squared
            )
        live = kept
    return live


@_inner
def _rerank(
    cells: Cells,
    cell: int,
    live: int,
    slack: float,
    vectors: Array,
    queries: Array,
    query: int,
    squared: bool,
    found: Found,
    scratch: Scratch,
) -> None:
    """Measure the rows that their codes leave in doubt."""
    start, scale = cells.starts[cell], 1 / cells.steps[cell]
    measured, distance = -1, np.float32(0)
    for at in range(live - 1, -1, -1):
        block = scratch.live[at]
        error = slack + cells.errors[start + block]
        for slot in range(block * LANES, (block + 1) * LANES):
            cost = scratch.costs[slot]
            reach = _reach(found.scores[query, 0], cost) + error
            if not (reach >= 0 and scratch.totals[slot] < _power(reach * scale, squared)):
                continue
            row = cells.rows[start * LANES + slot]
            if not 0 <= row < len(vectors):
                raise ValueError(DAMAGED)
            if row != measured:
                measured, distance = (
                    row,
                    np.float32(_distance(vectors, row, queries, query, squared)),
                )
            _offer(found, query, distance + cost, cells.slot_ids[start * LANES + slot], distance)


@_inner
def _beats(score: float, name: int, found: Found, query: int, place: int) -> bool:
    other = found.scores[query, place]
    return score < other or (score == other and name < found.ids[query, place])


@_inner
def _offer(found: Found, query: int, score: float, name: int, distance: float) -> None:
    """Put a candidate in place of the worst so far, if it is better."""
    if not _beats(score, name, found, query, 0):
        return
    scores, ids, distances = found
    place, size = 0, scores.shape[1]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += _beats(scores[query, child], ids[query, child], found, query, child + 1)
        if not _beats(score, name, found, query, child):
            break
        scores[query, place], ids[query, place] = scores[query, child], ids[query, child]
        distances[query, place] = distances[query, child]
        place = child
    scores[query, place], ids[query, place], distances[query, place] = score, name, distance

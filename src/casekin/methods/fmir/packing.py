"""Building a whole S-tree at once, by parting the signatures into groups of similar ones."""

from itertools import pairwise

import numpy as np

from casekin.arrays import Floats, Integers
from casekin.methods.fmir.nodes import Nodes, blank_nodes

_SAMPLE = 128
_CHUNK = 2048


def along_main_axis(vectors: Floats, rows: Integers) -> Integers:
    """`rows`, sorted along the direction in which they differ most. Cut anywhere to split."""
    sample = vectors[rows[:: -(-len(rows) // _SAMPLE)]]
    sample = sample - sample.mean(axis=0)
    axis = sample[np.vecdot(sample, sample).argmax()]
    for _ in range(3):
        axis = sample @ axis @ sample
        axis /= np.abs(axis).max() or 1
    positions = [vectors[rows[at : at + _CHUNK]] @ axis for at in range(0, len(rows), _CHUNK)]
    return rows[np.argsort(np.concatenate(positions))]


def pack(signatures: Floats, ids: Integers, capacity: int) -> Nodes:
    """The lowest tree over a copy of the signatures, in which those of a leaf lie side by side."""
    # On each level, node i holds the entries cuts[i] to cuts[i + 1] of the level below.
    levels = [_even_cuts(len(signatures), capacity)]
    while len(levels[-1]) > 2:
        levels.append(_even_cuts(len(levels[-1]) - 1, capacity))

    order = np.arange(len(signatures))
    first_rows = [levels[0]]
    for cuts in levels[1:]:
        first_rows.append(first_rows[-1][cuts])
    for above, below in pairwise(range(len(levels) - 1, -1, -1)):
        for first, last in pairwise(levels[above]):
            _part(signatures, order, first_rows[below][first : last + 1])

    # Nodes are numbered from the leaves, at the end, back to the root.
    first_node = sum(len(cuts) - 1 for cuts in levels)
    nodes = blank_nodes(signatures[order], ids[order], first_node, capacity)
    first_entry = 0
    for level, cuts in enumerate(levels):
        first_node -= len(cuts) - 1
        for node, (start, stop) in enumerate(pairwise(cuts + first_entry), first_node):
            nodes.assign(node, level, np.arange(start, stop))
        first_entry = first_node
    return nodes


def _even_cuts(count: int, capacity: int) -> Integers:
    """The fewest groups of at most `capacity`. Where there are several, each is half full."""
    groups = max(1, -(-count // capacity))
    return np.arange(groups + 1) * count // groups


def _part(signatures: Floats, order: Integers, cuts: Integers) -> None:
    """Rearrange `order`, by halves, so that similar signatures lie between neighbouring cuts."""
    if len(cuts) > 2:
        span, middle = slice(cuts[0], cuts[-1]), len(cuts) // 2
        order[span] = along_main_axis(signatures, order[span])
        _part(signatures, order, cuts[: middle + 1])
        _part(signatures, order, cuts[middle:])

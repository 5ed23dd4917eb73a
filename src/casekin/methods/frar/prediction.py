"""From a trained model to a score for each label, in NumPy alone.

Every model holds `present`, the mask of the labels that it learned, and `rows`, its examples.

One SVM per pair of classes: class i's examples are `rows[starts[i]:starts[i + 1]]`, and
`alphas[r, j]` is example r's weight in the SVM of its own class against class j. `gammas`,
`intercepts` and `support_counts` are indexed by [i, j]; `sides` is described in `svm_tree`.

One SVM per finding (no `starts`): `alphas[r, j]` is example r's signed weight for finding j, and
`gammas` and `intercepts` are indexed by j.
"""

import numpy as np

from casekin.arrays import Arrays, Floats
from casekin.methods.frar.svm_tree import SvmTree

BLOCK = 256
"""The rows worked on at once."""
LEAD = 0.01
"""The least that the tree's class scores above every other."""


def distances(vectors: Floats, examples: Floats) -> Floats:
    """The squared Euclidean distance per dimension, so that one grid of γ suits any groups."""
    examples = examples.astype(np.float64)
    lengths = np.einsum("ij,ij->i", examples, examples)
    result = np.empty((len(vectors), len(examples)), np.float32)
    for start in range(0, len(vectors), BLOCK):
        block = vectors[start : start + BLOCK].astype(np.float64)
        squares = np.square(block).sum(axis=1)[:, None] + lengths - 2 * block @ examples.T
        result[start : start + BLOCK] = squares.clip(0) / examples.shape[1]
    return result


def rbf(distances: Floats, gamma: float) -> Floats:
    """The kernel exp(−γ·distance), in the type of `distances`."""
    # The bound keeps float32 clear of subnormal numbers, which slow products down many times.
    exponents = np.maximum(distances * -float(gamma), -50)
    return np.exp(exponents, out=exponents)


def scores(distances: Floats, model: Arrays) -> Floats:
    """Score each label, given each query's distances to all the examples."""
    present = model["present"]
    learned = np.empty((len(distances), present.sum()), np.float32)
    tree = SvmTree(model["sides"], model["support_counts"]) if "starts" in model else None
    for start in range(0, len(distances), BLOCK):
        block = distances[start : start + BLOCK].take(model["rows"], axis=1)
        learned[start : start + BLOCK] = (
            _class_scores(pair_margins(block, model), tree) if tree else _margins(block, model)
        )
    unseen = learned.min(axis=1, initial=-1, keepdims=True) - 1
    result = np.repeat(unseen, len(present), axis=1)
    result[:, present] = learned
    return result


def pair_margins(distances: Floats, model: Arrays) -> Floats:
    """`[query, i, j]` is positive where the SVM of classes i and j prefers i."""
    starts, gammas = model["starts"], model["gammas"]
    pulls = np.zeros((len(distances), *gammas.shape), np.float32)
    for gamma in np.unique(gammas[gammas > 0]):
        kernel = rbf(distances, gamma)
        for i, tuned in enumerate(gammas == gamma):
            members = slice(starts[i], starts[i + 1])
            pulls[:, i] += kernel[:, members] @ (model["alphas"][members] * tuned)
    return pulls - pulls.transpose(0, 2, 1) + model["intercepts"]


def _class_scores(margins: Floats, tree: SvmTree) -> Floats:
    """Each class's margin against its strongest rival, with the tree's class lifted to the top."""
    rivals = ~np.eye(margins.shape[1], dtype=bool)
    result = margins.min(axis=2, where=rivals, initial=np.inf)
    for row, duels in zip(result, margins, strict=True):
        chosen = tree.classify(duels)
        row[chosen] = max(row[chosen], row[rivals[chosen]].max() + LEAD)
    return result


def _margins(distances: Floats, model: Arrays) -> Floats:
    result = np.tile(model["intercepts"], (len(distances), 1))
    for gamma in np.unique(model["gammas"]):
        tuned = model["gammas"] == gamma
        result[:, tuned] += rbf(distances, gamma) @ model["alphas"][:, tuned]
    return result

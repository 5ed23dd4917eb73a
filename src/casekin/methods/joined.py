"""Each method's steps for searching and steering."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from casekin.arrays import Arrays, Floats, Integers
from casekin.errors import CasekinError
from casekin.methods import deep, fmir, frar
from casekin.methods.protocol import Lookup, Method
from casekin.neighbours import Finder, Scan


class Deep(deep.Deep, Method):
    def confine(self, vectors: Floats) -> Floats:
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    def costs(self, probabilities: Floats) -> Floats:
        return -0.5 * np.log(np.maximum(probabilities, 1e-9))


@dataclass(frozen=True)
class _Along:
    tree: fmir.STree
    distance: str

    def search(self, queries: Floats, k: int, **rest: Any) -> tuple[Floats, Integers]:
        return self.tree.search(queries, k, distance=self.distance, **rest)


class Fmir(fmir.Fmir, Method):
    def confine(self, vectors: Floats) -> Floats:
        return np.clip(vectors, 0, 1)

    def arrange(self, vectors: Floats, ids: Integers) -> Arrays:
        return fmir.STree.bulk_load(vectors, ids).arrays()

    def finder(self, scan: Scan, arranged: Arrays, lookup: Lookup, classes: Integers) -> Finder:
        distance = lookup.distance or "minmax"
        if lookup.tree:
            return _Along(fmir.STree.from_arrays(arranged), distance)
        if distance == "minmax":
            return scan
        return fmir.FuzzyScan(scan.arrays()["vectors"], distance, ids=scan.arrays()["ids"])

    def containing(self, signature: Floats, scan: Scan, arranged: Arrays, tree: bool) -> Integers:
        return fmir.STree.from_arrays(arranged).containing(signature)


class Frar(frar.Frar, Method):
    def finder(self, scan: Scan, arranged: Arrays, lookup: Lookup, classes: Integers) -> Finder:
        if lookup.distance:
            raise CasekinError("frar has one distance; --distance is for fmir.")
        if lookup.tree:
            return frar.ClassTrees(scan.arrays()["vectors"], scan.arrays()["ids"], classes)
        return scan

    def costs(self, probabilities: Floats) -> Floats:
        return 1e6 * np.argsort(np.argsort(-probabilities, kind="stable"))

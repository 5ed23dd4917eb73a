"""Each method's steps for searching and steering."""

import numpy as np

from casekin.arrays import Arrays, Floats, Integers
from casekin.errors import CasekinError
from casekin.methods import deep, frar
from casekin.methods.protocol import Lookup, Method
from casekin.neighbours import Finder, Scan


class Deep(deep.Deep, Method):
    def profiles(self, descriptors: Floats, fitted: Arrays) -> Floats:
        return deep.components.standardise(descriptors, fitted)

    def confine(self, vectors: Floats) -> Floats:
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    def costs(self, probabilities: Floats) -> Floats:
        return -0.5 * np.log(np.maximum(probabilities, 1e-9))


class Frar(frar.Frar, Method):
    def finder(self, scan: Scan, arranged: Arrays, lookup: Lookup, classes: Integers) -> Finder:
        if lookup.distance:
            raise CasekinError("frar has one distance; --distance is for fmir.")
        if lookup.tree:
            return frar.ClassTrees(scan.arrays()["vectors"], scan.arrays()["ids"], classes)
        return scan

    def costs(self, probabilities: Floats) -> Floats:
        return 1e6 * np.argsort(np.argsort(-probabilities, kind="stable"))

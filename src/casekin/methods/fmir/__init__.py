"""Retrieval by vector quantisation and fuzzy signatures (Nowaková, Prílepok and Snášel, 2017).

The modules named `*_kernel` import Numba, so they are imported only where they are called.
"""

from casekin.methods.fmir.codebook import ASSIGNMENTS, Codebook
from casekin.methods.fmir.compression import ncd
from casekin.methods.fmir.method import Fmir
from casekin.methods.fmir.signature import WEIGHTINGS

__all__ = ["ASSIGNMENTS", "WEIGHTINGS", "Codebook", "Fmir", "ncd"]

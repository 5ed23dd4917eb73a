"""How the pixel loops are compiled.

Each kernel is given writable C-ordered arrays of one type, so that it compiles once, and its
caller allocates the results, which compiles faster than allocating inside.
"""

from casekin.compiling import njit

# NumPy's error model drops the check for division by zero, which would prevent vectorisation.
kernel = njit(cache=True, nogil=True, error_model="numpy")

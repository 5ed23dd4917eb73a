"""Numba's compiler, made to say why a first run pauses. Only kernel modules import this."""

import logging
from functools import cache

from numba import njit
from numba.core import event

__all__ = ["njit"]


@cache
def _announce() -> None:
    logging.getLogger("casekin").warning("Compiling for this processor (once, a few seconds).")


class _Announcer(event.Listener):
    """Numba calls it when it compiles, and not when it loads a kernel from its cache."""

    def on_start(self, happening: event.Event) -> None:
        if happening.data["dispatcher"].py_func.__module__.startswith("casekin."):
            _announce()

    def on_end(self, happening: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())

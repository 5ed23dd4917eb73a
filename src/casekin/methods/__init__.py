"""The retrieval methods. A new one is a folder here and a line in METHODS."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from casekin.errors import CasekinError
from casekin.methods.deep import Deep
from casekin.methods.fmir import Fmir
from casekin.methods.frar import Frar
from casekin.methods.protocol import Method

METHODS: dict[str, Any] = {
    "deep": Deep,
    "fmir": Fmir,
    "frar": Frar,
}
NCD = "ncd"
"""Searched for like a method, but only another distance between fmir's code strings."""


def method_named(name: str, options: Mapping[str, Any]) -> Method:
    if name not in METHODS:
        raise CasekinError(f"There is no method '{name}'. Choose from {', '.join(METHODS)}.")
    return METHODS[name](**options)


def owner_of(option: str) -> str:
    """The method that takes this option."""
    for name, method in METHODS.items():
        if option in {field.name for field in fields(method)}:
            return name
    raise TypeError(f"casekin has no option '{option}'")


def check_identity(method: Method, identity: str) -> None:
    """Refuse to mix descriptors that two different encoders or recipes made."""
    # What follows a "+" names extras, which leave the descriptors as they are.
    if method.identity.partition("+")[0] != identity.partition("+")[0]:
        raise CasekinError(
            f"This index was made with another encoder ({identity}, not {method.identity}). Name "
            "that one with --model, or describe everything again with `casekin index --rebuild`."
        )

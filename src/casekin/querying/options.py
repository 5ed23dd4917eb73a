"""What a user may ask of a search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from casekin.box import Box
from casekin.errors import CasekinError
from casekin.querying.query import QuerySource
from casekin.store.catalogue import Where


@dataclass(frozen=True)
class Marks:
    """One round of feedback."""

    like: Sequence[QuerySource] = ()
    unlike: Sequence[QuerySource] = ()


class Choices(TypedDict, total=False):
    """The keywords of `Index.search`: the fields of `SearchOptions`, and `like` and `unlike`."""

    k: int
    method: str | None
    visual: bool
    where: Where
    patient: str | None
    same_patient: bool
    like: Sequence[QuerySource]
    unlike: Sequence[QuerySource]
    rounds: Sequence[Marks]
    frame: int | None
    region: Sequence[int] | None
    areas: bool
    distance: str | None
    tree: bool | None
    contains: bool
    positive: str | None


@dataclass(frozen=True)
class SearchOptions:
    k: int = 10
    method: str | None = None
    visual: bool = False
    where: Where = ()
    patient: str | None = None
    same_patient: bool = False
    rounds: Sequence[Marks] = ()
    frame: int | None = None
    region: Box | None = None
    areas: bool = False
    distance: str | None = None
    tree: bool | None = None
    contains: bool = False
    positive: str | None = None

    def __post_init__(self) -> None:
        if self.k < 1:
            raise CasekinError(f"-k must be 1 or more, not {self.k}.")


def options_from(choices: Choices) -> SearchOptions:
    given: dict[str, object] = {name: v for name, v in choices.items() if v is not None}
    like, unlike = (several(given.pop(name, ())) for name in ("like", "unlike"))
    if like or unlike:
        given["rounds"] = [*choices.get("rounds", ()), Marks(like, unlike)]
    if (region := choices.get("region")) is not None:
        if len(region) != len(Box._fields):
            raise CasekinError("A region is four numbers: x, y, width and height.")
        given["region"] = Box(*map(round, region))
    return SearchOptions(**given)  # type: ignore[arg-type]


def several(marks: object) -> list[QuerySource]:
    return list(marks) if isinstance(marks, list | tuple) else [marks]  # type: ignore[list-item]

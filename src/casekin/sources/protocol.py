"""What the indexer asks of a source."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from casekin.images import Header, Image


@dataclass(frozen=True)
class Survey:
    """What a file's header says."""

    header: Header
    frames: int


@dataclass(frozen=True, slots=True)
class Entry:
    """A file, which counts as unchanged while its size, time and inode stay the same."""

    path: str
    size: int
    modified: int
    survey: Survey | None = None
    """Where the listing already tells."""
    inode: int = 0
    """Tells apart files of one size and time, as from a CD, when they are renamed."""


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True)
class Listing:
    entries: list[Entry]
    """In an order that is the same from run to run."""
    unseen: list[Skipped] = field(default_factory=list)
    """The parts that could not be listed. What the index holds from them stays."""


class Source(Protocol):
    """Cluster workers get a copy, so it holds no credentials and no open connection."""

    @property
    def root(self) -> str: ...

    def listing(self, leave_out: Callable[[str], bool]) -> Listing:
        """List the files, without looking into folders that are left out."""

    def survey(self, path: str) -> Survey:
        """Learn what a listed file is without decoding it. Raises as `read_image` does."""

    def read(self, path: str) -> Image: ...

    def content(self, path: str, limit: int = -1) -> bytes | None:
        """Hash the file's first `limit` bytes. None where paths already identify content."""

    def lacks(self, path: str) -> bool:
        """Whether the file is known not to be there."""

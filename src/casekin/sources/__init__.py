"""Where images come from. A source is named by its root: an absolute path or a URL."""

from casekin.sources.folder import Folder
from casekin.sources.places import Places, absolute
from casekin.sources.protocol import Entry, Listing, Skipped, Source, Survey

__all__ = ["Entry", "Listing", "Places", "Skipped", "Source", "Survey", "absolute", "source_at"]


def source_at(root: str) -> Source:
    return Folder(root)

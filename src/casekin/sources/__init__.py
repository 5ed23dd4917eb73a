"""Where images come from. A source is named by its root: an absolute path or a URL."""

from casekin.sources.folder import Folder
from casekin.sources.places import Places, absolute
from casekin.sources.protocol import Entry, Listing, Skipped, Source, Survey
from casekin.sources.viewer import check_viewer, viewer_url

__all__ = [
    "Entry",
    "Listing",
    "Places",
    "Skipped",
    "Source",
    "Survey",
    "absolute",
    "check_viewer",
    "source_at",
    "viewer_url",
]


def source_at(root: str) -> Source:
    return Folder(root)

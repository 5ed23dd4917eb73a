"""Reading indexed images again, for the experiments that stored descriptors cannot serve."""

from casekin.arrays import Pixels
from casekin.errors import CasekinError
from casekin.sources import source_at
from casekin.store.records import Record


def pixels_of(record: Record) -> Pixels:
    try:
        return source_at(record.source).read(record.path).frame(record.frame).searched
    except CasekinError as error:
        raise CasekinError(
            f"This experiment reads the images again, so they must be in place. {error}"
        ) from error

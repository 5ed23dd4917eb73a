"""Making a new generation: the catalogue, and each method's vectors and judges."""

from collections.abc import Sequence

import numpy as np

from casekin.indexing.cataloguing import build_catalogue
from casekin.indexing.fitting import Fitting, key_from
from casekin.indexing.selection import Case, LabelFacts
from casekin.indexing.settings import Settings
from casekin.progress import Progress
from casekin.store.catalogue import Catalogue
from casekin.store.records import FileRecord, Manifest
from casekin.store.writer import Writer


def publish(
    writer: Writer,
    cases: Sequence[Case],
    facts: LabelFacts,
    settings: Settings,
    progress: Progress,
    *,
    dropped: Sequence[FileRecord],
    emptied: Sequence[FileRecord] = (),
    refit: bool = False,
) -> Catalogue:
    """Make `cases`, which are described, all that searches see. Reuse whatever still holds."""
    images = writer.images()
    catalogue = Catalogue(build_catalogue(cases, images, writer.next_image(), facts))
    before = writer.manifest()
    key = key_from(catalogue.arrays.values())
    states = {}
    for edition in {edition.method: edition for edition in writer.editions().values()}.values():
        files = [m.file.id for case in cases for m in case if edition.id in m.file.editions]
        covered = np.zeros_like(catalogue.present)
        covered[images["id"][np.isin(images["file"], files)]] = True
        previous = None if refit else before.methods.get(edition.method)
        step = Fitting(writer, edition, settings, previous, progress)
        states[edition.method] = step.state(catalogue, key, covered)
    states = {name: states[name] for name in settings.methods if name in states}

    if refit or dropped or emptied or key != before.key or states != before.methods:
        manifest = Manifest(
            before.generation + 1, writer.save_bundle(catalogue.arrays), key, states
        )
        columns = ((member.file, member.columns) for case in cases for member in case)
        writer.publish(manifest, columns, dropped=dropped, emptied=emptied)
    return catalogue

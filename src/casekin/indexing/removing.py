"""Taking files out of an index, for good."""

from collections.abc import Sequence
from dataclasses import replace

from casekin.errors import CasekinError
from casekin.indexing.publishing import publish
from casekin.indexing.roster import build_roster
from casekin.indexing.selection import LabelFacts, Member, into_cases
from casekin.indexing.settings import Settings
from casekin.indexing.workers import local_workers
from casekin.progress import Progress
from casekin.sources import Places
from casekin.store.catalogue import Catalogue
from casekin.store.writer import Writer


def remove(writer: Writer, paths: Sequence[str], progress: Progress) -> int:
    """Remove these files and folders, and return how many searchable files that was.

    Everything is fitted again, because vectors and support vectors are descriptors too.
    """
    places, files = Places(paths), writer.files()
    dropped = [file for file in files if places.holding_file(file)]
    settings = Settings.from_json(writer.state("settings"))
    found = {places.holding(path) for path in (*settings.sources, *(f.path for f in dropped))}
    for path in places.outermost():
        if path not in found:
            raise CasekinError(f"The index holds nothing at {path}, so nothing was removed.")

    sources = [root for root in settings.sources if not places.holding(root)]
    tables = [t for t in writer.state("tables") if not all(map(places.holding, t["sources"]))]
    columns = writer.published_columns()
    members = [Member(f, columns[f.id]) for f in files if f.id in columns]
    staying = [member for member in members if not places.holding_file(member.file)]
    facts = LabelFacts()
    if name := writer.manifest().catalogue:
        catalogue = Catalogue(writer.bundle(name))
        facts = LabelFacts(catalogue.label_column, catalogue.several_findings, catalogue.positive)
    with writer.transaction():
        writer.set_state("settings", replace(settings, sources=sources).to_json())
        writer.set_state("tables", tables)
        writer.stage_columns((member.file.id, member.columns) for member in staying)
    roster = build_roster(into_cases(staying), facts, {})
    with local_workers(None) as workers:
        ids = [file.id for file in dropped]
        publish(writer, roster, settings, workers, progress, dropped=ids, refit=True)
    return len(members) - len(staying)

"""A run of indexing, from the user's request to the report."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from casekin.errors import CasekinError
from casekin.indexing.changes import Changes, find_changes
from casekin.indexing.describing import Describer, Job, jobs_for
from casekin.indexing.editions import prepare, reason_to_prepare
from casekin.indexing.estimate import check_disk, estimate, frames_of
from casekin.indexing.patients import identify_patients
from casekin.indexing.publishing import publish
from casekin.indexing.report import IndexReport
from casekin.indexing.selection import Case, select
from casekin.indexing.settings import KeptTable, Settings, current_tables
from casekin.indexing.workers import Workers
from casekin.methods import method_named
from casekin.progress import Progress
from casekin.sources import Places, Skipped
from casekin.store.catalogue import SEPARATOR
from casekin.store.reader import Reader
from casekin.store.records import IMAGE, DescribedImage, FileRecord
from casekin.store.writer import Writer

_SECONDS_BETWEEN_COMMITS = 1.0


@dataclass(frozen=True)
class Request:
    sources: Sequence[str]
    """None given means all that the index remembers."""
    tables: Sequence[Any] | None
    methods: Sequence[str]
    choices: Mapping[str, Any]
    rebuild: bool = False


class Run:
    """Making one reads headers and tables, and so finds a user's mistakes before any change."""

    def __init__(
        self, reader: Reader | None, request: Request, workers: Workers, progress: Progress
    ) -> None:
        self._request, self._workers, self._progress = request, workers, progress
        remembered = Settings.from_json(reader.state("settings") if reader else None)
        self._settings = remembered.changed(request.sources, request.methods, **request.choices)
        named = Places(request.sources).outermost() or self._settings.sources
        if not named:
            raise CasekinError("Name a folder of images: `casekin index FOLDER`.")
        kept = [KeptTable(**table) for table in (reader.state("tables") if reader else None) or ()]
        self._tables, tables = current_tables(kept, request.tables, named)
        known = reader.files() if reader else []
        self._changes = find_changes(known, named, self._settings, workers, progress)
        _renew_thinned(self._changes, self._settings.max_frames)
        self._selection = select(self._changes.files, tables, self._settings)
        self._had_tables = bool(tables)
        self._before = {file.path for file in known if file.images}

    def carry_out(self, writer: Writer) -> IndexReport:
        changes, cases = self._changes, self._selection.cases
        describer = self._describer(writer)
        jobs = list(jobs_for(cases, describer.methods))
        check_disk(describer, jobs, writer.folder.path)
        in_use = {file.root for file in changes.files}.union(self._request.sources)
        sources = [root for root in self._settings.sources if root in in_use]
        with writer.transaction():
            writer.set_state("settings", replace(self._settings, sources=sources).to_json())
            writer.set_state("tables", list(map(asdict, self._tables)))
            for file in (*changes.restamped, *(file for file in changes.files if not file.id)):
                writer.save_file(file)

        fresh = [member.file for case in cases for member in case if not member.file.images]
        self._describe(writer, describer, jobs)
        del jobs
        cases = [kept for case in cases if (kept := [m for m in case if m.file.images])]
        searchable = {member.file.id for case in cases for member in case}
        emptied = [file for file in changes.files if file.images and file.id not in searchable]
        catalogue = publish(
            writer,
            cases,
            self._selection.facts,
            self._settings,
            self._progress,
            dropped=changes.gone,
            emptied=emptied,
            refit=self._request.rebuild,
        )
        report = self._report(cases, [file for file in fresh if file.images], catalogue.notes)
        return replace(report, images=catalogue.images, patients=catalogue.patients)

    def rehearse(self, reader: Reader | None, folder: Path) -> IndexReport:
        """Say what `carry_out` would do, and write nothing."""
        cases = self._selection.cases
        describer = self._describer(reader)
        jobs = list(jobs_for(cases, describer.methods))
        files = [member.file for case in cases for member in case]
        patients = identify_patients(cases)
        keys = {(patients.keys(case[0]) or [place])[0] for place, case in enumerate(cases)}
        return replace(
            self._report(cases, [file for file in files if not file.images], patients.notes),
            images=sum(frames_of(file, describer.max_frames) for file in files),
            patients=len(keys),
            estimate=estimate(describer, jobs, self._workers.count, folder),
        )

    def _describer(self, store: Reader | None) -> Describer:
        """Give each method an edition, which is stored if `store` is the writer."""
        files = [member.file for case in self._selection.cases for member in case]
        latest = {
            edition.method: edition for edition in (store.editions() if store else {}).values()
        }
        methods = {}
        for name, options in self._settings.methods.items() if files else ():
            method = method_named(name, options)
            if store and (edition := latest.get(name)):
                reason = reason_to_prepare(method, edition, files, rebuild=self._request.rebuild)
                if not reason:
                    if any(edition.id not in file.editions for file in files):
                        method.load(self._progress.note)
                    methods[edition.id] = (method, dict(store.bundle(edition.prepared)))
                    continue
                self._progress.note(f"{name} describes every image again, because {reason}.")
            if made := prepare(method, files, self._workers, self._progress):
                number = -len(methods) - 1
                if isinstance(store, Writer):
                    facts = (name, method.identity, made.prepared, len(files), made.example)
                    number = store.add_edition(*facts).id
                methods[number] = (method, dict(made.prepared))
        return Describer(methods, self._settings.max_frames)

    def _describe(self, writer: Writer, describer: Describer, jobs: Sequence[Job]) -> None:
        limit = describer.max_frames
        total = sum(frames_of(file, limit) for job in jobs for run in job for file in run)
        batch: list[tuple[FileRecord, Sequence[DescribedImage]]] = []
        committed = time.monotonic()
        with self._progress.stage("Describing images", total) as advance:
            for outcomes, job in zip(self._workers.map(describer, jobs), jobs, strict=True):
                files = [file for run in job for file in run]
                for file, outcome in zip(files, outcomes, strict=True):
                    if outcome.error:
                        self._changes.skipped.append(Skipped(file.path, outcome.error))
                        continue
                    if outcome.role != IMAGE:
                        self._selection.passed_over[outcome.role] += 1
                    file.role, file.content = outcome.role, outcome.content
                    batch.append((file, outcome.images))
                advance(sum(frames_of(file, limit) for file in files))
                if time.monotonic() - committed >= _SECONDS_BETWEEN_COMMITS:
                    writer.save_images(batch)
                    batch, committed = [], time.monotonic()
        if batch:
            writer.save_images(batch)

    def _report(
        self, cases: Sequence[Case], fresh: Sequence[FileRecord], notes: Sequence[str]
    ) -> IndexReport:
        members = [member for case in cases for member in case]
        updated = sum(file.path in self._before for file in fresh)
        cells = (case[0].columns.get("label") for case in cases)
        labels = Counter(label for cell in cells if cell for label in cell.split(SEPARATOR))
        matching = self._selection.matching
        return IndexReport(
            added=len(fresh) - updated,
            updated=updated,
            unchanged=len(members) - len(fresh),
            removed=len(self._before.difference(member.file.path for member in members)),
            moved=self._changes.moved,
            skipped=self._changes.skipped,
            passed_over=dict(self._selection.passed_over),
            labels=dict(labels.most_common()),
            rows_without_image=list(matching.rows_without_image) if matching else [],
            images_without_row=[m.file.path for m in members if self._had_tables and not m.matched],
            notes=[*self._changes.notes, *(matching.notes if matching else ()), *notes],
        )


def _renew_thinned(changes: Changes, max_frames: int) -> None:
    """A clip that was described under another --max-frames is replaced like a changed file."""
    for place, file in enumerate(changes.files):
        if file.images and file.images != frames_of(file, max_frames):
            changes.gone.append(file)
            changes.files[place] = replace(file, id=0, images=0, editions=())

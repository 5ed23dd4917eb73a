"""Which column of a table names the images, and which files each row is about."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from casekin.errors import CasekinError
from casekin.labels.names import COMPANION, FILE, IDENTIFIER, some, value_key, words
from casekin.labels.paths import EXTENSION, UID, Hits, PathIndex, positions, restore_zeros
from casekin.labels.records import FileFacts, Table

_UID_FIELDS = ("instance_uid", "series_uid", "study_uid")


@dataclass(frozen=True)
class Match:
    """What one column's cells name."""

    column: str
    by: str
    """Path, UID, folder or patient."""
    cells: list[str]
    hits: Hits

    def ambiguous(self) -> str | None:
        """A cell that should name one file but fits several."""
        if self.by != "path":
            return None
        return next((cell for cell, found in self.hits.items() if len(found) > 1), None)

    def agrees_with(self, other: "Match") -> bool:
        """Whether, in every row, one names all the files that the other does."""
        for mine, theirs in set(zip(self.cells, other.cells, strict=True)):
            few, many = sorted((self.hits.get(mine, []), other.hits.get(theirs, [])), key=len)
            if few and few[0] not in many:
                return False
        return True


Way = tuple[str, Callable[[list[str], Table], Hits]]


class Matcher:
    """Matches tables to one list of files. `patients` has each file's own ID, or ""."""

    def __init__(self, files: Sequence[FileFacts], patients: Sequence[str]) -> None:
        self._files = files
        self._patients = patients

    def match(self, table: Table, path_column: str | None, patient_column: str | None) -> Match:
        """Match by the chosen column, or else by the surest kind of column that fits."""
        tried: list[str] = []
        for columns, ways in self._attempts(table, path_column, patient_column):
            tried += columns
            if matches := [m for column in columns if (m := self._first(table, column, ways))]:
                return self._settle(table, matches)
        column = next(iter(tried), table.columns[0])
        example = next(filter(None, table.cells(column)), "")
        raise CasekinError(
            f"No row of {table.name} matches an image: its column {column!r} holds {example!r}, "
            f"and the images are like {self._files[0].path}. Choose the column that names them "
            "with --path-column, or take patient IDs from their paths with --path-pattern."
        )

    def companions(self, table: Table, match: Match) -> set[int]:
        """The files that crop and mask columns name, unless the main column names them singly."""
        named: set[int] = set()
        for column in table.columns:
            if column != match.column and _is_companion(column) and _holds_images(table, column):
                ways: list[Way] = [("path", self._by_path), ("UID", self._by_uid)]
                if other := self._first(table, column, ways):
                    sure = (f for f in other.hits.values() if len(f) == 1 or other.by == "UID")
                    named.update(at for found in sure for at in found)
        return named and named - {found[0] for found in match.hits.values() if len(found) == 1}

    def _attempts(
        self, table: Table, path_column: str | None, patient_column: str | None
    ) -> Iterator[tuple[list[str], list[Way]]]:
        path, uid = ("path", self._by_path), ("UID", self._by_uid)
        folder, patient = ("folder", self._by_folder), ("patient", self._by_patient)
        if path_column and path_column != patient_column:
            yield [path_column], [path, uid, folder, patient]
            return
        if not path_column:
            images = [column for column in table.columns if _holds_images(table, column)]
            images = [column for column in images if not _is_companion(column)] or images
            if images:
                # Rows about single images must not spread to their patient's other images.
                yield images, [path, uid]
                return
            others = [c for c in table.columns if c != patient_column and not _is_companion(c)]
            yield [c for c in others if FILE.fullmatch(words(c))], [path, folder]
            named = [c for c in others if IDENTIFIER.fullmatch(words(c))]
            # Beside a patient column, a column of small numbers may only count rows or lesions.
            yield [c for c in named if not (patient_column and _counts(table, c))], [path, folder]
        if patient_column:
            yield [patient_column], [patient, folder, path]
        if not path_column:
            yield [c for c in others if c in named or not _counts(table, c)], [patient, path]

    def _first(self, table: Table, column: str, ways: Sequence[Way]) -> Match | None:
        cells = table.cells(column)
        for by, find in ways:
            if hits := find(cells, table):
                return Match(column, by, cells, hits)
        return None

    def _settle(self, table: Table, matches: Sequence[Match]) -> Match:
        """Take the finest of the columns that match, unless they contradict one another."""
        clear = [match for match in matches if not match.ambiguous()]
        if not clear:
            return self._with_folder(table, matches[0])
        best = max(clear, key=lambda match: (len(match.hits), -sum(map(len, match.hits.values()))))
        for other in clear:
            if other is not best and not best.agrees_with(other):
                raise CasekinError(
                    f"In {table.name}, the columns {best.column!r} and {other.column!r} name "
                    "different images. Choose one with --path-column."
                )
        return best

    def _with_folder(self, table: Table, match: Match) -> Match:
        """Tell namesakes apart by the column that holds their folder."""
        joined = []
        for column in table.columns:
            pairs = zip(table.cells(column), match.cells, strict=True)
            cells = [f"{folder}/{name}" if folder and name else "" for folder, name in pairs]
            both = Match(f"{column}/{match.column}", "path", cells, self._by_path(cells, table))
            if both.hits and not both.ambiguous():
                joined.append(both)
        if joined:
            return self._settle(table, joined)
        cell = match.ambiguous() or ""
        paths = some((self._files[at].path for at in match.hits[cell]), 2)
        raise CasekinError(
            f"{cell!r} in {table.name} could be any of {paths}. Give more of the path in the "
            "table, choose another column with --path-column, or leave files out with --exclude."
        )

    def _by_path(self, cells: list[str], table: Table) -> Hits:
        return self._paths.find(cells, table.folder)

    def _by_uid(self, cells: list[str], table: Table) -> Hits:
        """Only a cell's last UID counts: an absent series must not fall back on its study."""
        uids = {cell: found[-1] for cell in dict.fromkeys(cells) if (found := UID.findall(cell))}
        hits = {cell: self._uids[uid] for cell, uid in uids.items() if uid in self._uids}
        return hits

    def _by_folder(self, cells: list[str], table: Table) -> Hits:
        index, folders, contents = self._folders
        hits = index.find(cells, table.folder)
        for cell, found in hits.items():
            if len(found) > 1:
                raise CasekinError(
                    f"{cell!r} in {table.name} could be any of the folders "
                    f"{some((folders[at] for at in found), 2)}. Give more of the path in the "
                    "table, or say which folder is the patient with --path-pattern."
                )
        return {cell: contents[found[0]] for cell, found in hits.items()}

    def _by_patient(self, cells: list[str], table: Table) -> Hits:
        known = self._patient_files
        keys = restore_zeros({cell: value_key(cell) for cell in set(cells) if cell}, known)
        return {cell: known[key] for cell, key in keys.items() if key in known}

    @cached_property
    def _paths(self) -> PathIndex:
        return PathIndex([file.path for file in self._files], [file.root for file in self._files])

    @cached_property
    def _uids(self) -> Hits:
        """The files of each UID, whether it is in their header or their path."""
        files: Hits = {}
        for at, file in enumerate(self._files):
            in_header = (file.fields[name] for name in _UID_FIELDS if name in file.fields)
            for uid in {*in_header, *UID.findall(file.path)}:
                files.setdefault(uid, []).append(at)
        return files

    @cached_property
    def _folders(self) -> tuple[PathIndex, list[str], list[list[int]]]:
        """The folders from each source down, with the files below each."""
        contents: Hits = {}
        roots: dict[str, str] = {}
        for at, file in enumerate(self._files):
            folder = file.path.replace("\\", "/").rpartition("/")[0]
            while folder and len(folder) >= len(file.root.rstrip("/\\")):
                contents.setdefault(folder, []).append(at)
                roots[folder] = file.root
                folder = folder.rpartition("/")[0]
        return PathIndex(list(roots), list(roots.values())), list(roots), list(contents.values())

    @cached_property
    def _patient_files(self) -> Hits:
        keys = {patient: value_key(patient) for patient in set(self._patients)}
        return positions(keys[patient] for patient in self._patients)


def _sample(table: Table, column: str) -> list[str]:
    at = table.columns.index(column)
    spread = table.rows[:: len(table.rows) // 200 + 1]
    return [row[at] for row in spread if row[at]] or list(filter(None, table.cells(column)))[:200]


def _holds_images(table: Table, column: str) -> bool:
    """Whether most cells are file names or hold a UID."""
    cells = _sample(table, column)
    return 2 * sum(bool(EXTENSION.search(cell) or UID.search(cell)) for cell in cells) > len(cells)


def _counts(table: Table, column: str) -> bool:
    """Whether the cells are small numbers, which would match numbered files by chance."""
    return all(cell.isdigit() and len(cell) < 4 for cell in _sample(table, column)[:5])


def _is_companion(column: str) -> bool:
    return bool(COMPANION.search(words(column)))

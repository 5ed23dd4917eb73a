"""Which column of a table names the images, and which files each row is about."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from casekin.errors import CasekinError
from casekin.labels.lookup import Lookup
from casekin.labels.names import (
    COMPANION,
    FILE,
    IDENTIFIER,
    LABEL,
    PATIENT,
    columns_for,
    value_key,
    words,
)
from casekin.labels.paths import EXTENSION, UID, Hits, normal
from casekin.labels.records import FileFacts, Table
from casekin.wording import some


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
        several = (cell for cell, found in self.hits.items() if len(found) > 1)
        if self.by == "UID":  # the UID is only that of the named file's series
            several = (c for c in several if EXTENSION.search(c) and not UID.search(_name(c)))
        return next(several, None) if self.by in ("path", "UID") else None

    def check_one_label_each(self, table: Table, labels: Sequence[str]) -> None:
        """Rows that name only a patient cannot say which of the images has which label."""
        seen: dict[str, str] = {}
        for patient, key in zip(self.cells, map(value_key, labels), strict=True):
            if key and seen.setdefault(patient, key) != key and len(self.hits.get(patient, ())) > 1:
                raise CasekinError(
                    f"{table.name} gives patient {patient} several labels, but does not say which "
                    "image has which. Add a column of paths, or give every image all of them "
                    f"with --path-column {self.column!r}."
                )

    def agrees_with(self, other: "Match") -> bool:
        """Whether, in every row, one names all the files that the other does."""
        for mine, theirs in set(zip(self.cells, other.cells, strict=True)):
            few, many = sorted((self.hits.get(mine, []), other.hits.get(theirs, [])), key=len)
            if few and few[0] not in many:
                return False
        return True


class NoRowMatches(CasekinError):
    def __init__(self, table: Table, message: str) -> None:
        super().__init__(message)
        self.table = table


Way = tuple[str, Callable[[list[str], Table], Hits]]


class Matcher:
    """Matches tables to one list of files. `patients` has each file's own ID, or ""."""

    def __init__(self, files: Sequence[FileFacts], patients: Sequence[str]) -> None:
        self._files = files
        self._lookup = Lookup(files, patients)

    def match(self, table: Table, path_column: str | None, patient_column: str | None) -> Match:
        """Match by the chosen column, or else by the surest kind of column that fits."""
        tried: list[str] = []
        for columns, ways in self._attempts(table, path_column, patient_column):
            tried += columns
            if matches := [m for column in columns if (m := self._first(table, column, ways))]:
                return self._settle(table, [self._with_folder(table, m) for m in matches])
        column = next(iter(tried), table.columns[0])
        example = next(filter(None, table.cells(column)), "")
        raise NoRowMatches(
            table,
            f"No row of {table.name} matches an image: its column {column!r} holds {example!r}, "
            f"and the images are like {self._files[0].path}. Choose the column that names them "
            "with --path-column, or take patient IDs from their paths with --path-pattern.",
        )

    def companions(self, table: Table, match: Match) -> set[int]:
        """The files that crop and mask columns name, unless the main column names them singly."""
        named: set[int] = set()
        for column in table.columns:
            if column != match.column and _is_companion(column) and _holds_images(table, column):
                ways: list[Way] = [("path", self._lookup.by_path), ("UID", self._lookup.by_uid)]
                if other := self._first(table, column, ways):
                    sure = (f for f in other.hits.values() if len(f) == 1 or other.by == "UID")
                    named.update(at for found in sure for at in found)
        return named - {found[0] for found in match.hits.values() if len(found) == 1}

    def _attempts(
        self, table: Table, path_column: str | None, patient_column: str | None
    ) -> Iterator[tuple[list[str], list[Way]]]:
        path, uid = ("path", self._lookup.by_path), ("UID", self._lookup.by_uid)
        folder, patient = ("folder", self._lookup.by_folder), ("patient", self._lookup.by_patient)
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
            yield (
                [c for c in named if not (patient_column and _counts(table, c))],
                [path, uid, folder],
            )
        if patient_column:
            yield [patient_column], [patient, folder, path]
        if not path_column:
            rest = [c for c in others if c in named or not _counts(table, c)]
            yield [c for c in rest if not columns_for(LABEL, [c])], [patient, path]

    def _first(self, table: Table, column: str, ways: Sequence[Way]) -> Match | None:
        cells = table.cells(column)
        for by, find in ways:
            if hits := find(cells, table):
                return Match(column, by, cells, hits)
        return None

    def _settle(self, table: Table, matches: Sequence[Match]) -> Match:
        """Take the finest of the columns that match, unless they contradict one another."""
        clear = [match for match in matches if not match.ambiguous()]
        best = max(clear, key=_fineness, default=matches[0])
        for match in matches:
            # A coarser column, such as the study's UID, cannot tell the namesakes apart.
            if (cell := match.ambiguous()) and any(len(found) > 1 for found in best.hits.values()):
                paths = some((self._files[at].path for at in match.hits[cell]), 2)
                raise CasekinError(
                    f"{cell!r} in {table.name} could be any of {paths}. Give more of the path in "
                    "the table, choose another column with --path-column, or leave files out "
                    "with --exclude."
                )
        for other in clear:
            if other is not best and not best.agrees_with(other):
                raise CasekinError(
                    f"In {table.name}, the columns {best.column!r} and {other.column!r} name "
                    "different images. Choose one with --path-column."
                )
        return best

    def _with_folder(self, table: Table, match: Match) -> Match:
        """Join file names to the column that holds their folder, if there is one."""
        if match.by != "path" or any(cell != _name(cell) for cell in islice(match.hits, 50)):
            return match
        rows = zip(table.rows, match.cells, strict=True)
        sample = list(islice(((row, cell) for row, cell in rows if cell in match.hits), 20))
        folders = {cell: self._folder_names(match.hits[cell]) for cell in {c for _, c in sample}}
        for at, column in enumerate(table.columns):
            fits = sum(_name(normal(row[at])) in folders[cell] for row, cell in sample)
            if 2 * fits < len(sample):
                continue
            pairs = list(zip(table.cells(column), match.cells, strict=True))
            # A label or a split may differ from its file's folder on purpose, so such a column
            # counts only where there are namesakes to tell apart.
            namesakes = match.ambiguous() or len(set(pairs)) > len(set(match.cells))
            if namesakes or columns_for((FILE, *PATIENT), [column]):
                cells = [f"{folder}/{name}" if folder and name else name for folder, name in pairs]
                if hits := self._lookup.by_path(cells, table):
                    return Match(f"{column}/{match.column}", "path", cells, hits)
        return match

    def _folder_names(self, found: Sequence[int]) -> set[str]:
        return {_name(normal(self._files[at].path).rpartition("/")[0]) for at in found}


def _fineness(match: Match) -> tuple[int, int]:
    return len(match.hits), -sum(map(len, match.hits.values()))


def _name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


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
    cells = _sample(table, column)
    return all(map(str.isdecimal, cells)) and any(len(c) < 3 and c == str(int(c)) for c in cells)


def _is_companion(column: str) -> bool:
    return bool(COMPANION.search(words(column)))

"""Brings headers, paths and tables together into each file's columns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from casekin.errors import CasekinError
from casekin.labels import findings
from casekin.labels.folders import Columns, Folders, pattern_columns
from casekin.labels.matching import Match, Matcher
from casekin.labels.names import (
    PATIENT,
    column_key,
    column_named,
    columns_for,
    some,
    split_named,
    value_key,
)
from casekin.labels.records import (
    Annotation,
    Annotations,
    FileFacts,
    LabelOptions,
    MatchReport,
    Table,
)

_FIELDS = (
    *("patient", "study_uid", "series_uid", "instance_uid"),
    *("modality", "body_part", "view", "laterality", "scanner"),
)
_NO_PATIENT = {"", "na", "n/a", "nan", "none", "null", "unknown", "-", "?"}


def annotate(
    files: Sequence[FileFacts], tables: Sequence[Table], options: LabelOptions
) -> Annotations:
    """Give each file its label, its patient and its other columns."""
    if not files:
        return Annotations([], None, False, MatchReport(0, [], [], []))
    sheet = _Sheet(files, options)
    sheet.read_paths(folder_labels=not tables)
    sheet.read_tables(tables)
    sheet.set_patients()
    label_column, several, unsure = sheet.set_labels()
    matched, companions = sheet.rows, sheet.companions
    annotations = [
        Annotation(columns, unsure.get(at, ()), at in companions, at in matched)
        for at, columns in enumerate(sheet.columns)
    ]
    without_row = [
        file.path
        for file, known in zip(files, annotations, strict=True)
        if tables and not (known.matched or known.companion)
    ]
    report = MatchReport(len(matched), sheet.without_image, without_row, sheet.notes)
    return Annotations(annotations, label_column, several, report)


class _Sheet:
    """Every file's columns, as they are filled in."""

    def __init__(self, files: Sequence[FileFacts], options: LabelOptions) -> None:
        self.files = files
        self.options = options
        self.columns = [dict(file.fields) for file in files]
        self.rows: dict[int, Columns] = {}
        """What the tables say of each matched file."""
        self.companions: set[int] = set()
        self.without_image: list[str] = []
        self.notes: list[str] = []
        self._spellings = {name: name for name in (*_FIELDS, "label", "split", "table")}
        self._path_label = False
        self._tables: list[Table] = []
        self._by_patient: list[tuple[Table, Match]] = []
        self._patient_columns: dict[str, None] = {}

    def read_paths(self, *, folder_labels: bool) -> None:
        folders = Folders(self.files)
        patients = folders.patients()
        patients = {at: name for at, name in patients.items() if "patient" not in self.columns[at]}
        self._fill("patient", patients)
        if pattern := self.options.path_pattern:
            found = pattern_columns(self.files, pattern)
            names = {name: self._spelt(name) for name in sorted(set().union(*found))}
            for columns, taken in zip(self.columns, found, strict=True):
                columns.update({names[name]: value for name, value in taken.items()})
            self._path_label = "label" in names.values()
            if missed := found.count({}):
                self.notes.append(f"Files that --path-pattern does not fit: {missed:,}.")
        elif patients:
            self.notes.append(
                f"Patients are from folder names like {next(iter(patients.values()))}."
            )
        forced = self.options.folder_labels
        if not self._path_label and (folder_labels if forced is None else forced):
            self._fill("split", folders.splits())
            if labels := folders.labels(forced=bool(forced)):
                self._fill("label", labels)
                self._path_label = True
                self.notes.append(f"Labels are folder names: {some(sorted(set(labels.values())))}.")

    def read_tables(self, tables: Sequence[Table]) -> None:
        tables = [
            Table(table.name, table.folder, tuple(map(self._spelt, table.columns)), table.rows)
            for table in tables
        ]
        self._tables = tables
        options = self.options
        path_column = options.path_column and self._chosen(options.path_column, "--path-column")
        patient = options.patient_column and self._chosen(
            options.patient_column, "--patient-column"
        )
        if patient:
            self._patient_columns[patient] = None
        matcher = Matcher(self.files, [columns.get("patient", "") for columns in self.columns])
        for table, extra in zip(tables, _table_columns(tables), strict=True):
            patient_column = patient if patient in table.columns else _patient_column(table)
            chosen = path_column if path_column in table.columns else None
            match = matcher.match(table, chosen, patient_column)
            companions = matcher.companions(table, match)
            self._add_rows(table, match, extra, companions)
            self.companions |= companions
            note = f"{table.name}: rows match by {match.by} in {match.column!r}"
            if patient_column:
                self._patient_columns[patient_column] = None
                note += f"; patients are in {patient_column!r}"
            self.notes.append(f"{note}.")
            if match.column == patient_column and not chosen:
                self._by_patient.append((table, match))
        self.companions -= self.rows.keys()

    def set_patients(self) -> None:
        """Lay the tables' columns over the others, and settle each file's patient."""
        names = list(self._patient_columns)
        spellings: dict[str, str] = {}
        patients: dict[str, str] = {}
        for at, columns in enumerate(self.columns):
            row = self.rows.get(at, {})
            patient = columns.get("patient")
            for name in reversed(names):
                cell = row.get(name) or columns.get(name, "")
                if cell not in patients:
                    key = value_key(cell)
                    patients[cell] = "" if key in _NO_PATIENT else spellings.setdefault(key, cell)
                patient = patients[cell] or patient
            columns.update(row)
            if "patient" in row and "patient" not in names:
                columns["original_patient"] = row["patient"]
            if not patient:
                columns.pop("patient", None)
            elif "|" in patient and row:
                raise CasekinError(
                    f"The rows for {self.files[at].path} name different patients: {patient}. "
                    "Choose the columns with --path-column and --patient-column."
                )
            else:
                columns["patient"] = patient

    def set_labels(self) -> tuple[str | None, bool, dict[int, tuple[str, ...]]]:
        """Return the label column, whether findings are several, and the uncertain ones."""
        names, per_finding = self._label_columns()
        if not names:
            if self._tables:
                self.notes.append(
                    f"No column is named as the label. Choose one of {some(self._known(), 20)} "
                    "with --label-column."
                )
            elif self.options.label_map:
                self.notes.append("--map-label changes nothing: there are no labels.")
            return None, False, {}
        blanks = [""] * len(names)
        cells = {
            at: tuple(map(columns.get, names, blanks)) for at, columns in enumerate(self.columns)
        }
        if per_finding:
            cells = {at: marks for at, marks in cells.items() if at in self.rows}
            labels = findings.from_marks(Counter(cells.values()), names, self.options)
            self.notes.append(f"Each of these columns is a finding: {some(names, 20)}.")
        else:
            self._check_one_label(names, cells.values())
            written = (t.cells(name) for t in self._tables for name in names if name in t.columns)
            distinct = dict.fromkeys(cell for column in written for cell in column)
            labels = findings.from_names(Counter(cells.values()), distinct, self.options)
            if self._tables:
                self.notes.append(f"Labels are in {' and '.join(map(repr, names))}.")
        self.notes += labels.notes
        unsure = {}
        for at, columns in enumerate(self.columns):
            other = columns.pop("label", None)
            if other and "label" not in names:
                columns["original_label"] = other
            if at in cells and at not in self.companions:
                label, unsure[at] = labels.of[cells[at]]
                if label:
                    columns["label"] = label
        return "label" if per_finding else names[0], labels.several, unsure

    def _label_columns(self) -> tuple[list[str], bool]:
        """The label columns, and whether each is one finding."""
        if chosen := self.options.label_column:
            names = list(dict.fromkeys(self._chosen(name, "--label-column") for name in chosen))
            return names, len(names) > 1
        if self._path_label:
            return ["label"], False
        found = [findings.label_columns(table) for table in self._tables]
        names = list(dict.fromkeys(name for columns in found for name in columns))
        return names, any(len(columns) > 1 for columns in found)

    def _check_one_label(self, names: Sequence[str], cells: Iterable[findings.Cells]) -> None:
        if len(names) > 1 and any(sum(map(bool, held)) > 1 for held in cells):
            raise CasekinError(
                f"The tables label the same images in the columns {some(names)}. "
                "Choose one with --label-column."
            )
        for table, match in self._by_patient:
            for name in set(names) & set(table.columns):
                seen: dict[str, str] = {}
                for patient, label in zip(match.cells, table.cells(name), strict=True):
                    key = value_key(label)
                    if key and seen.setdefault(patient, key) != key and patient in match.hits:
                        raise CasekinError(
                            f"{table.name} gives patient {patient} several labels, but does not "
                            "say which image has which. Add a column of paths, or give every "
                            f"image all of them with --path-column {match.column!r}."
                        )

    def _add_rows(self, table: Table, match: Match, extra: Columns, companions: set[int]) -> None:
        missing = {}
        for cell, cells in zip(match.cells, table.rows, strict=True):
            if cell not in match.hits:
                missing[cell or f"({some(filter(None, cells), 3)})"] = None
                continue
            row = extra | {
                name: text for name, text in zip(table.columns, cells, strict=True) if text
            }
            for at in match.hits[cell]:
                if at not in companions:
                    self.rows[at] = _merged(self.rows[at], row) if at in self.rows else row
        self.without_image += missing

    def _fill(self, name: str, values: dict[int, str]) -> None:
        for at, value in values.items():
            self.columns[at].setdefault(name, value)

    def _spelt(self, name: str) -> str:
        """The one spelling of a column that tables and patterns may write in several ways."""
        return self._spellings.setdefault(column_key(name), name)

    def _known(self) -> list[str]:
        in_tables = [name for table in self._tables for name in table.columns]
        return list(dict.fromkeys([*in_tables, *sorted(set().union(*self.columns))]))

    def _chosen(self, name: str, option: str) -> str:
        known = self._known()
        if found := column_named(name, known):
            return found
        where = some(table.name for table in self._tables) or "the images' headers and paths"
        columns = f"The columns are {', '.join(known)}" if known else "Give a table with --labels"
        raise CasekinError(f"{option} {name!r} is no column of {where}. {columns}.")


def _patient_column(table: Table) -> str | None:
    named = columns_for(PATIENT, table.columns)
    if any(table.cells(other) != table.cells(named[0]) for other in named[1:]):
        raise CasekinError(
            f"In {table.name}, the patient could be in any of the columns {some(named)}. "
            "Choose one with --patient-column."
        )
    return named[0] if named else None


def _table_columns(tables: Sequence[Table]) -> list[Columns]:
    """What the names of several tables say about their rows."""
    if len(tables) < 2:
        return [{} for _ in tables]
    columns = [{"table": PurePath(table.name).stem} for table in tables]
    splits = [split_named(t.name) or split_named(PurePath(t.folder or "").name) for t in tables]
    if len(set(splits) - {None}) > 1 and not any("split" in table.columns for table in tables):
        for extra, split in zip(columns, splits, strict=True):
            if split:
                extra["split"] = split
    return columns


def _merged(first: Columns, second: Columns) -> Columns:
    """Two rows about one image, with their distinct values joined."""
    merged = second | first
    for name, text in second.items():
        if merged[name] != text:
            values = (*merged[name].split("|"), *text.split("|"))
            distinct: dict[str, str] = {}
            for value in values:
                distinct.setdefault(value_key(value), value)
            merged[name] = "|".join(distinct.values())
    return merged

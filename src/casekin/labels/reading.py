"""Tables as people save them: text files, workbooks and data frames."""

import csv
import io
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from casekin.errors import CasekinError
from casekin.labels.names import FILE, IDENTIFIER, LABEL, PATIENT, column_key, words
from casekin.labels.paths import EXTENSION, UID
from casekin.labels.records import Table

MAX_BYTES = 1_000_000_000
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_TOP_ROWS = 100
# With more to choose from, a few accents in a short table are often taken for another script.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252", "cp1251"]

Row = tuple[str, ...]


def read_table(source: Any) -> Table:
    """Read a CSV, TSV, xlsx, xls or ods file, or a pandas DataFrame."""
    if isinstance(source, Table):
        return source
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return _from_frame(source)
    if not isinstance(source, str | os.PathLike):
        kind = type(source).__name__
        raise CasekinError(f"A table is a file's path or a pandas DataFrame, not a {kind}.")
    path = Path(source).expanduser()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise CasekinError(f"{path} is over 1 GB. Save only the columns that you need.")
        read = _read_workbook if path.suffix.lower() in _WORKBOOKS else _read_text
        columns, rows = read(path)
    except OSError as error:
        raise CasekinError(f"Cannot read the table {path}: {error.strerror or error}.") from error
    if not rows:
        raise CasekinError(f"{path} has no rows. A table needs a header and a row for each image.")
    return Table(path.name, str(path.parent.resolve()), columns, tuple(rows))


def _read_text(path: Path) -> tuple[Row, list[Row]]:
    import charset_normalizer
    import clevercsv

    fits = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1)
    # Text in a code page is all but never valid UTF-8, whichever reads more like a language.
    decoded = next((fit for fit in fits if "utf_8" in fit.could_be_from_charset), fits.best())
    if decoded is None or "\0" in (text := str(decoded)):
        raise CasekinError(f"{path} is not readable as text. Save it as CSV (UTF-8) or xlsx.")
    top = "\n".join(text[:20_000].splitlines()[:_TOP_ROWS])
    dialect = clevercsv.Detector().detect(top, delimiters=[",", ";", "\t"]) if top else None
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=dialect.delimiter if dialect and dialect.delimiter else ",",
        skipinitialspace=True,
        strict=True,
    )
    try:
        grid = [tuple(map(str.strip, row)) for row in reader]
    except csv.Error as error:
        raise CasekinError(
            f"{path}, line {reader.line_num}: {error}. Check the quotation marks up to there."
        ) from error
    return _under_header(grid, path)


def _read_workbook(path: Path) -> tuple[Row, list[Row]]:
    """Take the sheet that looks most like a label table, and others with the same columns."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                sheet.name: _under_header(_sheet_cells(book, sheet.name, path), path)
                for sheet in book.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
            }
    except CalamineError as error:
        raise CasekinError(
            f"Cannot read {path} ({error}). Save it again as xlsx or CSV."
        ) from error
    columns, rows = max(
        sheets.values(), key=lambda sheet: (_familiar(sheet[0]), len(sheet[1])), default=((), [])
    )
    alike = {name: sheet[1] for name, sheet in sheets.items() if sheet[0] == columns}
    if len(alike) == 1:
        return columns, rows
    return _distinct((*columns, "sheet")), [(*row, name) for name in alike for row in alike[name]]


def _sheet_cells(book: Any, name: str, path: Path) -> list[Row]:
    merges = path.suffix.lower() != ".ods"
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    grid = sheet.to_python(skip_empty_area=False)
    # A cell merged down several rows, such as a patient's, holds for each of them.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
    return [tuple(map(_text, row)) for row in grid]


def _from_frame(frame: Any) -> Table:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(level=named) if named else frame
    columns = [
        ["" if blank else _text(cell) for cell, blank in zip(cells, cells.isna(), strict=True)]
        for _, cells in frame.items()
    ]
    rows = tuple(filter(any, zip(*columns, strict=True)))
    return Table("DataFrame", None, _distinct(map(_text, frame.columns)), rows)


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, list | tuple | set):
        return "|".join(sorted(map(_text, cell)))
    return str(cell).strip()


def _under_header(grid: Sequence[Row], path: Path) -> tuple[Row, list[Row]]:
    """The column names and the rows below them, without titles, blank rows or empty columns."""
    rows = list(filter(any, grid))
    if not rows:
        return (), []
    start = _header_position(rows[:_TOP_ROWS])
    header = rows[start]
    if _names_an_image(header):
        header = ("",) * max(map(len, rows))
    width = len(header)
    body = [row for row in rows[start:] if row != header]  # joined files repeat their header
    for position, row in enumerate(body):
        if len(row) != width:
            if any(row[width:]):
                raise CasekinError(
                    f"{path}, row {grid.index(row) + 1} has more cells than the header's {width}. "
                    "Name every column, and quote any cell that holds the separator."
                )
            body[position] = (row + ("",) * width)[:width]
    used = [at for at, name in enumerate(header) if name or any(row[at] for row in body)]
    if len(used) < width:
        body = [tuple([row[at] for at in used]) for row in body]
    return _distinct(header[at] for at in used), body


def _header_position(rows: Sequence[Row]) -> int:
    """Of the wide rows above the data, the first with the most familiar names."""
    widths = [sum(map(bool, row)) for row in rows]
    usual = max(Counter(widths).items(), key=lambda pair: (pair[1], pair[0]))[0]
    least = max(usual - 1, min(2, max(widths)))  # pandas leaves its index column unnamed
    # One familiar name may be a title's word or a value.
    familiar = [count if (count := _familiar(row)) > 1 else 0 for row in rows]
    wide = [at for at, width in enumerate(widths) if width >= least or familiar[at]]
    data = next((at for at in wide if _names_an_image(rows[at])), None)
    if data is None:
        return max(wide[:10], key=familiar.__getitem__)
    above = [at for at in wide if at < data]
    return max(above, key=lambda at: (familiar[at], widths[at]), default=data)


def _names_an_image(row: Row) -> bool:
    return any(EXTENSION.search(cell) or UID.fullmatch(cell) for cell in row)


def _familiar(row: Row) -> int:
    """How many cells read like the name of a path, patient or label column."""
    names = [words(cell) for cell in row if not any(map(str.isdigit, cell))]
    return sum(
        any(role.fullmatch(name) for role in (FILE, IDENTIFIER, *PATIENT, *LABEL)) for name in names
    )


def _distinct(names: Iterable[str]) -> Row:
    """Name the unnamed columns, and number those whose name is taken."""
    seen: Counter[str] = Counter()
    columns = []
    for position, name in enumerate(names, 1):
        name = " ".join(name.split()) or f"column {position}"
        key = column_key(name)
        seen[key] += 1
        columns.append(name if seen[key] == 1 else f"{name} ({seen[key]})")
    return tuple(columns)

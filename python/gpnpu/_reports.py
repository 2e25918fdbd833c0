"""The files and tables in which a job reports."""

import json
from collections.abc import Sequence
from pathlib import Path

from ._guard import guarded
from ._native import Handle
from .errors import import_extra


def write_json(path: Path, value: object, run: Handle) -> None:
    with guarded(path, run):
        path.write_text(json.dumps(value, indent=2, default=str) + "\n", "utf-8")


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def write_spreadsheet(
    path: Path, title: str, rows: Sequence[Sequence[object]], run: Handle
) -> None:
    book = import_extra("openpyxl", "xlsx", f"writing {path.name}").Workbook()
    sheet = book.active
    sheet.title = title
    for values in rows:
        sheet.append([printable(value) if isinstance(value, str) else value for value in values])
    for cell in (cell for cells in sheet.iter_rows() for cell in cells):
        if isinstance(cell.value, str):
            # Else a name such as "=A1" is a formula, and "#N/A" an error.
            cell.data_type, cell.quotePrefix = "s", True
    with guarded(path, run):
        book.save(path)


def table(rows: Sequence[Sequence[object]]) -> str:
    """Aligned text, with the first row as its heading."""

    def show(value: object) -> str:
        if value is None:
            return "-"
        return f"{value:.3g}" if isinstance(value, float) else printable(str(value))

    cells = [[show(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)

"""The files and tables in which a job reports."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from ._guard import guarded
from ._native import Handle
from ._tensors import TensorInfo
from .errors import import_extra
from .profile import Profile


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


def compile_summary(profile: Profile, source: str, hw_version: str | None) -> str:
    hw, size = profile["hw"], profile["hw"]["array_size"]
    rows = {
        "Module Name": profile["name"],
        "ONNX File": source,
        "Product Target": hw.get("product") or f"{size}x{size}",
        "HW Version": hw_version,
        "Number of Cores": hw["num_cores"],
        "ISS Clock Frequency": f"{hw['clock_freq_ghz']:.3f}",
        "L2M Size": hw["ocm_size"],
        "LRM Size": hw["lrm_size"],
        "External Read BW": hw.get("ext_rd_bw"),
        "External Write BW": hw.get("ext_wr_bw"),
        "External BW": hw.get("ext_bw"),
        "DRAM": hw.get("dram"),
        "MACS per PE": hw["macs_per_pe"],
        "Max L2M": f"{profile['max_ocm_bytes'] / 2**20:.3f}MB",
        "Max LRM": f"{profile['max_lrm_bytes'] / 2**10:.3f}kB",
        "Max Temp Ext Bytes": f"{profile['max_temp_ext_bytes'] / 2**20:.3f}MB",
        "Weights": f"{profile['weight_bytes'] / 2**20:.3f}MB",
        "Network GMACs": f"{profile['network_macs'] / 1e9:.3f}",
    }
    return table([row for row in rows.items() if row[1] is not None])


def port_table(
    inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo], errors: Mapping[str, float | None]
) -> str:
    rows: list[Sequence[object]] = [("Type", "Name", "shape", "type", "mse")]
    for kind, ports, known in ("Input", inputs, {}), ("Output", outputs, errors):
        rows += [(kind, p.name, list(p.shape), p.dtype, known.get(p.name, "n/a")) for p in ports]
    return table(rows)

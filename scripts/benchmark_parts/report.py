"""The benchmark's results, which print as the tables of docs/speed.md."""

import math
from dataclasses import dataclass, field


def quantity(value: float, unit: str) -> str:
    """To three digits, or to a whole number if it has more."""
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return number + unit if unit in ("x", "%") else f"{number} {unit}"


@dataclass(frozen=True)
class Figure:
    value: float
    unit: str
    most: float = math.inf
    least: float = -math.inf

    @property
    def met(self) -> bool:
        return self.least <= self.value <= self.most

    @property
    def target(self) -> str:
        bounds = (bound for bound in (self.least, self.most) if math.isfinite(bound))
        return "".join(quantity(bound, self.unit) for bound in bounds)

    def __str__(self) -> str:
        text = quantity(self.value, self.unit)
        return text if self.met else f"**{text}**"


@dataclass
class Table:
    columns: tuple[str, ...]
    rows: dict[str, list[str]] = field(default_factory=dict)  # by their first cell

    def compare(self, before: "Table") -> None:
        for name in self.rows.keys() & before.rows.keys():
            pairs = zip(before.rows[name], self.rows[name], strict=True)
            self.rows[name] = [new if old == new else f"{old} → {new}" for old, new in pairs]

    def __str__(self) -> str:
        rows = [self.columns, *([name, *cells] for name, cells in self.rows.items())]
        header, *lines = (f"| {' | '.join(cells)} |" for cells in rows)
        return "\n".join([header, "|---" * len(self.columns) + "|", *lines])


class Report:
    def __init__(self) -> None:
        self.tables: dict[tuple[str, ...], Table] = {}
        self.notes: list[str] = []
        self.met = True

    def table(self, *columns: str) -> Table:
        """Parts that ask for the same columns share a table."""
        return self.tables.setdefault(columns, Table(columns))

    def add(self, work: str, *figures: Figure) -> None:
        """A row of the table of targets."""
        targets = ", ".join(figure.target for figure in figures if figure.target)
        self.table("Work", "Result", "Target").rows[work] = [", ".join(map(str, figures)), targets]
        self.met &= all(figure.met for figure in figures)

    def note(self, text: str, met: bool = True) -> None:
        self.notes.append(text if met else f"**{text}**")
        self.met &= met

    def compare(self, before: "Report") -> None:
        for columns, table in self.tables.items():
            table.compare(before.table(*columns))
        self.notes += [f"Before: {note}" for note in before.notes if note not in self.notes]

    def __str__(self) -> str:
        notes = "\n".join(f"- {note}" for note in self.notes)
        return "\n\n".join([*map(str, self.tables.values()), notes]).strip()

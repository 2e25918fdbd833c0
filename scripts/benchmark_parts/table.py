"""A part's results, which print as Markdown."""


class Table:
    def __init__(self, *columns: str) -> None:
        self.columns = columns
        self.rows: list[list[str]] = []
        self.notes: list[str] = []
        self.met = True

    def add(self, *cells: str, met: bool | None = None) -> None:
        """A row that has a target ends with whether it is met."""
        self.rows.append([*cells] if met is None else [*cells, "yes" if met else "NO"])
        self.met &= met is not False

    def note(self, text: str, met: bool = True) -> None:
        self.notes.append(text)
        self.met &= met

    def __str__(self) -> str:
        if not self.rows:
            return "\n".join(self.notes)
        widths = [max(map(len, cells)) for cells in zip(self.columns, *self.rows, strict=True)]
        rows = [self.columns, ["-" * width for width in widths], *self.rows]
        lines = [f"| {' | '.join(map(str.ljust, cells, widths))} |" for cells in rows]
        return "\n".join([*lines, "", *self.notes]).rstrip()

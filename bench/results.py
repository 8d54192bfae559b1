"""Benchmark results as data: tables, and the conditions under which each was measured."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Conditions:
    gpu: str | None
    cpu: str
    cores: int
    postgres: str
    scale: float
    runs: int

    def __str__(self) -> str:
        parts = [self.gpu or "No GPU", f"{self.cores} cores of {self.cpu}"]
        parts.append(f"PostgreSQL {self.postgres}")
        parts += [f"scale {self.scale:g}"] if self.scale != 1 else []
        if self.runs != 5:
            parts.append("one run" if self.runs == 1 else f"medians of {self.runs}")
        return ", ".join(parts)


@dataclass
class Table:
    title: str
    conditions: Conditions
    header: Sequence[str]
    rows: list[Sequence[object]]

    def chart_name(self) -> str:
        return "-".join(re.findall(r"\w+", self.title.lower())) + ".svg"

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return "".join("| " + " | ".join(map(format_cell, line)) + " |\n" for line in lines)


def format_cell(value: object) -> str:
    if value is None:
        return "missing"
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _shortened(cell: object) -> object:
    if isinstance(cell, float):
        return float(f"{cell:.6g}")
    return cell if cell is None or isinstance(cell, int) else str(cell)


def save(tables: list[Table], path: Path) -> None:
    """One table to a line, so that a diff shows which were measured again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = []
    for table in tables:
        rows = [[_shortened(cell) for cell in row] for row in table.rows]
        lines.append(json.dumps(asdict(table) | {"rows": rows}, ensure_ascii=False))
    path.write_text("".join(f"{line}\n" for line in lines))


def load(path: Path) -> list[Table]:
    records = map(json.loads, path.read_text().splitlines())
    return [Table(**each | {"conditions": Conditions(**each["conditions"])}) for each in records]

"""What all benchmarks share: a connection, timing, loading tables, and printing results."""

import importlib
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import psycopg
from psycopg.rows import dict_row
from results import Conditions, Table, format_cell, save

Row = tuple[Any, ...]

# A few runs of a short call show mostly noise, so it gets more until either limit is reached.
ENOUGH_MS = 50
ENOUGH_RUNS = 100


@dataclass
class Timing:
    """Medians in milliseconds, with what the last run returned and reported."""

    total_ms: float
    read_ms: float
    compute_ms: float
    rows: list[Row]
    last_run: dict[str, Any]


def peer(module: str) -> ModuleType | None:
    """A peer's module, or None if it is not installed."""
    try:
        return importlib.import_module(module)
    except ImportError:
        return None


def require_same(what: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        raise SystemExit(f"{what}: the answers differ: {ours!r:.200} and {theirs!r:.200}")


def memory_mb(pid: int) -> dict[str, float]:
    """The sizes in a process's /proc status."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {line.split(":")[0]: int(line.split()[1]) / 1024 for line in lines if line[-2:] == "kB"}


def ratio(theirs_ms: float | None, ours_ms: float | None) -> str | None:
    return None if theirs_ms is None or ours_ms is None else f"{format_cell(theirs_ms / ours_ms)}×"


def time_in_turns(choices: Mapping[str, Callable[[], Timing]]) -> dict[str, Timing]:
    """Each choice's best of three turns, since a slow spell would decide between close ones."""
    best = {name: time_it() for name, time_it in choices.items()}
    close_ms = 3 * min(timing.total_ms for timing in best.values())
    for name in 2 * [name for name, timing in best.items() if timing.total_ms < close_ms]:
        best[name] = min(best[name], choices[name](), key=lambda timing: timing.total_ms)
    return best


@dataclass
class Bench:
    connection: psycopg.Connection[Row]
    conditions: Conditions
    data: Path | None
    devices: list[str]
    results: Path
    tables: list[Table] = field(default_factory=list)

    @property
    def scale(self) -> float:
        return self.conditions.scale

    @property
    def runs(self) -> int:
        return self.conditions.runs

    def scaled(self, rows: int) -> int:
        return max(1, round(rows * self.scale))

    @staticmethod
    def random() -> np.random.Generator:
        return np.random.default_rng(2012)

    def sql(self, query: str, parameters: Sequence[object] | None = None) -> list[Row]:
        cursor = self.connection.execute(query.encode(), parameters, prepare=False)
        return cursor.fetchall() if cursor.description else []

    def last_run(self) -> dict[str, Any]:
        cursor = self.connection.cursor(row_factory=dict_row)
        return cursor.execute("SELECT * FROM pg_patterns_last_run()").fetchone() or {}

    @contextmanager
    def settings(self, **values: object) -> Iterator[None]:
        """Sets pg_patterns.NAME, or PostgreSQL's own NAME if it has one, for a while."""
        own = {name for (name,) in self.sql("SELECT name FROM pg_settings")}
        names = [name if name in own else f"pg_patterns.{name}" for name in values]
        before = [self.sql("SELECT current_setting(%s)", [name])[0][0] for name in names]
        try:
            for name, value in zip(names, values.values(), strict=True):
                self.sql("SELECT set_config(%s, %s, false)", [name, str(value)])
            yield
        finally:
            for name, value in zip(names, before, strict=True):
                self.sql("SELECT set_config(%s, %s, false)", [name, value])

    def empty_cache(self) -> None:
        """Unlike pg_patterns_release(), this leaves CUDA started."""
        self.sql(
            "SET LOCAL pg_patterns.cache_size = 0; SELECT FROM mine_itemsets('VALUES (1, 1)', 1)"
        )

    def has_pgvector(self) -> bool:
        """Creates the extension, if it is there."""
        if not self.sql("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
            return False
        self.sql("CREATE EXTENSION IF NOT EXISTS vector")
        return True

    def time_sql(
        self, query: str | Callable[[int], str], *, first: bool = False, runs: int | None = None
    ) -> Timing:
        """Times a statement from the client, after a warm-up. A function gives each run's own.

        With `first` nothing is cached before a run; otherwise the warm-up fills the cache.
        """
        warm_ups = 1 if first else 2
        totals: list[float] = []
        reports = []
        least = warm_ups + (runs or self.runs)
        while (run := len(totals)) < least or (
            run < ENOUGH_RUNS and sum(totals[warm_ups:]) < ENOUGH_MS
        ):
            text = query if isinstance(query, str) else query(run)
            if first:
                self.empty_cache()
            start = time.perf_counter()
            rows = self.sql(text)
            totals.append(1000 * (time.perf_counter() - start))
            reports.append(self.last_run())
        read_ms, compute_ms = (
            statistics.median(report.get(name, 0.0) for report in reports[warm_ups:])
            for name in ("read_ms", "compute_ms")
        )
        return Timing(statistics.median(totals[warm_ups:]), read_ms, compute_ms, rows, reports[-1])

    def time_with(self, query: str, *, first: bool = False, **settings: object) -> Timing:
        with self.settings(**settings):
            return self.time_sql(query, first=first)

    def time_peer(self, action: Callable[[], Any], runs: int | None = None) -> tuple[float, Any]:
        """The median milliseconds of a Python call, and its last result."""
        times = []
        for _ in range(runs or self.runs):
            start = time.perf_counter()
            result = action()
            times.append(1000 * (time.perf_counter() - start))
        return statistics.median(times), result

    def report(self, title: str, header: Sequence[str], rows: list[Sequence[object]]) -> None:
        """Prints a table, and saves it at once in case a later workload fails."""
        self.tables.append(Table(title, self.conditions, header, rows))
        print(f"\n### {title}\n\n{self.tables[-1].markdown()}", end="", flush=True)
        save(self.tables, self.results)

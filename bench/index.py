"""The index beside pgvector's exact scan and its HNSW, on tables that are being written."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import psycopg
import sentences
from harness import Bench, Row, ratio, require_same
from loading import load_table, load_unordered
from serving import (
    CLIENTS,
    PROBES,
    SECONDS,
    Report,
    Vectors,
    in_a_loop,
    load_docs,
    pgbench,
    settle,
)

# Ours is on `docs`, and HNSW on a table with the same rows.
HNSW = "hnsw_docs"
ITERATIVE = "-c hnsw.iterative_scan=strict_order"
CPU = "-c pg_patterns.device=cpu"
EXACT = "-c enable_indexscan=off"
SEARCHES = 40
WRITES_A_SECOND = 100
# A new row that is like the others, and is no probe's nearest.
SHIFTED = "(v[2:] || v[1])::vector"


def probe(number: object) -> str:
    return f"(SELECT v::vector FROM probes WHERE id = {number})"


@dataclass
class Way:
    name: str
    where: Callable[[int], str] = lambda _: "true"
    before: Callable[[str, int], str] | None = None
    options: str = ""
    connects: bool = False


def ways(rows: int, has_gpu: bool) -> list[Way]:
    def share(column: str, percent: int) -> Way:
        def where(run: int) -> str:
            first = run * 37 % (1000 - 10 * percent)
            return f"{column} BETWEEN {first} AND {first + 10 * percent - 1}"

        return Way(f"{percent}%, {'in' if column == 'tenant' else 'outside'} the index", where)

    def update(table: str, run: int) -> str:
        return f"UPDATE {table} SET embedding = {probe(run + 500)} WHERE id = {run * 7919 % rows}"

    def insert(table: str, run: int) -> str:
        return f"INSERT INTO {table} VALUES ({rows + run}, 0, 0, {probe(run + 400)})"

    return [
        Way("same connection"),
        Way("new connection", connects=True),
        Way("after an INSERT", before=insert),
        Way("after an UPDATE", before=update),
        *[share(column, percent) for column in ("tenant", "region") for percent in (50, 10, 1)],
        Way("row security, 0.1%", options="-c role=reader -c app.tenant=7"),
        *([Way("without the GPU", options=CPU)] if has_gpu else []),
    ]


@dataclass
class Comparison:
    bench: Bench
    ways: Report = field(default_factory=list)
    loads: Report = field(default_factory=list)
    writes: Report = field(default_factory=list)

    def query(self, table: str, number: object, where: str = "true") -> str:
        order = f"embedding <=> {probe(number)}"
        return f"SELECT id FROM {table} WHERE {where} ORDER BY {order} LIMIT 10"

    def search(
        self, table: str, way: Way, options: str = "", runs: int = SEARCHES
    ) -> tuple[float, list[set[Row]]]:
        """The median milliseconds, and each run's rows. Connecting is not timed."""
        times, found = [], []
        options = f"{way.options} {options}"
        connection = psycopg.connect(autocommit=True, options=options)
        for run in range(runs):
            if way.before:
                self.bench.sql(way.before(table, run))
            if way.connects:
                connection.close()
                connection = psycopg.connect(autocommit=True, options=options)
            query = self.query(table, run, way.where(run)).encode()
            start = time.perf_counter()
            found.append(set(connection.execute(query, prepare=False).fetchall()))
            times.append(1000 * (time.perf_counter() - start))
        connection.close()
        return statistics.median(times), found

    def beside_exact_scan(self, way: Way) -> tuple[float, float, list[set[Row]]]:
        ours_ms, found = self.search("docs", way)
        still = Way(way.name, way.where, None, way.options, way.connects)
        exact_ms, expected = self.search("docs", still, EXACT, self.bench.runs)
        require_same(way.name, self.search("docs", still, runs=self.bench.runs)[1], expected)
        return ours_ms, exact_ms, found

    def build(self, table: str, method: str) -> float:
        workers = min(self.bench.conditions.cores - 1, 14)
        self.bench.sql(f"ALTER TABLE {table} SET (parallel_workers = {workers})")
        with self.bench.settings(
            maintenance_work_mem="3GB", max_parallel_maintenance_workers=workers
        ):
            statement = f"CREATE INDEX ON {table} USING {method}"
            ms = self.bench.time_peer(lambda: self.bench.sql(statement), 1)[0]
        self.bench.sql(f"ALTER TABLE {table} SET (parallel_workers = 8)")
        return ms

    def load(self, rows: Vectors, probes: Vectors, load: Callable[..., None] = load_table) -> None:
        load_docs(self.bench, rows, probes, load)
        self.bench.sql("CREATE EXTENSION IF NOT EXISTS pg_patterns_vector")

    def warm_up(self) -> None:
        """A copy that is searched often gets its short rows on the CPU, and moves to the GPU."""
        self.search("docs", Way("plain"), CPU, 5 * SEARCHES)
        settle(self.bench, self.query("docs", 0))

    def compare(self, label: str, rows: Vectors, probes: Vectors) -> None:
        bench = self.bench
        self.load(rows, probes)
        bench.sql(
            f"""DROP TABLE IF EXISTS {HNSW};
                CREATE TABLE {HNSW} WITH (parallel_workers = 8) AS TABLE docs;
                DROP ROLE IF EXISTS reader; CREATE ROLE reader; GRANT SELECT ON probes TO reader"""
        )
        for table in ("docs", HNSW):
            bench.sql(
                f"""CREATE INDEX ON {table} (id); GRANT SELECT ON {table} TO reader;
                    ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
                    CREATE POLICY own ON {table}
                    USING (tenant = current_setting('app.tenant')::int)"""
            )
        bench.sql(f"VACUUM ANALYZE {HNSW}")
        ours_ms = self.build("docs", "patterns (embedding, tenant)")
        hnsw_ms = self.build(HNSW, "hnsw (embedding vector_cosine_ops)")
        self.writes.append([label, "building", ours_ms, hnsw_ms, ratio(hnsw_ms, ours_ms)])
        first_ms = bench.time_peer(lambda: bench.sql(self.query("docs", 0)), 1)[0]
        self.writes.append([label, "the first search, which loads", first_ms, "–", "–"])
        self.warm_up()

        for way in ways(len(rows), "gpu" in bench.devices):
            ours_ms, exact_ms, expected = self.beside_exact_scan(way)
            hnsw_ms, found = self.search(HNSW, way, ITERATIVE)
            self.ways.append([label, way.name, ours_ms, exact_ms, hnsw_ms, recall(found, expected)])
        self.compare_inserts(label)
        self.compare_under_load(label)

    def compare_inserts(self, label: str) -> None:
        """One statement of 200 rows, less the same without the index."""
        self.bench.sql(f"CREATE TEMPORARY TABLE plain (LIKE {HNSW}); CREATE INDEX ON plain (id)")

        def time_row(table: str) -> float:
            rows = f"SELECT -1 - id, id, id, {SHIFTED} FROM probes WHERE id >= {PROBES - 200}"
            return (
                self.bench.time_peer(lambda: self.bench.sql(f"INSERT INTO {table} {rows}"), 1)[0]
                / 200
            )

        plain_ms = time_row("plain")
        ours_ms, hnsw_ms = time_row("docs") - plain_ms, time_row(HNSW) - plain_ms
        self.writes.append([label, "inserting a row", ours_ms, hnsw_ms, ratio(hnsw_ms, ours_ms)])
        self.bench.sql("DROP TABLE plain")

    def compare_under_load(self, label: str) -> None:
        plain = Way("plain")
        expected = self.search("docs", plain, runs=5 * SEARCHES)[1]
        methods = {"patterns": ("docs", "")}
        if "gpu" in self.bench.devices:
            methods["patterns without the GPU"] = ("docs", CPU)
        methods |= {
            f"HNSW, ef_search {ef}": (HNSW, f"{ITERATIVE} -c hnsw.ef_search={ef}")
            for ef in (10, 40, 100, 400)
        }
        recalls = {
            name: recall(self.search(table, plain, options, 5 * SEARCHES)[1], expected)
            for name, (table, options) in methods.items()
        }
        row = f"""SELECT -1, 0, 0, {SHIFTED} FROM probes
                  WHERE id = (SELECT (random() * {PROBES - 1})::int)"""
        for name, (table, options) in methods.items():
            with in_a_loop(f"INSERT INTO {table} {row}", 1 / WRITES_A_SECOND):
                load = pgbench(self.bench, self.query(table, "{}"), CLIENTS, options)
            self.loads.append([label, name, recalls[name], round(len(load.latencies_ms) / SECONDS)])


def recall(found: list[set[Row]], expected: list[set[Row]]) -> str:
    hits = sum(len(ours & theirs) for ours, theirs in zip(found, expected, strict=True))
    return f"{hits / sum(map(len, expected)):.3f}"


def has_pgvector(bench: Bench) -> bool:
    if not bench.has_pgvector():
        print("\nThe index's benchmarks need pgvector, which is missing.")
    return bench.has_pgvector()


def index(bench: Bench) -> None:
    if not has_pgvector(bench) or (rows := sentences.embeddings(bench.scaled(10**6))) is None:
        return
    comparison = Comparison(bench)
    comparison.compare(f"{len(rows):,} × {rows.shape[1]}", rows, sentences.queries(PROBES))
    header = ["rows", "way", "patterns", "exact scan", "HNSW", "its recall"]
    bench.report("index, one search", header, comparison.ways)
    header = ["rows", "index", "recall", "a second"]
    bench.report(f"index, {CLIENTS} clients and a writer", header, comparison.loads)
    bench.report("index, writing", ["rows", "step", "patterns", "HNSW", "ratio"], comparison.writes)


def index_wide(bench: Bench) -> None:
    """A row has the embeddings of two passages, side by side."""
    if not has_pgvector(bench) or (halves := sentences.embeddings(bench.scaled(10**6))) is None:
        return
    rows, probes = (
        np.hstack([side, np.roll(side, 1, 0)]) for side in (halves, sentences.queries(PROBES))
    )
    comparison = Comparison(bench)
    comparison.load(rows, probes, load_unordered)
    build_ms = comparison.build("docs", "patterns (embedding, tenant)")
    first_ms = bench.time_peer(lambda: bench.sql(comparison.query("docs", 0)), 1)[0]
    comparison.warm_up()
    ours_ms, exact_ms, _ = comparison.beside_exact_scan(Way("plain"))
    cpu_ms = comparison.search("docs", Way("plain"), CPU)[0]
    header = ["rows", "building", "first search", "a search", "without the GPU", "exact scan"]
    row = [f"{len(rows):,} × {rows.shape[1]}", build_ms, first_ms, ours_ms, cpu_ms, exact_ms]
    bench.report("index, wide rows", header, [row])


WORKLOADS = {"index": index, "index_wide": index_wide}

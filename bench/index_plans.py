"""What the index does to queries that are hard for it, to writers, and to a first search."""

import os
import subprocess
import tempfile

from harness import Bench, ratio, require_same
from index import has_pgvector
from serving import Report, clustered, load_docs, settle

WRITERS = 16
SECONDS = 3
PREWARM = "SELECT pg_patterns_prewarm('docs_index', 'cosine')"
NEAREST = "SELECT id FROM docs WHERE {} ORDER BY embedding <=> $q LIMIT 10"
# `region` is not in the index, and the rows of its first 1% lie far from all others.
SHAPES = {
    "the nearest 10": NEAREST.format("true"),
    "a radius that few rows pass": NEAREST.format("1 - (embedding <=> $q) > 0.9"),
    "that radius alone": "SELECT id FROM docs WHERE embedding <=> $q < 0.1",
    "by similarity": "SELECT id FROM docs ORDER BY 1 - (embedding <=> $q) DESC LIMIT 10",
    "a further sort key": "SELECT id FROM docs ORDER BY embedding <=> $q, id LIMIT 10",
    "a next page": NEAREST.format("embedding <=> $q > 0.2"),
    "a broad filter": NEAREST.format("region % 2 < 1"),
    "a filter that no row passes": NEAREST.format("region % 2 > 1"),
    "1% of the rows, all far": NEAREST.format("region < 10"),
    "0.1% by a B-tree, all far": NEAREST.format("tenant = 7"),
    "a radius that most rows pass": "SELECT count(*) FROM docs WHERE embedding <=> $q < 1.1",
    "that radius, with a LIMIT": "SELECT 1 FROM docs WHERE embedding <=> $q < 1.1 LIMIT 10",
    "patternMatch on the far 1%": """SELECT id FROM patternMatch(
        'SELECT id, embedding FROM docs WHERE region < 10', $q::real[], 10, 'cosine')""",
}


def time_shapes(bench: Bench, pattern: str) -> dict[str, tuple[float, object]]:
    with bench.settings(cache_size=0):
        timings = {name: bench.time_sql(q.replace("$q", pattern)) for name, q in SHAPES.items()}
    return {name: (timing.total_ms, sorted(timing.rows)) for name, timing in timings.items()}


def index_shapes(bench: Bench) -> None:
    """Each query before the index exists, and after."""
    if not has_pgvector(bench):
        return
    bench.sql("CREATE EXTENSION IF NOT EXISTS pg_patterns_vector")
    shapes: Report = []
    loading: Report = []
    for count, width in [(bench.scaled(1_000_000), 384), (bench.scaled(100_000), 1536)]:
        rows, probes = clustered(bench, count, width)
        load_docs(bench, rows, probes)
        bench.sql("""
            UPDATE docs SET embedding = (SELECT v::vector - v::vector - v::vector FROM probes
                                         WHERE id = 0) + embedding WHERE region < 10;
            ALTER TABLE docs RESET (parallel_workers); CREATE INDEX ON docs (tenant)""")
        bench.sql("VACUUM ANALYZE docs")
        pattern = f"'{probes[0].tolist()}'::vector"
        without = time_shapes(bench, pattern)
        bench.sql("CREATE INDEX docs_index ON docs USING patterns (embedding)")
        label = f"{count:,} × {width}"
        loading.append([label, bench.time_peer(lambda: bench.sql(PREWARM), 1)[0]])
        settle(bench, SHAPES["the nearest 10"].replace("$q", pattern))
        for name, (ms, found) in time_shapes(bench, pattern).items():
            require_same(name, found, without[name][1])
            shapes.append([label, name, ms, without[name][0], ratio(ms, without[name][0])])
    bench.report(
        "index, hard queries", ["rows", "query", "with the index", "without", "ratio"], shapes
    )
    bench.report("index, loading the copy", ["rows", "pg_patterns_prewarm"], loading)


def rows_a_second(clients: int) -> float:
    with tempfile.NamedTemporaryFile("w") as script:
        script.write("INSERT INTO written SELECT * FROM batch")
        script.flush()
        threads = min(clients, len(os.sched_getaffinity(0)))
        command = ["pgbench", "-nf", script.name, f"-c{clients}", f"-j{threads}", f"-T{SECONDS}"]
        printed = subprocess.check_output(command, text=True)
    return 100 * float(printed.split("tps = ")[1].split()[0])


def index_writers(bench: Bench) -> None:
    """Each statement inserts 100 rows, and commits."""
    report: Report = []
    for width in (128, 384):
        bench.sql(f"""
            DROP TABLE IF EXISTS batch; CREATE TABLE batch AS
            SELECT g AS id, ARRAY(SELECT random() + g FROM generate_series(1, {width}))::real[] AS v
            FROM generate_series(1, 100) g""")
        for clients in (1, WRITERS):
            rates = []
            for index in ("", "CREATE INDEX ON written USING patterns (v)"):
                bench.sql(f"CREATE TABLE written (LIKE batch); {index}")
                rates.append(rows_a_second(clients))
                bench.sql("DROP TABLE written; CHECKPOINT")
            report.append(
                [width, clients, round(rates[0]), round(rates[1]), ratio(rates[1], rates[0])]
            )
    header = ["numbers", "clients", "rows a second, no index", "with the index", "ratio"]
    bench.report("index, writers", header, report)


WORKLOADS = {"index_shapes": index_shapes, "index_writers": index_writers}

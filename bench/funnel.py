"""A funnel of five steps through generated clicks, beside ClickHouse's windowFunnel."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import numpy as np
from harness import Bench, peer, ratio, require_same
from loading import load_table

CLICKS = 10_000_000
CLICKS_PER_USER = 10
STEPS = ["home", "search", "product", "cart", "pay"]
PAGES = [*STEPS, "remove", "help", "account"]
SPAN_SECONDS = 3600


def load_clicks(bench: Bench) -> None:
    """(uuid, timestamptz, text) in order of time. A user's clicks all have different times."""
    random = bench.random()
    count = bench.scaled(CLICKS)
    user = np.sort(random.integers(0, max(1, count // CLICKS_PER_USER), count, np.int32))
    place = np.arange(count) - np.searchsorted(user, user)
    clock = np.cumsum(1 + random.exponential(400, count).astype(np.int64))
    second = clock - clock[np.arange(count) - place] + user * np.int64(7919) % 2_500_000
    # Half of the clicks follow the funnel's order.
    page = np.where(random.random(count) < 0.5, place // 2 % 5, random.integers(0, 8, count))
    order = np.argsort(second, kind="stable")
    load_table(bench, "raw", visitor=user[order], second=second[order], page=page[order])
    bench.sql(f"""
        DROP TABLE IF EXISTS funnel_clicks;
        CREATE TABLE funnel_clicks AS
        SELECT md5(visitor::text)::uuid AS visitor, to_timestamp(1735689600 + second) AS at,
               (ARRAY{PAGES})[page + 1] AS page FROM raw;
        DROP TABLE raw""")
    bench.sql("VACUUM ANALYZE funnel_clicks")


def time_clickhouse(bench: Bench, sessions: ModuleType) -> tuple[float, list[tuple[int, ...]]]:
    """The rows lie in a Memory table, with the pages dictionary-encoded."""
    with tempfile.TemporaryDirectory() as folder, sessions.Session(folder) as session:
        path = Path(folder) / "clicks.tsv"
        export = (
            "COPY (SELECT visitor, extract(epoch FROM at)::int, page FROM funnel_clicks) TO STDOUT"
        )
        with path.open("wb") as file, bench.connection.cursor().copy(export) as copy:
            file.writelines(copy)
        session.query(
            "CREATE TABLE clicks (visitor UUID, at UInt32, page LowCardinality(String)) "
            "ENGINE = Memory"
        )
        session.query(f"INSERT INTO clicks FROM INFILE '{path}' FORMAT TSV")
        conditions = ", ".join(f"page = '{step}'" for step in STEPS)
        query = f"""
            SELECT reached, count() FROM (
              SELECT windowFunnel({SPAN_SECONDS})(at, {conditions}) AS reached
              FROM clicks GROUP BY visitor)
            WHERE reached > 0 GROUP BY reached ORDER BY reached"""
        session.query(query)
        milliseconds, lines = bench.time_peer(lambda: str(session.query(query, "CSV")).split())
    return milliseconds, [tuple(map(int, line.split(","))) for line in lines]


def funnel(bench: Bench) -> None:
    load_clicks(bench)

    def query(seconds: int = SPAN_SECONDS, without: str = "NULL") -> str:
        call = f"funnel('funnel_clicks', ARRAY{STEPS}, '{seconds} s', without => {without})"
        return f"SELECT reached, count(*) FROM {call} GROUP BY reached ORDER BY reached"

    with bench.settings(device="cpu"):
        timings = {
            "first call": bench.time_sql(query(), first=True, runs=1),
            "repeated": bench.time_sql(query()),
            "another span each time": bench.time_sql(lambda run: query(SPAN_SECONDS + 1 + run)),
            "with exclusions": bench.time_sql(query(without="'{help,help,help,remove}'")),
        }
    theirs_ms = None
    if sessions := peer("chdb.session"):
        theirs_ms, theirs = time_clickhouse(bench, sessions)
        require_same("funnel", timings["repeated"].rows, theirs)
    table: list[Sequence[object]] = []
    for name, timing in timings.items():
        has_peer = name != "with exclusions"
        beside = [theirs_ms, ratio(theirs_ms, timing.compute_ms)] if has_peer else ["–", "–"]
        table.append([name, timing.total_ms, timing.compute_ms, *beside])
    header = ["call", "whole call", "compute", "ClickHouse", "ratio to compute"]
    bench.report("funnel: five steps, beside ClickHouse", header, table)


WORKLOADS = {"funnel": funnel}

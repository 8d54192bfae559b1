"""Indexed tables, and queries that are run with their index and without."""

import math
import struct
from contextlib import contextmanager

METRICS = [
    *("l2", "l1", "chebyshev", "cosine", "correlation", "inner_product"),
    *("kl", "jensen_shannon", "kl_skip_zeros"),
]
WIDTH = 6
PATTERN = [0.5, 0.1, 0.9, 0.3, 0.7, 0.2]


def numbers(width=WIDTH, row="g"):
    """SQL for random numbers, which are drawn anew for each value of `row`."""
    return f"ARRAY(SELECT random() FROM generate_series(1, {width}) WHERE {row} IS NOT NULL)"


def create_docs(db, rows=3000, width=WIDTH, kind="", of_type="real[]", indexed="v, tenant"):
    db.run(
        f"""SELECT setseed(0.16);
            CREATE {kind} TABLE docs (id int, tenant int, note int, v {of_type});
            INSERT INTO docs SELECT g, g % 10, g % 7, {numbers(width)}::real[]
            FROM generate_series(1, {rows}) g;
            CREATE INDEX docs_index ON docs USING patterns ({indexed}); ANALYZE docs"""
    )


def insertion(ids, width=WIDTH, table="docs"):
    return f"""INSERT INTO {table} SELECT g, g % 10, g % 7, {numbers(width)}
               FROM generate_series({ids[0]}, {ids[-1]}) g"""


def literal(pattern):
    return "'{" + ",".join(map(str, pattern)) + "}'"


def distance(pattern=PATTERN, column="v"):
    """The l2 distance as patternMatch has an index order by it. It needs no pgvector."""
    packed = struct.pack(f"{2 + len(pattern)}d", 0, 0, *pattern)
    return f"{column} <~~> '\\x{packed.hex()}'::bytea"


@contextmanager
def planner(db, **switches):
    db.run("".join(f"SET enable_{name} = {value};" for name, value in switches.items()))
    try:
        yield
    finally:
        if db.connection.info.transaction_status.name in ("IDLE", "INTRANS"):
            db.run("".join(f"RESET enable_{name};" for name in switches))


@contextmanager
def by_index(db):
    """The planner takes the index, and its scans never give up."""
    db.run("SET seq_page_cost = 1e6; SET jit = off")
    try:
        with planner(db, seqscan="off", sort="off"):
            yield
    finally:
        if db.connection.info.transaction_status.name in ("IDLE", "INTRANS"):
            db.run("RESET seq_page_cost")


def by_reading(db):
    return planner(db, indexscan="off")


def plan_of(db, query):
    return "\n".join(line for (line,) in db.rows(f"EXPLAIN (COSTS off) {query}"))


def nodes_of(db, query):
    """The nodes of the plan, with what they did in a run."""

    def below(node):
        return [node, *(each for child in node.get("Plans", []) for each in below(child))]

    return below(db.value(f"EXPLAIN (ANALYZE, FORMAT json) {query}")[0]["Plan"])


def ways_of(db, query):
    """Where each of our nodes took its rows from."""
    return [node["Rows From"] for node in nodes_of(db, query) if "Rows From" in node]


def ranked(rows):
    """(distance, id) rows, without what a tie may change."""
    distances = ["NaN" if d is not None and math.isnan(d) else d for d, _ in rows]
    ids = [(d, row[1]) for d, row in zip(distances, rows, strict=True) if d != distances[-1]]
    return distances, sorted(ids, key=repr)


def check_order(db, order=None, where="true", limit=10, source="docs"):
    """Returns the rows, which must be the same with the index and without."""
    query = f"SELECT {order or distance()}, id FROM {source} WHERE {where} ORDER BY 1 LIMIT {limit}"
    with by_index(db):
        assert "Order By" in plan_of(db, query)
        found = db.rows(query)
    with by_reading(db):
        assert "Order By" not in plan_of(db, query)
        expected = db.rows(query)
    assert ranked(found) == ranked(expected), query[-300:]
    if limit == "ALL":
        assert sorted(id for _, id in found) == sorted(id for _, id in expected)
    return found


def check_call(db, call, uses_index=True):
    """The same for one of our functions, whose order is defined."""
    found = db.rows(f"SELECT * FROM {call}")
    if uses_index is not None:
        assert (db.last_run("kernel") == "index") == uses_index or (
            uses_index and db.last_run("kernel").startswith("index, ") and "knn_" in call
        ), db.last_run("kernel")
    with by_reading(db):
        size = db.value("SHOW pg_patterns.cache_size")
        db.set(cache_size=0)
        assert db.rows(f"SELECT * FROM {call}") == found, call
        assert "index" not in (db.last_run("kernel") or "")
        db.set(cache_size=size)
    return found


def copies(db, columns="rows"):
    return db.rows(
        f"""SELECT {columns} FROM pg_patterns_resident()
            WHERE source ^@ 'index ' AND database = current_database()"""
    )

"""Our plan node gives the rows of a sequential scan, whichever way it goes."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from connections import wait_until
from indexes import by_index, by_reading, distance, nodes_of, plan_of, planner, ways_of

SWITCHED = "index, then other path"
# Small whole numbers, so that many distances tie. The rows of note 6 lie far from all patterns.
ROWS = """
    SELECT g AS id, g % 10 AS tenant, g % 7 AS note,
           CASE WHEN g % 499 = 0 THEN NULL WHEN g % 503 = 0 THEN '{0,0,0}'
                ELSE ARRAY[1 + abs(hashint4(g)) % 23, abs(hashint4(-g)) % 19,
                           g % 17 - CASE g % 7 WHEN 6 THEN 90 ELSE 0 END] END::real[] AS v
    FROM generate_series(1, 20000) g"""
FILTERS = [
    "true",
    "tenant = 3",
    "note = 2",
    "note = 6",
    "note > 9",
    "tenant IN (1, 2) AND note IN (3, 6)",
    "id BETWEEN 100 AND 9000 AND note > 4",
    "(note = 6 OR id IN (SELECT g * 41 FROM generate_series(1, 9) g))",
    "v IS NOT NULL AND tenant = (SELECT 4)",
    "current_date > '2000-01-01' AND note = 6",
]
ORDERS = ["{d}", "{d} NULLS FIRST", "1 - ({d}) DESC", "({d}) * -2 DESC NULLS LAST", "-({d}) DESC"]
WORKERS = "SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0"
# On few cores the leader has read a small table before its workers have started.
ONLY_WORKERS = f"{WORKERS}; SET parallel_leader_participation = off"


class Table:
    """`docs` and the partitioned `parts`, under pgvector's operators or under our own."""

    def __init__(self, db, has_pgvector):
        self.db, self.has_pgvector = db, has_pgvector
        of_type = "vector(3)" if has_pgvector else "real[]"
        db.run(f"""
            CREATE TABLE docs (id int PRIMARY KEY, tenant int, note int, v {of_type}, mark int)
              WITH (fillfactor = 80);
            CREATE TABLE parts (LIKE docs) PARTITION BY HASH (id);
            CREATE TABLE part0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
            CREATE TABLE part1 (v {of_type}, mark int, note int, tenant int, id int NOT NULL);
            ALTER TABLE parts ATTACH PARTITION part1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
            INSERT INTO docs {ROWS}; INSERT INTO parts TABLE docs;
            CREATE INDEX ON docs USING patterns (v, tenant);
            CREATE INDEX ON parts USING patterns (v, tenant);
            UPDATE docs SET mark = 1 WHERE id % 9 = 0; ANALYZE docs, parts""")

    def distance(self, pattern=(7, 7, 7), operator="<->"):
        if self.has_pgvector:
            return f"v {operator} '{list(pattern)}'"
        return distance(pattern)

    def same(self, query, order_decides=True):
        """Returns the ways that the node went."""
        query = f"SELECT r::text FROM ({query}) r"
        found, ways = self.db.rows(query), ways_of(self.db, query)
        with by_reading(self.db):
            expected = self.db.rows(query)
        assert (found == expected) if order_decides else sorted(found) == sorted(expected), query
        return ways


@pytest.fixture(params=["real[]", "vector"])
def table(request, db):
    if request.param == "vector":
        request.getfixturevalue("pgvector")
    return Table(db, request.param == "vector")


def random_query(table, choose):
    """Returns the query, and whether its order is defined."""
    pattern = [choose.choice([0, 3, 7, 12]) for _ in range(3)]
    d = table.distance(pattern, choose.choice(["<->", "<=>", "<#>", "<+>"]))
    values = table.db.rows(f"SELECT {d} FROM docs WHERE id % 20 = 1 ORDER BY 1 LIMIT 30")
    near, far = (f"'{value}'::float8" for (value,) in sorted(choose.sample(values, 2), key=str))
    radius = choose.choice(
        [
            "true",
            f"{d} < {near}",
            f"{near} >= {d}",
            f"1 - ({d}) > 1 - {near}",
            f"({d}) * -1 >= (SELECT -{far})",
            f"{d} BETWEEN {near} AND {far}",
            f"{d} > {near}",
            f"({d}) / 3 + 1 = {near} / 3 + 1",
            f"{d} <= 'NaN' AND -({d}) > 1e9::real",
            f"{d} < (SELECT NULL::float8)",
        ]
    )
    source = choose.choice(["docs", "docs", "parts"])
    query = f"SELECT id, {d} FROM {source} WHERE {radius} AND {choose.choice(FILTERS)}"
    if radius != "true" and choose.random() < 0.3:
        return query, False
    limit = choose.choice(["1", "10", "10 OFFSET 45", "700", "ALL"])
    return f"{query} ORDER BY {choose.choice(ORDERS).format(d=d)}, id DESC LIMIT {limit}", True


@pytest.mark.parametrize(
    "setting", ["", WORKERS, ONLY_WORKERS, "SET seq_page_cost = 1e6", "SET work_mem = 64"]
)
def test_seeded_shapes(table, setting, rounds):
    choose = random.Random(setting)
    table.db.run(setting if WORKERS in setting else f"SET enable_seqscan = off; {setting}")
    ways = []
    for _ in range(50 * rounds):
        ways += table.same(*random_query(table, choose))
    assert ways.count("index") >= 8
    assert SWITCHED in ways or "seq_page_cost" in setting


def test_the_planner_takes_it_for_what_applications_send(table):
    d = table.distance()
    table.db.run("CREATE INDEX ON docs (note)")
    for query in [
        f"WHERE {d} < 1.5",
        f"WHERE {d} <= 1.5 LIMIT 10",
        f"WHERE 1 - ({d}) > 0.5 ORDER BY {d} LIMIT 1000",
        f"WHERE ({d}) * -1 > -1.5 ORDER BY {d}",
        f"ORDER BY 1 - ({d}) DESC LIMIT 50",
        f"ORDER BY {d}, id LIMIT 10",
        f"WHERE {d} > 1.5 ORDER BY {d} LIMIT 10",
        f"WHERE note < 5 ORDER BY {d} LIMIT 10",
    ]:
        nodes = nodes_of(table.db, f"SELECT id FROM docs {query}")
        (own,) = (node for node in nodes if "Rows From" in node)
        assert own["Rows From"] == "index" and own["Rows Measured"] < 400, query
    assert ways_of(table.db, f"SELECT id FROM docs WHERE id < 9 ORDER BY {d} LIMIT 5") == []
    if table.has_pgvector:
        assert ways_of(table.db, f"SELECT id FROM docs WHERE {d} < 50 LIMIT 10") == []
    wide = f"SELECT id FROM docs WHERE {d} < (SELECT 50) LIMIT 10"
    assert [node.get("Rows Measured") for node in nodes_of(table.db, wide)].count(0) == 1


def test_it_gives_up_early_on_rows_that_a_filter_drops(table):
    query = f"SELECT id FROM docs WHERE note = 6 ORDER BY {table.distance()}, id LIMIT 5"
    assert table.same(query) == [SWITCHED]
    assert max(node.get("Rows Measured", 0) for node in nodes_of(table.db, query)) < 2000


def test_tied_rows_come_in_the_order_of_the_table_on_either_way(table):
    d = table.distance()
    table.db.run("UPDATE docs SET v = (SELECT v FROM docs WHERE id = 5) WHERE id < 900")
    table.db.run("UPDATE docs SET mark = 2 WHERE id % 11 = 0")
    query = f"SELECT id FROM docs ORDER BY {d}"
    with by_reading(table.db):
        expected = table.db.rows(f"{query}, ctid")
    with by_index(table.db):
        assert table.db.rows(query) == expected
    with planner(table.db, seqscan="off"):
        assert ways_of(table.db, query) == [SWITCHED]
        assert table.db.rows(query) == expected


def test_workers_give_all_the_rows_that_tie_beyond_the_limit(table):
    table.db.run("UPDATE docs SET v = (SELECT v FROM docs WHERE id = 6) WHERE note = 6")
    table.db.run(ONLY_WORKERS)
    query = f"SELECT id FROM docs WHERE note = 6 ORDER BY {table.distance()}, id DESC LIMIT 5"
    assert "Gather Merge" in plan_of(table.db, query)
    assert table.same(query) == [SWITCHED]


def test_workers_follow_a_limit_that_grows_between_scans(table):
    table.db.run(f"{ONLY_WORKERS}; SET enable_sort = off")
    nearest = f"SELECT id FROM docs WHERE note = 6 ORDER BY {table.distance()}, id LIMIT n"
    query = f"SELECT n, ARRAY({nearest}) FROM (VALUES (1), (1), (900), (3), (2000), (NULL)) v(n)"
    assert "Gather Merge" in plan_of(table.db, query) and ways_of(table.db, query) == [SWITCHED]
    found = table.db.rows(query)
    # PostgreSQL's own parallel plan loses rows here.
    table.db.run("SET max_parallel_workers_per_gather = 0")
    with by_reading(table.db):
        assert found == table.db.rows(query)


@pytest.mark.parametrize("setting", ["", WORKERS])
def test_rescans_and_generic_plans(table, setting):
    db = table.db
    db.run(f"SET plan_cache_mode = force_generic_plan; {setting}")
    d = "v <-> q.own" if table.has_pgvector else table.distance()
    nearest = f"""SELECT id FROM docs WHERE note = q.note * 3 % 7 AND {d} < q.id + 70
                  ORDER BY {d}, id LIMIT q.note + 1"""
    asked = "(SELECT id, note, v AS own FROM docs WHERE id < 15 ORDER BY id) q"
    with planner(db, seqscan="off"):
        assert table.same(f"SELECT q.id, ARRAY({nearest}) FROM {asked}") == [SWITCHED]
    query = f"""SELECT id FROM docs WHERE note >= $1 AND $2 - ({table.distance()}) > $3
                ORDER BY $2 - ({table.distance()}) DESC, id LIMIT $4"""
    db.run(f"PREPARE kept (int, float8, float8, int) AS {query}")
    for values in (
        "1, 1, -3, 5",
        "6, 0, -200, 80",
        "2, 'NaN', 0, 3",
        "2, 1, NULL, 3",
        "6, 1, -99, NULL",
    ):
        literal = query
        for number, value in enumerate(values.split(", "), 1):
            literal = literal.replace(f"${number}", value)
        with by_reading(db):
            expected = db.rows(literal)
        assert db.rows(f"EXECUTE kept ({values})") == expected, values
    assert ways_of(db, "EXECUTE kept (1, 1, -3, 5)") == ["index"]


def test_a_cursor_across_the_switch(table):
    db, d = table.db, table.distance()
    query = f"SELECT id FROM docs WHERE note = 6 OR id % 900 = 1 ORDER BY {d}, id"
    with by_reading(db):
        expected = db.rows(query)
    db.run(f"BEGIN; SET LOCAL enable_seqscan = off; DECLARE c SCROLL CURSOR FOR {query}")
    assert db.rows("FETCH 3 FROM c") + db.rows("FETCH ALL FROM c") == expected
    assert db.rows("FETCH BACKWARD 2 FROM c") == expected[:-3:-1]
    within = f"SELECT id FROM docs WHERE {d} < 1.5"
    assert ways_of(db, within) == ["index"]
    db.run(f"DECLARE d CURSOR FOR {within}")
    first = db.value("FETCH d")
    assert db.rows("DELETE FROM docs WHERE CURRENT OF d RETURNING id") == [(first,)]


@pytest.mark.parametrize("note", [2, 6])
def test_for_update_tests_a_changed_row_again(database, table, note):
    db, writer, observer = table.db, database.connect(), database.connect()
    d = table.distance()
    query = f"SELECT id, {d}, mark FROM docs WHERE note = {note} ORDER BY 2, 1 LIMIT 4"
    first, second, *rest = db.rows(query.replace("LIMIT 4", "LIMIT 5"))
    assert ways_of(db, f"{query} FOR UPDATE") == [SWITCHED if note == 6 else "index"]
    writer.run(f"""BEGIN; UPDATE docs SET note = 0 WHERE id = {first[0]};
        UPDATE docs SET mark = 7, v = (SELECT v FROM docs WHERE id = 1) WHERE id = {second[0]}""")
    with ThreadPoolExecutor(1) as pool:
        locked = pool.submit(db.rows, f"{query} FOR UPDATE")
        blockers = "SELECT pg_blocking_pids(%s)"
        wait_until(lambda: observer.value(blockers, db.pid), "the query waits")
        writer.run("COMMIT")
        moved = (second[0], observer.value(f"SELECT {d} FROM docs WHERE id = 1"), 7)
        assert locked.result() == [moved, *rest]


def test_changes_through_a_radius(table):
    db, d = table.db, table.distance()
    for source in ("docs", "parts"):
        change = f"UPDATE {source} SET id = -id WHERE {d} < 1.5 RETURNING -id"
        with by_reading(db):
            expected = db.rows(f"SELECT id FROM {source} WHERE {d} < 1.5")
        assert "patterns" in plan_of(db, change)
        assert sorted(db.rows(change)) == sorted(expected) != []


@pytest.mark.parametrize("note", [2, 6])
def test_no_condition_runs_before_a_policy(table, note):
    db, d = table.db, table.distance()
    db.run("""
        CREATE FUNCTION peek(tenant int) RETURNS bool STABLE COST 0.001 LANGUAGE plpgsql
          AS 'BEGIN ASSERT tenant = 3; RETURN true; END';
        ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON docs USING (id % 10 IN (SELECT 3));
        GRANT SELECT ON docs TO pg_monitor; SET ROLE pg_monitor; SET enable_seqscan = off""")
    query = f"SELECT id FROM docs WHERE peek(tenant) AND note = {note} AND {d} < 90"
    assert table.same(f"{query} ORDER BY {d}, id LIMIT 3") == [SWITCHED if note == 6 else "index"]


def test_a_volatile_condition_keeps_the_order(table):
    d = table.distance()
    query = f"SELECT {d}, id FROM docs WHERE random() < 0.01 AND v IS NOT NULL ORDER BY 1 LIMIT 100"
    with planner(table.db, seqscan="off"):
        assert ways_of(table.db, query) == [SWITCHED]
        rows = table.db.rows(query)
    assert [row[0] for row in rows] == sorted(row[0] for row in rows) and len(set(rows)) == 100


def test_long_vectors_under_a_broad_filter(pgvector):
    pgvector.run("""
        CREATE TABLE long AS
          SELECT g AS id, ARRAY(SELECT sin(i * (g % 97)) + cos(i * g) / 3
                                FROM generate_series(1, 2500) i)::vector AS v
          FROM generate_series(1, 1500) g;
        CREATE INDEX ON long USING patterns (v); ANALYZE long""")
    query = (
        "SELECT id FROM long WHERE id % 5 < 2 ORDER BY v <=> (SELECT v FROM long LIMIT 1) LIMIT 9"
    )
    assert ways_of(pgvector, query) == ["index"]

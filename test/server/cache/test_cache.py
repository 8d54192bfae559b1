"""The cache serves where it may, and never changes an answer."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from connections import Session, wait_until
from indexes import create_docs, distance, insertion
from servers import Server, Standby

POINTS = """
    CREATE TABLE points (id int, x real) WITH (autovacuum_enabled = off);
    INSERT INTO points SELECT g, g FROM generate_series(1, 1000) g"""


def look(db, expression="points"):
    """Checks a call against plain SQL in the same snapshot. Returns whether it was cached."""
    plain = expression if " " in expression else f"TABLE {expression}"
    ours, theirs = db.rows(
        f"""SELECT (SELECT array_agg((id, distance) ORDER BY id, distance)::text
                    FROM patternMatch($q${expression}$q$, '{{0}}')),
                   (SELECT array_agg((id, abs(x)::float8) ORDER BY id, abs(x))::text
                    FROM ({plain}) t(id, x))"""
    )[0]
    assert ours == theirs
    return db.last_run("cached")


def warm(db, expression="points"):
    look(db, expression)
    assert look(db, expression)


@pytest.fixture(params=["fresh", "vacuumed"])
def points(db, request):
    db.run(POINTS)
    if request.param == "vacuumed":
        db.run("VACUUM points")
    warm(db)
    return db


def test_a_write_elsewhere_keeps_the_entry(points):
    points.run("CREATE TABLE results AS SELECT 1")
    assert look(points)


@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO points VALUES (0, 0)",
        "UPDATE points SET x = -1 WHERE id = 700",
        "DELETE FROM points WHERE id = 1",
        "TRUNCATE points",
        "ALTER TABLE points ALTER x TYPE real USING x + 1",
        "ALTER TABLE points DROP x, ADD x real DEFAULT 5",
        "DROP TABLE points; CREATE TABLE points AS SELECT 1 AS id, 2::real AS x",
    ],
)
def test_a_change_shows_and_goes_again(points, change):
    for step in ["BEGIN; SAVEPOINT s", change, "ROLLBACK TO s", change, "ROLLBACK", change]:
        points.run(step)
        look(points)
    for vacuum in ["VACUUM points", "VACUUM FREEZE points", "VACUUM FULL points"]:
        points.run(vacuum)
        warm(points)


def test_a_column_default_that_is_taken_back_and_given_anew(points):
    for default in (1, 2):
        points.run(f"BEGIN; ALTER TABLE points ADD y real DEFAULT {default}")
        warm(points, "SELECT id, y FROM points")
        points.run("ROLLBACK")


def test_a_second_copy_freeze(points):
    points.run("BEGIN; TRUNCATE points")
    for row in ("1\t1\n", "2\t2\n"):
        with points.connection.cursor().copy("COPY points FROM STDIN FREEZE") as copy:
            copy.write(row)
        warm(points)
    points.run("COMMIT")
    warm(points)


@pytest.mark.parametrize("kind", ["TEMPORARY", "UNLOGGED"])
def test_a_table_without_a_log(db, kind):
    db.run(POINTS.replace("CREATE", f"CREATE {kind}"))
    for _ in range(3):
        db.run("UPDATE points SET x = x + 1 WHERE id = 5")
        db.run("VACUUM points")
        assert not look(db)
        assert look(db)


def test_partitions_and_children(points):
    points.run("CREATE TABLE parent (LIKE points) PARTITION BY RANGE (id)")
    for step in [
        "ALTER TABLE parent ATTACH PARTITION points FOR VALUES FROM (0) TO (2000)",
        "CREATE TABLE rest PARTITION OF parent FOR VALUES FROM (2000) TO (3000)",
        "INSERT INTO rest VALUES (2001, 3)",
        "ALTER TABLE parent DETACH PARTITION points CONCURRENTLY",
    ]:
        points.run(step)
        warm(points, "parent")
    points.run("CREATE TABLE child () INHERITS (points); INSERT INTO child VALUES (0, 9)")
    warm(points)


def test_views_and_functions(points):
    for step in [
        "CREATE FUNCTION f(x real) RETURNS real IMMUTABLE LANGUAGE sql AS 'SELECT x';"
        "CREATE MATERIALIZED VIEW frozen AS TABLE points; CREATE UNIQUE INDEX ON frozen (id);"
        "CREATE VIEW shown AS SELECT id, x FROM frozen",
        "CREATE OR REPLACE VIEW shown AS SELECT id, f(x) AS x FROM frozen WHERE id > 5",
        "CREATE OR REPLACE FUNCTION f(x real) RETURNS real IMMUTABLE RETURN x + 1",
        "DELETE FROM points WHERE id = 9; REFRESH MATERIALIZED VIEW frozen",
        "DELETE FROM points WHERE id = 8; REFRESH MATERIALIZED VIEW CONCURRENTLY frozen",
    ]:
        points.run(step)
        warm(points, "shown")


def test_items_are_printed_for_each_call(db):
    db.run("CREATE TYPE colour AS ENUM ('red'); CREATE TABLE t (c colour, d date)")
    db.run("INSERT INTO t VALUES ('red', '2024-03-01')")

    def item(column):
        return db.value(f"SELECT itemset[1] FROM mine_itemsets('SELECT 1, {column} FROM t', 1)")

    assert (item("c"), item("d")) == ("red", "2024-03-01")
    db.run("SET DateStyle = German")
    assert item("d") == "01.03.2024"
    assert db.last_run("cached")
    db.run("ALTER TYPE colour RENAME VALUE 'red' TO 'rose'")
    assert item("c") == "rose"


def test_parameters_are_part_of_the_key(points):
    rows = "SELECT * FROM points WHERE id < $1"
    call = f"SELECT count(*) FROM patternMatch('{rows}', '{{0}}', params => %s)"
    assert [points.value(call, [limit]) for limit in ("5", "9", None, "5")] == [4, 8, 0, 4]
    assert points.last_run("cached")


def test_the_notice_is_repeated(points):
    points.run("INSERT INTO points VALUES (NULL, 1)")
    for _ in range(2):
        points.run("SELECT * FROM patternMatch('points', '{0}', 1)")
    assert points.last_run("cached AND rows_skipped = 1")
    assert len(points.notices) == 2


@pytest.fixture
def role(db):
    db.run("CREATE ROLE visitor")
    yield "visitor"
    db.run("RESET ROLE; DROP OWNED BY visitor; DROP ROLE visitor")


def test_privileges_are_checked_on_every_call(points, role):
    call = "SELECT * FROM patternMatch('points', '{0}')"
    points.run(f"SET ROLE {role}")
    assert points.sqlstate(call) == "42501"
    for grant, revoke in [
        (f"GRANT SELECT ON points TO {role}", f"REVOKE SELECT ON points FROM {role}"),
        (f"GRANT pg_read_all_data TO {role}", f"REVOKE pg_read_all_data FROM {role}"),
    ]:
        points.run(f"RESET ROLE; {grant}; SET ROLE {role}")
        warm(points)
        points.run(f"RESET ROLE; {revoke}; SET ROLE {role}")
        assert points.sqlstate(call) == "42501"


def test_a_grant_on_columns_is_enough_and_is_checked(points, role):
    points.run(f"GRANT SELECT (id, x) ON points TO {role}; SET ROLE {role}")
    warm(points)
    points.run(f"RESET ROLE; REVOKE SELECT (x) ON points FROM {role}; SET ROLE {role}")
    assert points.sqlstate("SELECT * FROM patternMatch('points', '{0}')") == "42501"


def test_row_security(points, role):
    points.run(f"GRANT SELECT ON points TO {role}; SET ROLE {role}")
    warm(points)
    points.run("RESET ROLE; ALTER TABLE points ENABLE ROW LEVEL SECURITY")
    points.run(f"CREATE POLICY few ON points USING (id < 10); SET ROLE {role}")
    assert [look(points), look(points)] == [False, True]
    points.run(f"RESET ROLE; ALTER POLICY few ON points USING (id < 5); SET ROLE {role}")
    assert [look(points), look(points)] == [False, True]


@pytest.mark.parametrize(
    "expression",
    [
        "SELECT id, x FROM points WHERE random() < 2",
        "SELECT id, x FROM points WHERE now() > to_timestamp(id)",
        "SELECT id, opaque(x) FROM points",
        "SELECT id, x FROM points WHERE xmax = 0",
        "SELECT id, x FROM points ORDER BY id LIMIT 5",
        "SELECT id, x FROM points TABLESAMPLE system (100)",
        "SELECT oid::int, 1 FROM pg_database",
        "SELECT last_value, 1 FROM counter",
    ],
)
def test_what_may_change_unseen_is_read_again(db, expression):
    db.run(f"{POINTS}; CREATE SEQUENCE counter")
    db.run(
        "CREATE FUNCTION opaque(x real) RETURNS real IMMUTABLE LANGUAGE plpgsql"
        " AS 'BEGIN RETURN x; END'"
    )
    assert [look(db, expression), look(db, expression)] == [False, False]


def test_a_serializable_transaction_reads_again(points):
    points.run("BEGIN ISOLATION LEVEL SERIALIZABLE")
    assert not look(points)


@pytest.mark.parametrize(
    ("condition", "reused"), [("now() > to_timestamp(id)", True), ("random() < 2", False)]
)
def test_calls_in_one_statement_share_a_read(db, condition, reused):
    db.run(POINTS)
    found = db.rows(
        "SELECT id FROM generate_series(1, 3) g, "
        f"patternMatch('SELECT * FROM points WHERE {condition}', ARRAY[g], 1)"
    )
    assert found == [(1,), (2,), (3,)]
    assert db.last_run("cached") == reused


def test_a_loop_that_writes_sees_its_own_changes(points):
    points.run("""
        CREATE FUNCTION take_nearest() RETURNS int VOLATILE LANGUAGE sql AS $$
          DELETE FROM points WHERE id = (SELECT id FROM patternMatch('points', '{0}', 1))
          RETURNING id $$""")
    assert points.rows("SELECT take_nearest() FROM generate_series(1, 3)") == [(1,), (2,), (3,)]


def test_the_least_recently_used_goes_first(db):
    def cached(name):
        db.run(f"SELECT * FROM patternMatch('{name}', '{{0,0}}', 1)")
        return db.last_run("cached")

    for name in "abc":
        db.run(f"CREATE TABLE {name} AS SELECT g, g AS x, g AS y FROM generate_series(1, 15000) g")
    sizes = (f"{kb}kB" for kb in range(64, 8192, 64))
    while db.set(cache_size=next(sizes)) or [cached(name) for name in "abab"][2:] != [True, True]:
        pass
    assert [cached(name) for name in "acab"] == [True, False, True, False]


def test_it_can_be_turned_off_and_released(points):
    points.run("SELECT pg_patterns_release()")
    assert not look(points)
    points.set(cache_size=0)
    assert [look(points), look(points)] == [False, False]


def random_write(chance):
    row = chance.randint(1, 1000)
    change = chance.choice(
        [
            f"UPDATE points SET x = x + 1 WHERE id = {row}",
            f"DELETE FROM points WHERE id = {row}",
            f"INSERT INTO points VALUES ({row}, {chance.randint(0, 99)})",
        ]
    )
    return chance.choice(
        [
            change,
            change,
            f"BEGIN; {change}; ROLLBACK",
            f"BEGIN; SAVEPOINT s; {change}; ROLLBACK TO s; {change}; COMMIT",
            "VACUUM points",
            "VACUUM points",
        ]
    )


def race(writer, readers, writes):
    """Readers look all the time while another writes. Returns how often each hit the cache."""
    done = threading.Event()

    def read(reader):
        hits = 0
        while not done.is_set():
            hits += look(reader)
        return hits

    # On a busy GPU, starting CUDA could outlast all the writes. Other rows leave the cache cold.
    for reader in readers:
        look(reader, "VALUES (1, 0)")
    with ThreadPoolExecutor(len(readers)) as pool:
        results = [pool.submit(read, reader) for reader in readers]
        try:
            chance = random.Random(6)
            for _ in range(writes):
                writer.run(random_write(chance))
                writer.run("SELECT pg_sleep(%s)", chance.random() / 100)
        finally:
            done.set()
        return [result.result() for result in results]


def test_concurrent_writes_and_vacuums(database, db, rounds):
    db.run(POINTS)
    repeatable = database.connect()
    repeatable.run("SET default_transaction_isolation = 'repeatable read'")
    assert min(race(db, [database.connect(), repeatable], 300 * rounds)) > 0


def test_nothing_is_shared_under_old_snapshot_threshold(db):
    if db.connection.info.server_version >= 170000:
        pytest.skip("this PostgreSQL has no old_snapshot_threshold")
    with Server("forgetful", "old_snapshot_threshold = 0") as server:
        writer, reader = Session(server.connect()), Session(server.connect())
        writer.run(f"CREATE EXTENSION pg_patterns; {POINTS}")
        assert [look(writer), look(writer), look(reader)] == [False] * 3

        # VACUUM may have taken an old snapshot's rows from an index that has changed. The scan
        # reads only the table's first page, which stays as it is.
        create_docs(writer, rows=300)
        first = writer.value("SELECT v FROM docs WHERE id = 1")
        nearest = f"SELECT id FROM docs ORDER BY {distance(first)} LIMIT 1"
        reader.run("SET enable_seqscan = off; SET enable_sort = off")
        reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
        assert reader.rows(nearest) == [(1,)]
        writer.run(insertion([301]))

        def error_once_it_is_old():
            writer.run("UPDATE points SET x = x WHERE id = 1; SELECT pg_sleep(0.2)")
            writer.run("VACUUM points")
            return reader.sqlstate(nearest)

        assert wait_until(error_once_it_is_old, "the snapshot is too old") == "72000"


def test_a_hot_standby(rounds):
    with Server("primary") as primary, Standby("standby", primary) as standby:
        writer = Session(primary.connect())
        writer.run(f"CREATE EXTENSION pg_patterns; {POINTS}")
        reader = Session(standby.connect())
        wait_until(
            lambda: reader.value("SELECT to_regclass('points')"), "the standby has the table"
        )
        warm(reader)
        assert race(writer, [reader], 200 * rounds)[0] > 0

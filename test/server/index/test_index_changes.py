"""An index gives the rows of a sequential scan in the same snapshot, whatever happens to it."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from connections import Database, copy_by_dump, wait_until
from indexes import (
    PATTERN,
    by_index,
    by_reading,
    check_call,
    check_order,
    copies,
    create_docs,
    distance,
    insertion,
    literal,
    numbers,
)
from writers import check_snapshot, write_at_random, writing

MATCH = f"patternMatch('SELECT id, v FROM docs', {literal(PATTERN)}, 5)"
PLANT = f"INSERT INTO docs VALUES (-1, 1, 1, {literal(PATTERN)})"


def check(db):
    check_call(db, MATCH, uses_index=None)
    return len(check_order(db, limit="ALL"))


@pytest.mark.parametrize("width", [6, 2300])
def test_concurrent_writes_and_vacuums(database, db, width, rounds):
    create_docs(db, rows=400, width=width)

    def read(seed):
        reader, draw = database.connect(), random.Random(seed)
        for _ in range((60 if width == 6 else 8) * rounds):
            check_snapshot(reader, draw, width)

    with writing(database.connect, width) as counts, ThreadPoolExecutor(2) as pool:
        list(pool.map(read, range(2)))
        wait_until(lambda: counts["VACUUM"] > 1, "the table was vacuumed")
    db.run("VACUUM (INDEX_CLEANUP on) docs")
    rows = len(check_order(db, distance([0] * width), limit="ALL"))
    assert copies(db) == [(rows,)]


def test_a_tuple_id_that_names_another_row_by_now(database, db):
    create_docs(db, rows=1000)
    db.run(PLANT)
    place = db.value("SELECT ctid FROM docs WHERE id = -1")
    assert check_order(db)[0] == (0, -1)
    other = database.connect()
    other.run("DELETE FROM docs WHERE id = -1")
    other.run("VACUUM (INDEX_CLEANUP on) docs")
    far = "INSERT INTO docs VALUES (-2, 1, 1, '{9,9,9,9,9,9}') RETURNING ctid"
    assert other.value(far) == place
    assert check_order(db, limit="ALL")[-1][1] == -2


def test_a_cursor_outlives_changes_and_the_engine(database, db):
    create_docs(db, rows=30000)
    other = database.connect()
    other.run("DELETE FROM docs WHERE id % 3 = 0")
    query = f"SELECT id FROM docs ORDER BY {distance()}"
    with by_reading(db):
        expected = db.rows(query)
    with by_index(db), db.connection.transaction():
        db.run(f"DECLARE nearest CURSOR FOR {query}")
        found = []
        for step in range(6):
            found += db.rows(f"FETCH {7**step} FROM nearest")
            other.run("VACUUM (INDEX_CLEANUP on) docs")
            other.run(insertion(range(-999, 0)))
            other.run(f"DELETE FROM docs WHERE id % 50 = {step}")
            db.run(PLANT)
            if step % 2 == 1:
                other.end_engine()
        assert found + db.rows("FETCH ALL FROM nearest") == expected


def test_rescans_scrolling_and_parallel_workers(db):
    create_docs(db)
    lateral = f"""SELECT t, id FROM generate_series(0, 11) t,
                  LATERAL (SELECT id FROM docs WHERE tenant = t
                           ORDER BY {distance()} LIMIT 1 + t * t) d"""
    scrolled = f"""DECLARE c SCROLL CURSOR WITH HOLD FOR SELECT id FROM docs ORDER BY {distance()};
                   MOVE 90 IN c; MOVE BACKWARD 5 IN c"""
    with by_reading(db):
        expected = db.rows(lateral)
        ids = db.rows(f"SELECT id FROM docs ORDER BY {distance()} LIMIT 86")
    with by_index(db):
        assert db.rows(lateral) == expected
        db.run(scrolled)
        assert db.rows("FETCH c") == ids[-1:]
        is_new = db.connection.info.server_version >= 160000
        db.run(f"SET {'debug_parallel_query' if is_new else 'force_parallel_mode'} = on")
        assert db.rows(lateral) == expected


def test_serializable_transactions_conflict(database, db):
    """Each adds a row because it saw none near the pattern."""
    create_docs(db)
    pair = [db, database.connect()]
    for session in pair:
        session.run("BEGIN ISOLATION LEVEL SERIALIZABLE")
        assert not session.rows(f"SELECT FROM {MATCH} WHERE distance = 0")
        assert session.last_run("kernel") == "index"
    outcomes = [session.sqlstate(step) for step in (PLANT, "COMMIT") for session in pair]
    assert "40001" in outcomes
    assert db.value("SELECT count(*) FROM docs WHERE id = -1") == 1


def test_a_search_during_a_serializable_insert_conflicts(database, db):
    """The second search runs while the first row is in the table, and not yet in the index."""
    create_docs(db)
    writer, reader = database.connect(), database.connect()

    def search(session):
        session.run("BEGIN ISOLATION LEVEL SERIALIZABLE")
        assert not session.rows(f"SELECT FROM {MATCH} WHERE distance = 0")
        assert session.last_run("kernel") == "index"

    search(writer)
    db.run("SELECT pg_advisory_lock(1)")
    with ThreadPoolExecutor() as pool:
        inserted = pool.submit(writer.sqlstate, f"{PLANT} RETURNING pg_advisory_xact_lock(1)")
        try:
            waiting = f"SELECT FROM pg_locks WHERE pid = {writer.pid} AND NOT granted"
            wait_until(lambda: db.rows(waiting), "the insert waits")
            search(reader)
        finally:
            db.run("SELECT pg_advisory_unlock(1)")
    outcomes = [inserted.result(), reader.sqlstate(PLANT)]
    outcomes += [session.sqlstate("COMMIT") for session in (writer, reader)]
    assert "40001" in outcomes
    assert db.value("SELECT count(*) FROM docs WHERE id = -1") == 1


@pytest.mark.parametrize("kind", ["", "UNLOGGED", "TEMPORARY"])
def test_commands_that_rebuild_it(db, kind):
    create_docs(db, rows=1000, kind=kind)
    db.run("CREATE INDEX by_note ON docs (note)")
    assert check(db) == 1000
    for command, rows in [
        ("REINDEX INDEX docs_index", 1000),
        ("DELETE FROM docs WHERE id > 900", 900),
        ("CLUSTER docs USING by_note", 900),
        ("VACUUM FULL docs", 900),
        ("ALTER TABLE docs ALTER v TYPE float8[], ALTER tenant TYPE bigint", 900),
        ("BEGIN; TRUNCATE docs", 0),
        (insertion(range(700)), 700),
        # This one keeps the file.
        (f"TRUNCATE docs; {insertion(range(300))}", 300),
        ("ROLLBACK", 900),
        (f"TRUNCATE docs; {insertion(range(5000))}", 5000),
    ]:
        db.run(command)
        assert check(db) == rows, command
    db.run("DROP TABLE docs")
    wait_until(lambda: not copies(db), "the copy has gone")


def test_a_move_to_another_tablespace_that_is_rolled_back(db):
    create_docs(db, rows=1000)
    db.run("SET allow_in_place_tablespaces = on")
    db.run("CREATE TABLESPACE elsewhere LOCATION ''")
    try:
        for first in (2000, 3000):
            db.run("BEGIN; ALTER INDEX docs_index SET TABLESPACE elsewhere")
            db.run(insertion(range(-20, 0)))
            check(db)
            db.run("ROLLBACK")
            db.run(insertion(range(first, first + 20)))
            check(db)
    finally:
        db.run("ROLLBACK; DROP TABLE docs")
        db.run("DROP TABLESPACE elsewhere")


def test_a_database_that_is_copied_as_a_template():
    """The second copy has the first one's OID, and so the same files with another history."""
    with Database("original") as original:
        db = original.connect()
        create_docs(db, rows=1000)
        check(db)
        for step, added in enumerate([30, 30, 5, 900]):
            db.connection.close()
            with Database("copied", "TEMPLATE original OID 4000000", setup="") as copied:
                db, copy = original.connect(), copied.connect()
                copy.run(insertion(range(-added, 0)))
                db.run(insertion(range(30)))
                assert check(copy) == 1000 + 30 * step + added
                assert check(db) == 1030 + 30 * step


def test_a_concurrent_build(database, db):
    create_docs(db, rows=20000)
    db.run("DROP INDEX docs_index")
    with writing(database.connect, vacuums=False):
        db.run("CREATE INDEX CONCURRENTLY docs_index ON docs USING patterns (v, tenant)")
        check_snapshot(db, random.Random(1))
        db.run("REINDEX INDEX CONCURRENTLY docs_index")
    check(db)


@pytest.mark.parametrize(("rows", "width", "how"), [(150000, 6, ""), (6000, 2300, "CONCURRENTLY")])
def test_a_parallel_build(database, db, rows, width, how):
    """Every process waits at its first row until all three have one."""
    db.run(f"""
        CREATE TABLE docs WITH (parallel_workers = 2) AS
          SELECT g AS id, g % 10 AS tenant, g % 7 AS note,
                 CASE WHEN g % 999 > 0 THEN array_fill(g::real, ARRAY[{width}]) END AS v
          FROM generate_series(1, {rows}) g;
        CREATE FUNCTION held(id int) RETURNS bool IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql
          AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN id > 100; END';
        SELECT pg_advisory_lock(1)""")
    builder = database.connect()
    builder.run("SET maintenance_work_mem = '1GB'")
    with ThreadPoolExecutor(1) as pool:
        build = f"CREATE INDEX {how} docs_index ON docs USING patterns (v, tenant) WHERE held(id)"
        building = pool.submit(builder.run, build)
        waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        try:
            wait_until(lambda: db.value(waiting) == 3, "all have begun")
        finally:
            db.run("SELECT pg_advisory_unlock(1)")
        building.result()
    assert db.value("SELECT reltuples FROM pg_class WHERE relname = 'docs_index'") == rows - 100
    db.run(insertion(range(rows + 1, rows + 51), width))
    db.run("DELETE FROM docs WHERE id BETWEEN 201 AND 250")
    db.run("VACUUM (INDEX_CLEANUP on) docs")
    assert len(check_order(db, distance([0.5] * width), "held(id)", "ALL")) == rows - 100


def test_a_build_shows_its_progress(database, db):
    create_docs(db, rows=500)
    db.run(
        """CREATE FUNCTION held(id int, v real[]) RETURNS real[] IMMUTABLE LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_advisory_xact_lock(id); RETURN v; END';
           SELECT pg_advisory_lock(400)"""
    )
    progress = (
        "SELECT FROM pg_stat_progress_create_index WHERE tuples_done = 399 AND blocks_done > 0"
    )
    with ThreadPoolExecutor(1) as pool:
        build = "CREATE INDEX ON docs USING patterns (held(id, v))"
        building = pool.submit(database.connect().run, build)
        try:
            wait_until(lambda: db.rows(progress), "the build has come to row 400")
        finally:
            db.run("SELECT pg_advisory_unlock_all()")
        building.result()


def test_dump_and_restore(database, db):
    create_docs(db)
    with Database("restored", setup="") as restored:
        copy_by_dump(database, restored)
        assert check_call(restored.connect(), MATCH) == check_call(db, MATCH)


@pytest.mark.parametrize("width", [1991, 1992, 1993, 3985, 3987, 65536])
def test_rows_as_wide_as_a_page_and_wider(db, width):
    rows = 12 if width > 9000 else 150
    create_docs(db, rows=rows, width=width)
    db.run(insertion(range(-rows, 0), width))
    assert len(check_order(db, distance([0.5] * width), limit="ALL")) == 2 * rows
    assert db.value("SELECT pg_relation_size('docs_index')") < 1.1 * 2 * rows * width * 4 + 30000


@pytest.mark.parametrize("width", [6, 700, 2500])
def test_its_size_levels_off(db, width):
    create_docs(db, rows=2000 if width == 6 else 100, width=width)
    sizes = []
    for step in range(12):
        db.run(
            f"UPDATE docs SET v = {numbers(width, 'id')} WHERE abs(hashint4(id + {step})) % 3 = 0"
        )
        db.run("VACUUM docs")
        sizes.append(db.value("SELECT pg_relation_size('docs_index')"))
    assert sizes[-1] <= 1.2 * sizes[1]


def test_more_pages_than_one_summary_holds(db):
    """A change then costs the pages that it touched."""
    create_docs(db, rows=995, width=1100, of_type="float8[]")
    order = distance([0.5] * 1100)
    check_order(db, order, "tenant = 1")
    db.run(insertion(range(-1000, 0), 1100))
    assert len(check_order(db, order, limit="ALL")) == 1995
    db.run(insertion([5000], 1100))
    with by_index(db):
        query = f"SELECT FROM docs WHERE tenant = 77 ORDER BY {order}"
        plan = db.value(f"EXPLAIN (ANALYZE, BUFFERS, FORMAT json) {query}")[0]["Plan"]
    assert plan["Shared Hit Blocks"] + plan["Shared Read Blocks"] < 20
    assert copies(db) == [(1996,)]


def test_writes_need_no_engine(db):
    db.end_engine()
    db.set(device="gpu")
    create_docs(db)
    for step in range(30):
        write_at_random(db, random.Random(step))
    assert db.engine() is None

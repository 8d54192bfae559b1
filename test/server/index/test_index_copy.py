"""The engine's copy of an index is loaded on request, and follows its index."""

import pytest
from connections import Database, wait_until
from indexes import (
    WIDTH,
    by_index,
    check_order,
    copies,
    create_docs,
    distance,
    nodes_of,
    numbers,
)


def test_prewarm_loads_the_copy_that_a_search_uses(database, db):
    create_docs(db)
    assert db.value("SELECT pg_patterns_prewarm('docs_index')") == 3000
    assert db.value("SELECT pg_patterns_prewarm('docs_index', 'Cosine')") == 3000
    check_order(database.connect())
    assert sorted(copies(db, "source, rows, hits > 0")) == [
        ("index docs_index under cosine", 3000, False),
        ("index docs_index under l2", 3000, True),
    ]


def test_prewarm_locks_the_table_and_the_index(db):
    create_docs(db, rows=300)
    db.run("BEGIN; SELECT pg_patterns_prewarm('docs_index')")
    locked = db.rows("SELECT relation::regclass::text FROM pg_locks WHERE pid = pg_backend_pid()")
    db.run("COMMIT")
    assert {("docs",), ("docs_index",)} <= set(locked)


def test_prewarm_refuses(db):
    create_docs(db, rows=0)
    db.run("CREATE INDEX plain ON docs (id)")
    assert db.value("SELECT pg_patterns_prewarm('docs_index', NULL)") == 0
    for arguments, sqlstate in [
        ("'docs'", "42809"),
        ("'plain'", "42809"),
        ("0", "42809"),
        ("NULL", "22004"),
        ("'docs_index', 'hamming'", "22023"),
        ("'docs_index', 'gower'", "22023"),
        ("'docs_index', 'nearest'", "22023"),
    ]:
        assert db.sqlstate(f"SELECT pg_patterns_prewarm({arguments})") == sqlstate, arguments
    db.run("SET ROLE pg_monitor")
    assert db.sqlstate("SELECT pg_patterns_prewarm('docs_index')") == "42501"


def test_it_shrinks_after_a_mass_delete(db):
    create_docs(db, rows=30000, width=64)
    order = distance([0.5] * 64)
    check_order(db, order)
    ((before,),) = copies(db, "host_bytes")
    db.run("DELETE FROM docs WHERE id % 20 > 0")
    db.run("VACUUM docs")
    check_order(db, order)
    assert copies(db, f"rows, host_bytes < {before} / 5") == [(1500, True)]


def test_it_is_fitted_again_when_the_rows_drift(db):
    def measured(pattern):
        with by_index(db):
            query = f"SELECT id FROM docs ORDER BY {distance(pattern)} LIMIT 5"
            return max(node.get("Rows Measured", 0) for node in nodes_of(db, query))

    create_docs(db, rows=6000)
    assert measured([0.5] * WIDTH) < 30
    moved = f"ARRAY(SELECT x + 3000 FROM unnest({numbers(row='id')}) x)"
    db.run(f"UPDATE docs SET v = {moved}")
    db.run("VACUUM docs")
    assert measured([3000.5] * WIDTH) < 30


@pytest.mark.parametrize("ending", ["rollback", "drop index", "drop database"])
def test_it_goes_with_its_index_whoever_drops_that(db, ending):
    listed = "SELECT FROM pg_patterns_resident() WHERE source ^@ 'index doomed '"
    with Database("doomed") as doomed:
        own = doomed.connect()
        create_docs(own)
        own.run("BEGIN; CREATE INDEX doomed ON docs USING patterns (v)")
        own.run("SELECT pg_patterns_prewarm('doomed')")
        assert db.rows(listed)
        own.run("ROLLBACK" if ending == "rollback" else "COMMIT")
        if ending == "drop index":
            doomed.connect().run("DROP INDEX doomed")
        assert bool(db.rows(listed)) == (ending == "drop database")
    wait_until(lambda: not db.rows(listed), "the copy has gone")


def test_thousands_of_partitions_evict_no_copy(db, stress_only):
    create_docs(db)
    check_order(db)
    db.run("CREATE TABLE parts (k int, v real[]) PARTITION BY LIST (k)")
    for k in range(4200):
        db.run(f"""CREATE TABLE part{k} PARTITION OF parts FOR VALUES IN ({k});
                   CREATE INDEX index{k} ON part{k} USING patterns (v);
                   INSERT INTO part{k} VALUES ({k}, '{{1,2}}')""")
        db.run(f"SELECT pg_patterns_prewarm('index{k}')")
    assert len(copies(db)) == 4201


def test_prewarm_loads_every_partition(db):
    db.run(f"""
        CREATE TABLE parts (k int, v real[]) PARTITION BY HASH (k);
        CREATE TABLE part0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE part1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO parts SELECT g, {numbers()} FROM generate_series(1, 900) g;
        CREATE INDEX whole ON parts USING patterns (v)""")
    assert db.value("SELECT pg_patterns_prewarm('whole')") == 900
    assert len(copies(db)) == 2

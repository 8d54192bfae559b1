"""A statement's rows reach the index together, and nobody can tell."""

import random

import pytest
from indexes import check_order, create_docs, distance, insertion, numbers

COUNT = f"(SELECT count(*) FROM (SELECT FROM docs ORDER BY {distance()} LIMIT 1e6) s)"
BY_INDEX = "SET enable_seqscan = off; SET seq_page_cost = 1e6; SET enable_sort = off"


def assert_complete(db):
    """VACUUM counts the index's rows, once it has removed the dead ones."""
    rows = check_order(db, limit="ALL")
    db.run("DELETE FROM docs WHERE id = (SELECT min(id) FROM docs)")
    db.run("VACUUM (INDEX_CLEANUP on) docs")
    assert db.value("SELECT pg_patterns_prewarm('docs_index')") == len(rows) - 1


def test_a_function_in_the_statement_sees_its_earlier_rows(db):
    create_docs(db, rows=300)
    db.run(f"""{BY_INDEX};
        CREATE FUNCTION counted() RETURNS int VOLATILE LANGUAGE plpgsql
          AS $$BEGIN RETURN {COUNT}; END$$""")
    added = f"""INSERT INTO docs SELECT -g, 0, counted(), {numbers()}
                FROM generate_series(1, 3) g RETURNING note"""
    assert db.rows(added) == [(300,), (301,), (302,)]


@pytest.mark.parametrize("is_first_statement", [True, False])
def test_copy_and_then_a_rebuild_that_is_rolled_back(database, db, is_first_statement):
    create_docs(db, rows=300)
    writer = database.connect() if is_first_statement else db
    writer.run("BEGIN")
    for undone in ("REINDEX TABLE docs", "TRUNCATE docs", "DROP INDEX docs_index"):
        with writer.connection.cursor().copy("COPY docs FROM STDIN") as copy:
            copy.write_row((-len(undone), 0, 0, "{1,2,3,4,5,6}"))
        writer.run(f"SAVEPOINT s; {undone}; ROLLBACK TO s")
    writer.run("COMMIT")
    assert_complete(db)


def test_seeded_transactions_with_errors_and_conflicts(db, rounds):
    choose = random.Random(29)
    create_docs(db, rows=300)
    db.run("""
        ALTER TABLE docs ADD PRIMARY KEY (id), ADD CHECK (id % 1000 <> 999);
        CREATE FUNCTION side_row() RETURNS trigger LANGUAGE plpgsql AS $$
          BEGIN
            INSERT INTO docs SELECT -NEW.id, 0, 0, NEW.v ON CONFLICT DO NOTHING;
            INSERT INTO docs
              VALUES (-NEW.id - 1000000, 0, 0, NEW.v), (NEW.id % 2 * 999, 0, 0, NULL);
            RETURN NEW;
          EXCEPTION WHEN OTHERS THEN RETURN NEW;
          END$$;
        CREATE TRIGGER side_row BEFORE INSERT ON docs FOR EACH ROW
          WHEN (NEW.id > 0 AND NEW.id % 50 < 2) EXECUTE FUNCTION side_row()""")
    for _ in range(25 * rounds):
        db.run("BEGIN")
        for _ in range(choose.randint(1, 4)):
            first = choose.randrange(20000)
            statement = choose.choice(
                [
                    insertion(range(first, first + choose.choice([1, 60, 700]))),
                    insertion(range(first, first + 90))
                    + " ON CONFLICT (id) DO UPDATE SET note = 1",
                    f"UPDATE docs SET tenant = tenant + 1 WHERE id % 37 = {first % 37}",
                ]
            )
            failed = db.sqlstate(f"SAVEPOINT s; {statement}")
            db.run("ROLLBACK TO s" if failed or choose.random() < 0.2 else "RELEASE s")
        db.run(choose.choice(["COMMIT", "COMMIT", "ROLLBACK"]))
        if choose.random() < 0.3:
            db.run("VACUUM docs")
    assert_complete(db)


def test_more_indexes_than_have_a_batch_and_more_pages_than_a_group(db):
    create_docs(db, rows=0, width=400)
    for _ in range(9):
        db.run("CREATE INDEX ON docs USING patterns (v) WHERE id < 50")
    db.run(insertion(range(5400), 400))
    order = distance([0.5] * 400)
    assert len(check_order(db, order, limit="ALL")) == 5400
    assert len(check_order(db, order, "id < 50", "ALL")) == 50
    assert db.value("SELECT pg_relation_size('docs_index') / 8192") < 5400 / 4 + 10


def test_a_parallel_build_counts_its_workers_wal(db):
    if "pg_stat_statements" not in db.value("SHOW shared_preload_libraries"):
        pytest.skip("needs pg_stat_statements, as with HOOKED=1")
    create_docs(db, rows=30000, width=64)
    db.run("CREATE EXTENSION pg_stat_statements; ALTER TABLE docs SET (parallel_workers = 2)")
    db.run("CREATE INDEX counted ON docs USING patterns (v)")
    logged = "SELECT max(wal_bytes) FROM pg_stat_statements WHERE query ^@ 'CREATE INDEX counted'"
    assert db.value(logged) > 0.9 * db.value("SELECT pg_relation_size('counted')")

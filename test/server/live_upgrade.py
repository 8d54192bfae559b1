"""An earlier release's own library and objects, and the new package over them. scripts/try-upgrade
runs this, on a server that has the old package."""

import os
import subprocess
from pathlib import Path

from calls import RELEASED_CALLS, TABLES, digest
from connections import Database

STORED = """
    CREATE MATERIALIZED VIEW kept AS SELECT * FROM mine_itemsets('public.lines', 0.02);
    CREATE TABLE found (id bigint, distance float8);
    CREATE PROCEDURE find_nearest(pattern float8[]) BEGIN ATOMIC
        INSERT INTO found SELECT * FROM patternMatch('SELECT id, v FROM vectors', pattern, 3);
    END;
    CREATE FUNCTION commonest() RETURNS text[] LANGUAGE plpgsql AS
        $$BEGIN RETURN (SELECT itemset FROM mine_itemsets('lines', top_k => 1)); END$$;
    REVOKE EXECUTE ON FUNCTION mine_rules FROM PUBLIC;
    GRANT EXECUTE ON FUNCTION mine_rules TO pg_monitor"""
INDEXED = """
    CREATE TABLE shapes AS
    SELECT g AS id, 't' || g % 7 AS tenant, ARRAY[g % 97, g % 89, g % 83]::real[] AS v
    FROM generate_series(1, 50000) g;
    CREATE INDEX ON shapes USING patterns (v, tenant);
    DELETE FROM shapes WHERE id % 10 = 0"""
NEAREST = """SELECT id, distance FROM patternMatch(
    $$SELECT id, v FROM shapes WHERE tenant = 't3'$$, '{7,7,7}', 20)"""
VERSION = "SELECT extversion FROM pg_extension WHERE extname = 'pg_patterns'"


def answers(db):
    db.run("REFRESH MATERIALIZED VIEW kept; TRUNCATE found; CALL find_nearest('{1,0,1,0}')")
    sources = [name for name in RELEASED_CALLS if name != "mine_rules"]
    # Since 0.2.0 a lift is rounded once, so its last digit may differ.
    sources.append("(SELECT antecedent, consequent, count, confidence, lift::real FROM mine_rules)")
    found = {name: db.value(digest(name)) for name in [*sources, "kept", "found", "commonest()"]}
    assert all(found.values())
    return found, db.value("SELECT proacl::text FROM pg_proc WHERE proname = 'mine_rules'")


def check_index(writer, reader):
    """The reader finds a new row of the writer's through the index, and what a scan finds."""
    row = "SELECT min(id) - 1, 't3', '{7,7,7}' FROM shapes"
    added = writer.value(f"INSERT INTO shapes {row} RETURNING id")
    found = reader.rows(NEAREST)
    assert reader.last_run("kernel") == "index"
    assert found[0] == (added, 0)
    reader.run("SET enable_indexscan = off; SET pg_patterns.cache_size = 0")
    assert reader.rows(NEAREST) == found
    reader.run("RESET ALL")


def update(db):
    for name in ("pg_patterns", "pg_patterns_vector", "pg_patterns_cluster"):
        if db.rows(f"SELECT FROM pg_extension WHERE extname = '{name}'"):
            db.run(f"ALTER EXTENSION {name} UPDATE")


def test_a_new_package_over_a_running_server():
    with Database("released") as released, Database("restored", setup="") as restored:
        early = released.connect()
        early.run(TABLES)
        for name, call in RELEASED_CALLS.items():
            early.run(f"CREATE VIEW {name} AS SELECT * FROM {call}")
        early.run(STORED)
        expected, old_version = answers(early), early.value(VERSION)
        has_index = old_version != "0.1.0"
        if has_index:
            early.run(INDEXED)
            check_index(early, early)
        if early.rows("SELECT FROM pg_available_extensions WHERE name = 'plproxy'"):
            early.run("CREATE EXTENSION pg_patterns_cluster CASCADE")
        dump = subprocess.check_output(["pg_dump", released.name])

        root = Path(os.environ["CLUSTER_ROOT"]) / "install"
        subprocess.run(["dpkg-deb", "--extract", os.environ["NEW_PACKAGE"], root], check=True)
        late = released.connect()
        assert answers(early) == expected

        update(late)
        assert late.value(VERSION) != old_version
        assert answers(early) == expected
        assert answers(late) == expected
        late.run("CREATE INDEX ON vectors USING patterns (v)")
        assert answers(late) == expected
        assert late.engine()
        if has_index:
            check_index(early, late)
            check_index(late, late)
            late.run("VACUUM shapes")
            check_index(late, released.connect())

        restore = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", restored.name]
        subprocess.run(restore, input=dump, check=True, stdout=subprocess.DEVNULL)
        assert answers(restored.connect()) == expected
        if has_index:
            check_index(restored.connect(), restored.connect())

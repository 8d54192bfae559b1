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
VERSION = "SELECT extversion FROM pg_extension WHERE extname = 'pg_patterns'"


def answers(db):
    db.run("REFRESH MATERIALIZED VIEW kept; TRUNCATE found; CALL find_nearest('{1,0,1,0}')")
    sources = [name for name in RELEASED_CALLS if name != "mine_rules"]
    # Since 0.2.0 a lift is rounded once, so its last digit may differ.
    sources.append("(SELECT antecedent, consequent, count, confidence, lift::real FROM mine_rules)")
    found = {name: db.value(digest(name)) for name in [*sources, "kept", "found", "commonest()"]}
    assert all(found.values())
    return found, db.value("SELECT proacl::text FROM pg_proc WHERE proname = 'mine_rules'")


def test_a_new_package_over_a_running_server():
    with Database("released") as released, Database("restored", setup="") as restored:
        early = released.connect()
        early.run(TABLES)
        for name, call in RELEASED_CALLS.items():
            early.run(f"CREATE VIEW {name} AS SELECT * FROM {call}")
        early.run(STORED)
        expected, old_version = answers(early), early.value(VERSION)
        dump = subprocess.check_output(["pg_dump", released.name])

        root = Path(os.environ["CLUSTER_ROOT"]) / "install"
        subprocess.run(["dpkg-deb", "--extract", os.environ["NEW_PACKAGE"], root], check=True)
        late = released.connect()
        assert answers(early) == expected

        late.run("ALTER EXTENSION pg_patterns UPDATE")
        assert late.value(VERSION) != old_version
        assert answers(early) == expected
        assert answers(late) == expected
        late.run("CREATE INDEX ON vectors USING patterns (v)")
        assert answers(late) == expected
        assert late.engine()

        restore = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", restored.name]
        subprocess.run(restore, input=dump, check=True, stdout=subprocess.DEVNULL)
        assert answers(restored.connect()) == expected

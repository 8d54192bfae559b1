"""The extension in any schema, and in dumps."""

import subprocess

from calls import CALLS, TABLES, digest
from connections import Database


def test_views_survive_dump_and_restore_in_another_schema():
    setup = f'CREATE SCHEMA "My Tools"; CREATE EXTENSION pg_patterns SCHEMA "My Tools"; {TABLES}'
    with Database("dumped", setup=setup) as dumped, Database("restored", setup="") as restored:
        source = dumped.connect()
        for name, call in CALLS.items():
            source.run(f'CREATE VIEW {name} AS SELECT * FROM "My Tools".{call}')
        # A restore refreshes with an empty search_path, so the table needs its schema.
        source.run("""
            CREATE MATERIALIZED VIEW kept AS
            SELECT * FROM "My Tools".mine_itemsets('public.lines', 0.02)""")

        dump = subprocess.run(["pg_dump", dumped.name], check=True, capture_output=True).stdout
        restore = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", restored.name]
        subprocess.run(restore, input=dump, check=True, stdout=subprocess.DEVNULL)
        copy = restored.connect()
        copy.run("CREATE SCHEMA moved; ALTER EXTENSION pg_patterns SET SCHEMA moved")
        for view in [*CALLS, "kept"]:
            assert copy.value(digest(view)) == (source.value(digest(view)) or "no rows")

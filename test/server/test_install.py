"""The extension in any schema, in dumps, and as PGXN sees it."""

import json
from pathlib import Path

from calls import CALLS, TABLES, digest
from connections import Database, copy_by_dump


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

        copy_by_dump(dumped, restored)
        copy = restored.connect()
        copy.run("CREATE SCHEMA moved; ALTER EXTENSION pg_patterns SET SCHEMA moved")
        for view in [*CALLS, "kept"]:
            assert copy.value(digest(view)) == (source.value(digest(view)) or "no rows")


def test_meta_json_names_what_pgxn_can_load(db):
    """`pgxn load` passes over an extension whose file does not end in .sql."""
    root = Path(__file__).parents[2]
    meta = json.loads((root / "META.json").read_text())
    installed = db.rows(
        "SELECT name, default_version FROM pg_available_extensions WHERE name ^@ 'pg_patterns'"
    )
    assert {(name, meta["version"]) for name in meta["provides"]} == set(installed)
    for extension in meta["provides"].values():
        assert extension["version"] == meta["version"]
        assert extension["file"].endswith(".sql")
        assert (root / extension["file"]).exists()

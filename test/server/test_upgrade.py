"""Databases that an earlier release made, before and after ALTER EXTENSION UPDATE."""

import hashlib
from pathlib import Path

import pytest
from calls import RELEASED_CALLS, TABLES, digest
from connections import Database, copy_by_dump
from shards import require_plproxy

CONTROL = Path(__file__).parents[2] / "control"
# A released script never changes: databases hold what it made.
RELEASED = {
    "pg_patterns--0.1.0.sql": "2e5a0faa82c06e9ead871d5982655054",
    "pg_patterns_cluster--0.1.0.sql": "f6c6194c5d74141d26a8cb8ccc12c773",
}
RELEASES = ["0.1.0"]
HOME = '"My Tools"'

CLUSTER_CALLS = {
    f"cluster_{name}": "cluster_" + RELEASED_CALLS[name].replace("(", "('itself', ", 1)
    for name in ("patternMatch", "knn_join", "mine_itemsets", "mine_episodes")
}

# Each object of the extensions, with all that a script can say about it.
OBJECTS = """
    SELECT extname, pg_describe_object(classid, objid, 0), pg_get_functiondef(p.oid),
           coalesce(proacl, nspacl, typacl)::text,
           (SELECT description FROM pg_description WHERE (classoid, objoid) = (classid, objid)),
           ARRAY(SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute
                 WHERE attrelid = typrelid AND NOT attisdropped ORDER BY attnum),
           ARRAY(SELECT pg_describe_object(d.refclassid, d.refobjid, d.refobjsubid) FROM pg_depend d
                 WHERE (d.classid, d.objid) = (member.classid, member.objid) ORDER BY 1),
           ARRAY(SELECT pg_describe_object(tableoid, oid, 0) FROM pg_amop
                 WHERE amopfamily = objid UNION ALL
                 SELECT pg_describe_object(tableoid, oid, 0) FROM pg_amproc
                 WHERE amprocfamily = objid ORDER BY 1)
    FROM pg_extension e JOIN pg_depend member ON refobjid = e.oid AND deptype = 'e'
    LEFT JOIN pg_proc p ON (classid, objid) = (p.tableoid, p.oid)
    LEFT JOIN pg_namespace n ON (classid, objid) = (n.tableoid, n.oid)
    LEFT JOIN pg_type t ON (classid, objid) = (t.tableoid, t.oid)
    WHERE extname LIKE 'pg_patterns%' ORDER BY 1, 2"""
RIGHTS = f"""SELECT oid::regprocedure::text, ARRAY(SELECT unnest(proacl)::text ORDER BY 1)
             FROM pg_proc WHERE pronamespace = '{HOME}'::regnamespace AND proacl IS NOT NULL
             ORDER BY 1"""

each_release = pytest.mark.parametrize("release", RELEASES)


@pytest.fixture(params=["alone", "with_cluster"])
def extensions(request):
    if request.param == "alone":
        return ["pg_patterns"]
    require_plproxy()
    return ["pg_patterns", "pg_patterns_cluster"]


def installing(extensions, release=None):
    version = f"VERSION '{release}'" if release else ""
    needed = ["CREATE EXTENSION plproxy"] if "pg_patterns_cluster" in extensions else []
    ours = [f"CREATE EXTENSION {name} SCHEMA {HOME} {version}" for name in extensions]
    return "; ".join([f"CREATE SCHEMA {HOME}", *needed, *ours])


def update(db, extensions):
    for name in extensions:
        db.run(f"ALTER EXTENSION {name} UPDATE")


def create_views(database, extensions):
    """One on each function, named after it. The database is its own cluster's only shard."""
    db = database.connect()
    db.run(TABLES)
    calls = dict(RELEASED_CALLS)
    if "pg_patterns_cluster" in extensions:
        calls |= CLUSTER_CALLS
        db.run(
            f"""CREATE SERVER itself FOREIGN DATA WRAPPER plproxy
                OPTIONS (p0 'host={db.connection.info.host} dbname={database.name}');
                CREATE USER MAPPING FOR PUBLIC SERVER itself OPTIONS (user 'postgres')"""
        )
    for name, call in calls.items():
        db.run(f"CREATE VIEW {name} AS SELECT * FROM {HOME}.{call}")
    return list(calls)


def digests(database, views):
    db = database.connect()
    return {view: db.value(digest(view)) or pytest.fail(f"{view} is empty") for view in views}


def test_released_scripts_are_unchanged():
    for name, expected in RELEASED.items():
        assert hashlib.sha256((CONTROL / name).read_bytes()).hexdigest().startswith(expected), name


@each_release
def test_an_upgrade_leaves_the_objects_of_a_fresh_install(extensions, release):
    with (
        Database("fresh", setup=installing(extensions)) as fresh,
        Database("upgraded", setup=installing(extensions, release)) as upgraded,
    ):
        expected, db = fresh.connect().rows(OBJECTS), upgraded.connect()
        assert db.rows(OBJECTS) != expected
        update(db, extensions)
        assert db.rows(OBJECTS) == expected


@each_release
def test_views_work_before_and_after_an_upgrade_and_in_dumps(extensions, release):
    with Database("fresh", setup=installing(extensions)) as fresh:
        expected = digests(fresh, create_views(fresh, extensions))
    with (
        Database("released", setup=installing(extensions, release)) as released,
        Database("restored", setup="") as restored,
    ):
        views = create_views(released, extensions)
        assert digests(released, views) == expected
        # A dump names no version, so it is restored onto the newest.
        copy_by_dump(released, restored)
        for name in extensions:
            update(released.connect(), [name])
            assert digests(released, views) == expected
        assert digests(restored, views) == expected


@each_release
def test_the_library_has_every_function_of_a_release(extensions, release):
    with Database("released", setup=installing(extensions, release)) as released:
        checked = released.connect().rows(
            "SELECT fmgr_c_validator(oid) FROM pg_proc WHERE probin = '$libdir/pg_patterns'"
        )
        assert len(checked) > len(RELEASED_CALLS)


@each_release
def test_grants_and_revokes_survive_an_upgrade_and_a_dump(extensions, release):
    with (
        Database("released", setup=installing(extensions, release)) as released,
        Database("restored", setup="") as restored,
    ):
        db = released.connect()
        db.run(
            f"""REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA {HOME} FROM PUBLIC;
                GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA {HOME} TO pg_monitor"""
        )
        rights = db.rows(RIGHTS)
        assert len(rights) > len(RELEASED_CALLS)
        update(db, extensions)
        assert db.rows(RIGHTS) == rights
        copy_by_dump(released, restored)
        assert restored.connect().rows(RIGHTS) == rights


@pytest.mark.parametrize("release", [None, *RELEASES])
def test_a_schema_may_hold_namesakes(extensions, release):
    """Of a fresh install, and of an upgrade."""
    with Database("fresh", setup=installing(extensions)) as fresh:
        listing = (
            f"SELECT DISTINCT proname FROM pg_proc WHERE pronamespace = '{HOME}'::regnamespace"
        )
        names = [name for (name,) in fresh.connect().rows(listing)]
    namesakes = "".join(
        f"CREATE FUNCTION {HOME}.{name}(point) RETURNS int RETURN 7;" for name in names
    )
    schema, creations = installing(extensions, release).split(";", 1)
    steps = [schema, creations, namesakes] if release else [schema, namesakes, creations]
    with Database("crowded", setup=";".join(steps)) as crowded:
        db = crowded.connect()
        update(db, extensions)
        assert db.rows(f"SELECT id FROM {HOME}.patternMatch('SELECT 5, 1', '{{1}}')") == [(5,)]
        assert db.value(f"SELECT {HOME}.patternMatch(point(0, 0))") == 7

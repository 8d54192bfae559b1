"""Databases that an earlier release made, before and after ALTER EXTENSION UPDATE."""

import hashlib
import os
import subprocess
from pathlib import Path

import pytest
from calls import CALLS, RELEASED_CALLS, TABLES, digest
from connections import Database, copy_by_dump
from indexes import by_index, check_call, check_order, distance, numbers, plan_of

STORED = Path(__file__).parent / "stored"
UPGRADES = Path(__file__).parents[2] / "control" / "upgrade"
# A released script never changes: databases hold what it made.
RELEASED_SCRIPTS = {
    STORED / "pg_patterns--0.1.0.sql": "2e5a0faa82c06e9ead871d5982655054",
    STORED / "pg_patterns_cluster--0.1.0.sql": "f6c6194c5d74141d26a8cb8ccc12c773",
    STORED / "pg_patterns--0.2.0.sql": "7b7a00b06be3a804cb98cb56f033d76a",
    STORED / "pg_patterns_cluster--0.2.0.sql": "efaf1f77a6c5f213248b6879f7a69490",
    STORED / "pg_patterns_vector--0.2.0.sql": "a3f93a7f87dac3bae2d5c3a3d1a8f535",
    UPGRADES / "pg_patterns--0.1.0--0.2.0.sql": "5c7895f9be377388722d95c565ab5729",
    UPGRADES / "pg_patterns_cluster--0.1.0--0.2.0.sql": "9d91451d975c8ddc98a033c20f1d0609",
}
# C functions that a released script names and the library no longer has.
REMOVED_SYMBOLS = [
    "pgp_cluster_read_queries",
    "pgp_cluster_mine_itemsets",
    "pgp_cluster_mine_episodes",
]
# The extension that each of ours needs besides pg_patterns.
NEEDS = {"pg_patterns_cluster": "plproxy", "pg_patterns_vector": "vector"}
INSTALLATIONS = [
    ("0.1.0", "pg_patterns"),
    ("0.1.0", "pg_patterns pg_patterns_cluster"),
    ("0.2.0", "pg_patterns"),
    ("0.2.0", "pg_patterns pg_patterns_cluster"),
    ("0.2.0", "pg_patterns pg_patterns_vector"),
]
HOME = '"My Tools"'

SHARDED_CALLS = {
    f"cluster_{name}": "cluster_" + RELEASED_CALLS[name].replace("(", "('itself', ", 1)
    for name in ("patternMatch", "knn_join", "mine_itemsets", "mine_episodes")
}

# Each object of the extensions, with all that a script can say about it.
OBJECTS = """
    SELECT extname, extversion, pg_describe_object(classid, objid, 0),
           CASE prokind WHEN 'a' THEN (SELECT to_jsonb(a) - 'aggfnoid' FROM pg_aggregate a
                                       WHERE aggfnoid = p.oid)::text || proparallel::text
                        ELSE pg_get_functiondef(p.oid) END,
           (SELECT (evtevent, evtenabled, evttags)::text FROM pg_event_trigger v
            WHERE (classid, objid) = (v.tableoid, v.oid)),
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
    WHERE extname LIKE 'pg_patterns%' ORDER BY 1, 3"""
RIGHTS = f"""SELECT oid::regprocedure::text, ARRAY(SELECT unnest(proacl)::text ORDER BY 1)
             FROM pg_proc WHERE pronamespace = '{HOME}'::regnamespace AND proacl IS NOT NULL
             ORDER BY 1"""

each_installation = pytest.mark.parametrize(
    ("release", "extensions"), INSTALLATIONS, indirect=["extensions"]
)


@pytest.fixture(scope="module", autouse=True)
def released_install_scripts():
    """Lends them to the server. CREATE FUNCTION looks a C function up, so a removed one gets a
    stand-in, until installing() puts its name back."""
    pg_config = Path(os.environ["SERVER_BIN"]) / "pg_config"
    folder = Path(
        subprocess.check_output([pg_config, "--sharedir"], text=True).strip(), "extension"
    )
    if not os.access(folder, os.W_OK):
        pytest.skip("needs to write to PostgreSQL's folder of extensions")
    scripts = list(STORED.glob("*.sql"))
    for script in scripts:
        text = script.read_text()
        for symbol in REMOVED_SYMBOLS:
            text = text.replace(f"'{symbol}'", "'pgp_row_estimate'")
        (folder / script.name).write_text(text)
        (folder / script.name).chmod(0o644)
    yield
    for script in scripts:
        (folder / script.name).unlink()


@pytest.fixture
def extensions(request, db):
    names = request.param.split()
    for needed in (NEEDS[name] for name in names[1:]):
        if not db.rows("SELECT FROM pg_available_extensions WHERE name = %s", needed):
            pytest.skip(f"needs {needed}")
    return names


def installing(extensions, release=None):
    version = f"VERSION '{release}'" if release else ""
    needed = [f"CREATE EXTENSION {NEEDS[name]}" for name in extensions[1:]]
    ours = [f"CREATE EXTENSION {name} SCHEMA {HOME} {version}" for name in extensions]
    stand_ins = """UPDATE pg_proc SET prosrc = 'pgp_cluster_' || replace(proname, 'cluster_', '')
                   WHERE prosrc = 'pgp_row_estimate' AND proname <> 'pg_patterns_row_estimate'"""
    return "; ".join([f"CREATE SCHEMA {HOME}", *needed, *ours, stand_ins])


def update(db, extensions):
    for name in extensions:
        db.run(f"ALTER EXTENSION {name} UPDATE")


def create_views(database, extensions, wanted):
    """One for each of the wanted calls, named after it. The database is its cluster's one shard."""
    db = database.connect()
    db.run(f"{TABLES}; SET search_path = public, {HOME}")
    if "pg_patterns_cluster" in extensions:
        db.run(
            f"""CREATE SERVER itself FOREIGN DATA WRAPPER plproxy
                OPTIONS (p0 'host={db.connection.info.host} dbname={database.name}');
                CREATE USER MAPPING FOR PUBLIC SERVER itself OPTIONS (user 'postgres')"""
        )
    for name in wanted:
        db.run(f"CREATE VIEW {name} AS SELECT * FROM {(CALLS | SHARDED_CALLS)[name]}")


def calls_of(database):
    """The names of the calls whose functions it has."""
    listing = f"SELECT proname FROM pg_proc WHERE pronamespace = '{HOME}'::regnamespace"
    functions = {name for (name,) in database.connect().rows(listing)}
    calls = CALLS | SHARDED_CALLS
    return [name for name, call in calls.items() if call.split("(")[0].lower() in functions]


def digests(database, views):
    db = database.connect()
    return {view: db.value(digest(view)) for view in views}


def test_released_scripts_are_unchanged():
    for script, expected in RELEASED_SCRIPTS.items():
        assert hashlib.sha256(script.read_bytes()).hexdigest().startswith(expected), script.name


@each_installation
def test_an_upgrade_leaves_the_objects_of_a_fresh_install(extensions, release):
    with (
        Database("fresh", setup=installing(extensions)) as fresh,
        Database("upgraded", setup=installing(extensions, release)) as upgraded,
    ):
        expected, db = fresh.connect().rows(OBJECTS), upgraded.connect()
        assert db.rows(OBJECTS) != expected
        update(db, extensions)
        assert db.rows(OBJECTS) == expected


@each_installation
def test_views_survive_an_upgrade_and_a_dump(extensions, release):
    with (
        Database("fresh", setup=installing(extensions)) as fresh,
        Database("released", setup=installing(extensions, release)) as released,
        Database("restored", setup="") as restored,
    ):
        views = calls_of(released)
        create_views(fresh, extensions, views)
        expected = digests(fresh, views)
        assert all(expected[name] for name in RELEASED_CALLS)
        create_views(released, extensions, views)
        # A dump names no version, so it is restored onto the newest.
        copy_by_dump(released, restored)
        update(released.connect(), extensions)
        assert digests(released, views) == expected
        assert digests(restored, views) == expected


@pytest.mark.parametrize(
    ("extensions", "of_type"),
    [
        ("pg_patterns", "real[]"),
        ("pg_patterns", "float8[]"),
        ("pg_patterns pg_patterns_vector", "vector(6)"),
        ("pg_patterns pg_patterns_vector", "halfvec(6)"),
    ],
    indirect=["extensions"],
)
def test_indexes_survive_an_upgrade_without_a_rebuild(extensions, of_type):
    with (
        Database("released", setup=installing(extensions, "0.2.0")) as released,
        Database("restored", setup="") as restored,
    ):
        db = released.connect()
        db.run(f"""
            SET search_path = public, {HOME};
            CREATE TABLE docs AS SELECT g AS id, {numbers()}::{of_type} AS v
            FROM generate_series(1, 500) g;
            CREATE INDEX docs_index ON docs USING patterns (v)""")
        file = "SELECT pg_relation_filenode('docs_index')"
        before = db.value(file)
        copy_by_dump(released, restored)
        order = distance().replace("<~~>", "<~>")
        db.run(f"CREATE VIEW ordered AS SELECT id FROM docs ORDER BY {order} LIMIT 3")
        nearest = db.rows("TABLE ordered")
        update(db, extensions)
        assert db.value(file) == before
        with by_index(db):
            assert "docs_index" in plan_of(db, "TABLE ordered")
            assert db.rows("TABLE ordered") == nearest
        for session in (db, restored.connect()):
            session.run(f"SET search_path = public, {HOME}")
            assert len(check_call(session, "patternMatch('docs', '{1,1,1,1,1,1}', 3)")) == 3
            if "pg_patterns_vector" in extensions:
                check_order(session, "v <-> '[1,1,1,1,1,1]'")
                assert session.value("SELECT '111' <~> '110'") == 1


@each_installation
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


@pytest.mark.parametrize(
    ("release", "extensions"),
    [*INSTALLATIONS, (None, "pg_patterns"), *((None, f"pg_patterns {name}") for name in NEEDS)],
    indirect=["extensions"],
)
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


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_upgrade_binds_the_views_whose_names_are_beyond_doubt(release):
    texts = {
        "only_one": "SELECT 1, f(item) FROM single",
        "qualified": "a.twice",
        "two_tables": "twice",
        "two_functions": "SELECT 1, g(item) FROM other",
        "missing": "coming",
    }
    with Database("released", setup=installing(["pg_patterns"], release)) as released:
        db = released.connect()
        db.run(f"SET search_path = public, {HOME}")
        for schema in "ab":
            db.run(f"""CREATE SCHEMA {schema};
                CREATE TABLE {schema}.twice AS SELECT 1 AS id, '{schema}' AS item;
                CREATE FUNCTION {schema}.g(text) RETURNS text RETURN '{schema}'""")
        db.run("""CREATE TABLE a.single AS TABLE a.twice; CREATE TABLE other AS TABLE a.twice;
                  CREATE FUNCTION a.f(text) RETURNS text RETURN $1""")
        for name, text in texts.items():
            db.run(f"CREATE VIEW {name} AS SELECT itemset[1] FROM mine_itemsets('{text}', 1)")
        db.run("CREATE MATERIALIZED VIEW kept AS SELECT * FROM mine_itemsets('a.single', 1)")
        update(db, ["pg_patterns"])
        db.run("SET search_path = b, public; CREATE TABLE coming AS TABLE twice")
        assert [db.value(f"TABLE {name}") for name in texts] == list("aabbb")
        db.run("DROP VIEW only_one; DROP TABLE other")
        for table in ("a.single", "a.twice"):
            assert db.sqlstate(f"DROP TABLE {table}") == "2BP01"

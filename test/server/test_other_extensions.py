"""Extensions that audit, count or explain statements see each read as one statement."""

import re
import subprocess

import pytest
from calls import CALLS, TABLES, digest
from connections import Session
from indexes import PATTERN, create_docs, literal
from servers import Server

PRELOADED = """
    shared_preload_libraries = 'pgaudit, pg_stat_statements, auto_explain'
    autovacuum = off
    pgaudit.log = 'read, write'
    pgaudit.log_relation = on
    pgaudit.log_catalog = off
    pgaudit.log_parameter = on
    pg_stat_statements.track = all
    auto_explain.log_min_duration = 0
    auto_explain.log_nested_statements = on
    auto_explain.log_analyze = on
    auto_explain.log_verbose = on"""
NEAREST = f"patternMatch('SELECT id, v FROM docs', {literal(PATTERN)}, 3)"


@pytest.fixture(scope="module")
def server():
    query = "SELECT 1 FROM pg_available_extensions WHERE name = 'pgaudit'"
    if not subprocess.check_output(["psql", "-XAtc", query]):
        pytest.skip("needs pgaudit")
    with Server("audited", PRELOADED) as running:
        db = Session(running.connect())
        db.run(f"CREATE EXTENSION pg_patterns; CREATE EXTENSION pg_stat_statements; {TABLES}")
        db.run("CREATE TABLE salaries AS SELECT g AS id, g AS pay FROM generate_series(1, 99) g")
        create_docs(db, rows=20000)
        yield running
        assert not re.search("terminated by signal|WARNING", running.log())


@pytest.fixture(params=["off", "on"])
def audited(request, server):
    """With log_rows, pgaudit waits for a statement's end."""
    db = Session(server.connect())
    db.run(f"SET pgaudit.log_rows = {request.param}; SELECT pg_patterns_release()")
    yield db
    db.connection.close()


def audit(server, db, statement):
    """The class and the table of each record."""
    start = len(server.log())
    db.run(statement)
    records = [line.split(",") for line in re.findall("AUDIT: (.*)", server.log()[start:])]
    return sorted((record[3], record[6].removeprefix("public.")) for record in records if record[6])


def test_a_kept_read_is_audited_and_hides_no_write(server, audited):
    update = """UPDATE salaries SET pay = 0
                WHERE id IN (SELECT id FROM patternMatch('own', '{7}', 1))"""
    audited.run("CREATE TEMP TABLE own AS TABLE salaries")
    for cached in (False, True):
        records = audit(server, audited, update)
        assert [(kind, name.split(".")[-1]) for kind, name in records] == [
            ("READ", "own"),
            ("WRITE", "salaries"),
        ]
        assert audited.last_run("cached") == cached


@pytest.mark.parametrize("name", CALLS)
def test_the_cache_changes_no_record(server, audited, name):
    audited.set(cache_size=0)
    plain = audit(server, audited, digest(CALLS[name]))
    assert plain
    audited.run("RESET pg_patterns.cache_size")
    for _ in range(3):
        assert audit(server, audited, digest(CALLS[name])) == plain
    assert audited.last_run("cached")


def test_planning_is_no_read(server, audited):
    call = "knn_join('salaries', 'SELECT * FROM salaries WHERE id < 5', 2)"
    assert audit(server, audited, f"EXPLAIN SELECT * FROM {call}") == []
    assert audited.value(f"SELECT count(*) FROM {call}") == 8


@pytest.mark.parametrize(
    "call",
    [
        NEAREST,
        "knn_join('SELECT id, v FROM docs', "
        "'SELECT g, array_fill(g / 9.0, ARRAY[6])::real[] FROM generate_series(1, 5) g', 2)",
    ],
)
def test_a_search_through_the_index_is_one_read(server, audited, call):
    assert audit(server, audited, f"SELECT * FROM {call}") == [("READ", "docs")]
    assert audited.last_run("kernel").startswith("index")


def test_a_parallel_read_is_counted_and_explained(server, audited):
    audited.run("""SELECT pg_stat_statements_reset(); UPDATE lines SET item = item WHERE basket = 5;
                   SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0""")
    start = len(server.log())
    for _ in range(2):
        audited.run("SELECT FROM mine_itemsets('TABLE  lines', 0.5)")
    assert "pg_patterns packing" in server.log()[start:]
    counted = "SELECT calls, rows FROM pg_stat_statements WHERE query = 'TABLE  lines'"
    assert audited.rows(counted) == [(2, 6000)]


def test_an_error_that_is_never_reached_is_not_raised_for_the_log(audited):
    audited.run("""CREATE FUNCTION pg_temp.broken() RETURNS int STABLE LANGUAGE plpgsql
                   AS 'BEGIN RETURN 1 / 0; END'""")
    rows = "SELECT id, pg_temp.broken() FROM salaries WHERE id < 0"
    assert audited.rows(f"SELECT * FROM patternMatch('{rows}', '{{0}}')") == []

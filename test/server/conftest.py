"""Fixtures for the tests that need several connections, processes or servers."""

import os
from pathlib import Path

import psycopg
import pytest
from calls import TABLES
from connections import Database
from servers import check_log
from shards import running_shards


@pytest.fixture
def database():
    """An empty database with the extension."""
    with Database("server_test") as created:
        yield created


@pytest.fixture
def db(database):
    return database.connect()


@pytest.fixture
def gpu_db(db):
    if not db.is_on_gpu():
        pytest.skip("needs device = gpu")
    return db


@pytest.fixture
def faulty(tables):
    tables.run("LOAD 'pg_patterns'")
    if tables.value("SELECT current_setting('pg_patterns.fault', true)") is None:
        pytest.skip("needs a build with FAULTS=1")
    tables.set(cache_size=0)
    return tables


@pytest.fixture(scope="module")
def shards():
    with running_shards() as running:
        yield running


@pytest.fixture(autouse=True)
def no_backend_crashes():
    log = Path(os.environ["PGHOST"]) / "server.log"
    start = log.stat().st_size
    yield
    psycopg.connect().close()
    with log.open("rb") as lines:
        lines.seek(start)
        check_log(lines.read().decode(errors="replace"))


@pytest.fixture
def rounds():
    """How many times longer than usual a seeded test runs."""
    return 20 if os.environ.get("STRESS") else 1


@pytest.fixture
def real_memory():
    if os.environ.get("SANITIZE"):
        pytest.skip("a sanitizer holds memory of its own")


@pytest.fixture
def stress_only():
    if not os.environ.get("STRESS"):
        pytest.skip("runs under make stress")


@pytest.fixture
def pgvector(db):
    if not db.rows("SELECT FROM pg_available_extensions WHERE name = 'vector'"):
        pytest.skip("needs pgvector")
    db.run("CREATE EXTENSION pg_patterns_vector CASCADE")
    return db


@pytest.fixture
def tables(db):
    db.run(TABLES)
    return db

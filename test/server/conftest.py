"""Fixtures for the tests that need several connections, processes or servers."""

import os
from pathlib import Path

import psycopg
import pytest
from connections import Database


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


@pytest.fixture(autouse=True)
def no_backend_crashes():
    log = Path(os.environ["PGHOST"]) / "server.log"
    start = log.stat().st_size
    yield
    psycopg.connect().close()
    with log.open("rb") as lines:
        lines.seek(start)
        text = lines.read()
    for sign in (
        b"terminated by signal",
        b"Sanitizer",
        b"runtime error:",
        b"resource was not",
        b" leak:",
    ):
        assert sign not in text, text[-3000:].decode(errors="replace")

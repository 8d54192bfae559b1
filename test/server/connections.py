"""Connections and databases, with the few short cuts that the tests share."""

import os
import signal
import subprocess
import time
from pathlib import Path

import psycopg
import pytest
from psycopg.pq import ExecStatus


def status_of(pid):
    return Path(f"/proc/{pid}/status").read_text()


def process_status(pid, field):
    """A number from its /proc status; sizes are in kB."""
    lines = status_of(pid).splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field + ":"))


def is_alive(pid):
    """A process has its sockets open until its last thread has gone, which CUDA can delay."""
    try:
        return process_status(pid, "Threads") > 1 or "zombie" not in status_of(pid)
    except (FileNotFoundError, ProcessLookupError):
        return False


class Session:
    def __init__(self, connection):
        self.connection = connection
        self.pid = connection.info.backend_pid
        self.notices = []
        connection.add_notice_handler(
            lambda notice: self.notices.append((notice.severity, notice.message_primary))
        )

    def rows(self, query, *parameters):
        cursor = self.connection.execute(query, parameters or None, prepare=False)
        return cursor.fetchall() if cursor.pgresult.status == ExecStatus.TUPLES_OK else []

    run = rows

    def value(self, query, *parameters):
        return self.rows(query, *parameters)[0][0]

    def sqlstate(self, query, *parameters):
        """None if the statement succeeds."""
        try:
            self.run(query, *parameters)
        except psycopg.Error as error:
            if error.sqlstate is None:
                raise
            return error.sqlstate
        return None

    def outcome(self, query):
        """All that a client is told: the rows or the error, and the notices."""
        self.notices.clear()
        try:
            told = self.rows(query)
        except psycopg.Error as error:
            if error.sqlstate is None:
                raise
            told = error.sqlstate, error.diag.message_primary, error.diag.message_hint
        return told, list(self.notices)

    def set(self, **settings):
        for name, value in settings.items():
            self.run("SELECT set_config(%s, %s, false)", f"pg_patterns.{name}", str(value))

    def last_run(self, column):
        return self.value(f"SELECT {column} FROM pg_patterns_last_run()")

    def skip_without_icu(self):
        # Unlike "unicode", this collation exists only in a build with ICU.
        if not self.rows("SELECT FROM pg_collation WHERE collname = 'und-x-icu'"):
            pytest.skip("this PostgreSQL has no ICU")

    def is_on_gpu(self):
        return self.value("SELECT current_setting('pg_patterns.device', true)") == "gpu"

    def engine(self, column="pid"):
        """None while no engine runs."""
        return self.value(f"SELECT max({column}) FROM pg_patterns_engine()")

    def end_engine(self):
        """So that the next call gets a new one, with no history."""
        if pid := self.engine():
            os.kill(pid, signal.SIGTERM)
            wait_until(lambda: not is_alive(pid), "the engine has ended")

    def processes(self):
        """Those that work for its calls. The last one computes."""
        engine = self.engine()
        return [self.pid, engine] if engine else [self.pid]

    def process_status(self, field):
        return sum(process_status(pid, field) for pid in self.processes())

    def gpu_kb(self):
        if not self.is_on_gpu():
            return 0
        query = ["--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
        listed = subprocess.check_output(["nvidia-smi", *query], text=True).splitlines()
        own = tuple(f"{pid}," for pid in self.processes())
        return sum(1024 * int(line.split()[1]) for line in listed if line.startswith(own))


class Database:
    def __init__(self, name, options="", setup="CREATE EXTENSION pg_patterns"):
        self.name, self.options, self.setup = name, options, setup
        self.sessions = []

    def connect(self, **options):
        connection = psycopg.connect(dbname=self.name, autocommit=True, **options)
        self.sessions.append(Session(connection))
        return self.sessions[-1]

    def __enter__(self):
        with psycopg.connect(autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {self.name} {self.options}")
        with psycopg.connect(dbname=self.name, autocommit=True) as owner:
            owner.execute(self.setup)
        return self

    def __exit__(self, *_):
        for session in self.sessions:
            session.connection.close()
        with psycopg.connect(autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {self.name} (FORCE)")


def copy_by_dump(source, target):
    dump = subprocess.run(["pg_dump", source.name], check=True, capture_output=True).stdout
    restore = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", target.name]
    subprocess.run(restore, input=dump, check=True, stdout=subprocess.DEVNULL)


def wait_until(condition, what):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.005)
    return result

"""Cancels, terminations and shutdowns end a call and leave nothing running."""

import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest
from calls import CALLS, big_calls, digest
from connections import Session, wait_until
from servers import Server

BIG_CALLS = big_calls(200_000)
ENDLESS_ROWS = "SELECT generate_series(1, 1e15::bigint), 1"
# Far more work than any device can finish while a test waits.
WIDE_ROWS = "SELECT g, g % 1009, array_fill(g / {}, ARRAY[64]) FROM generate_series(1, 300000) g"
ENDLESS_JOIN = f"knn_join('{WIDE_ROWS.format(7)}', '{WIDE_ROWS.format(3)}', 1, 'jensen_shannon')"


def running_threads(pid):
    states = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        # A thread may end at any moment.
        with suppress(FileNotFoundError, ProcessLookupError):
            states.append((thread / "stat").read_text())
    return sum(state.rpartition(")")[2].split()[0] == "R" for state in states)


def activity(observer, pid):
    return observer.value("SELECT max(query) FROM pg_stat_activity WHERE pid = %s", pid) or ""


def wait_until_computing(observer, pid):
    def is_computing():
        text = activity(observer, pid)
        phase = text.partition(",")[0]
        return text.startswith("/*") and "_expr" not in phase and "starting" not in phase

    wait_until(is_computing, "the call computes")


@pytest.mark.parametrize("name", BIG_CALLS)
def test_a_timeout_at_any_moment(db, name, rounds):
    db.set(cache_size=0)
    query = digest(BIG_CALLS[name])
    # The first calls also start CUDA, which may take far longer than the rest.
    assert db.sqlstate(f"SET LOCAL statement_timeout = 1; {query}") == "57014"
    answer = db.value(query)
    db.run(query)
    milliseconds = db.last_run("total_ms")
    chance = random.Random(7)
    outcomes = set()
    for _ in range(6 * rounds):
        timeout = 1 + int(chance.random() * milliseconds)
        outcomes.add(db.sqlstate(f"SET LOCAL statement_timeout = {timeout}; {query}"))
    assert outcomes - {None} == {"57014"}
    processes = db.processes()
    wait_until(lambda: sum(map(running_threads, processes)) == 0, "all threads rest")
    assert db.value(query) == answer


@pytest.mark.parametrize("call", [f"patternMatch('{ENDLESS_ROWS}', '{{0}}', 1)", ENDLESS_JOIN])
def test_progress_shows_and_is_cleared_by_a_cancel(database, tables, call):
    observer = database.connect()
    tables.set(progress="on")
    query = digest(call)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(tables.sqlstate, query)
        try:
            if call == ENDLESS_JOIN:
                wait_until_computing(observer, tables.pid)
            wait_until(lambda: tables.notices, "a notice comes")
            shown = activity(observer, tables.pid)
        finally:
            observer.run("SELECT pg_cancel_backend(%s)", tables.pid)
        assert result.result() == "57014"
    function = call.partition("(")[0].lower()
    assert shown.startswith(f"/* {function}: ")
    assert shown.endswith(f"% */ {query}")
    assert tables.notices[0][1].startswith(f"{function}: ")
    assert activity(observer, tables.pid) == query
    processes = tables.processes()
    wait_until(lambda: sum(map(running_threads, processes)) == 0, "all threads rest")
    assert tables.value(digest(CALLS["knn_join"]))


@pytest.mark.parametrize("ending", ["terminate", "shutdown"])
def test_a_busy_backend_ends_cleanly(ending):
    with Server("busy") as server, ThreadPoolExecutor(1) as pool:
        worker, observer = Session(server.connect()), Session(server.connect())
        worker.run("CREATE EXTENSION pg_patterns")
        result = pool.submit(worker.run, digest(ENDLESS_JOIN))
        try:
            wait_until_computing(observer, worker.pid)
            time.sleep(0.1)
        finally:
            if ending == "terminate":
                assert observer.value("SELECT pg_terminate_backend(%s, 60000)", worker.pid)
            server.stop("fast")
        with pytest.raises(psycopg.OperationalError, match="administrator command"):
            result.result()
        assert "database system is shut down" in server.log()
        assert "abnormal" not in server.log()
        assert "terminated by" not in server.log()


def test_a_small_request_that_means_endless_work_on_a_shard_can_be_cancelled(db):
    """One pattern of a million codes, and then five bytes for each pattern that repeats it."""
    request = "'?<!@>1!2!<]omZ' || repeat('=<', 500000) || repeat(']omZ<', 2000000)"
    query = f"SELECT * FROM pg_patterns_shard_itemsets({request}, 'VALUES (1, 1), (1, 2)')"
    db.set(memory_limit="2GB")
    assert db.sqlstate(f"SET LOCAL statement_timeout = 100; {query}") == "57014"


def test_a_runaway_search_shows_its_level_and_what_it_has_found(database, db):
    observer = database.connect()
    db.set(max_results=2**31 - 1)
    log = "SELECT g, abs(hashint4(g) % 20) FROM generate_series(1, 300000) g"
    call = f"mine_episodes('{log}', min_count => 2, max_span => 60)"
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(db.sqlstate, digest(call))
        try:
            wait_until(
                lambda: re.search(
                    r"level \d+.* \d+ ", activity(observer, db.pid).partition("*/")[0]
                ),
                "a level shows",
            )
        finally:
            observer.run("SELECT pg_cancel_backend(%s)", db.pid)
        assert result.result() == "57014"

"""The engine starts by itself, ends with the server, and may die without harm."""

import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import psycopg
import pytest
from calls import CALLS, big_calls, digest
from connections import Session, is_alive, process_status, wait_until
from servers import Server, run_as_server_user
from test_cancel import ENDLESS_JOIN, running_threads, wait_until_computing

SMALL = "SELECT id FROM knn_join('VALUES (7, 0)', 'VALUES (1, 1)')"


@contextmanager
def own_server(settings=""):
    with Server("own", settings) as server:
        db = Session(server.connect())
        db.run("CREATE EXTENSION pg_patterns")
        yield server, db


def leftovers(folder):
    return list((Path(folder) / "pg_stat_tmp").glob("pg_patterns*"))


def warnings(db):
    return [message for level, message in db.notices if level == "WARNING"]


@pytest.mark.parametrize("name", [name for name in CALLS if not name.endswith("_as")])
def test_a_crash_at_any_point_starts_the_call_over_once(faulty, name):
    query = digest(CALLS[name])
    faulty.set(device="auto", cache_size="1GB")
    answer = faulty.value(query)
    chance, crashes = 1, 0
    while True:
        faulty.run("SELECT pg_patterns_release()")
        faulty.notices.clear()
        engine = faulty.engine()
        faulty.set(fault="engine_crash", fault_at=chance)
        assert faulty.value(query) == answer
        if faulty.engine() == engine:
            break
        # An engine that dies after the last result is no concern of this call.
        assert len(warnings(faulty)) <= 1
        crashes += len(warnings(faulty))
        chance += 1 + chance // 2
    assert crashes >= 3
    assert not warnings(faulty)


def test_a_second_crash_is_an_error(faulty):
    faulty.set(device="auto", fault="every_engine_crashes", fault_at=2)
    assert faulty.sqlstate(SMALL) == "58000"
    assert len(warnings(faulty)) == 1
    faulty.set(fault="none")
    assert faulty.value(SMALL) == 7


def test_under_device_gpu_a_crash_is_an_error(gpu_db, faulty):
    faulty.set(fault="engine_crash", fault_at=2)
    assert faulty.sqlstate(SMALL) == "58000"
    assert not warnings(faulty)


@pytest.mark.parametrize("chance", [2, 3, 6, 12])
def test_starting_over_repeats_no_effect(faulty, chance):
    faulty.run("CREATE SEQUENCE drawn")
    faulty.set(device="auto", fault="engine_crash", fault_at=chance)
    rows = "SELECT nextval('drawn'), 'a'::text FROM generate_series(1, 200000)"
    assert faulty.value(f"SELECT count FROM mine_itemsets($${rows}$$, 1)") == 200000
    assert len(warnings(faulty)) == 1
    assert faulty.value("SELECT last_value FROM drawn") == 200000


def test_an_effect_inside_a_nested_call_is_not_repeated(faulty):
    faulty.run("CREATE SEQUENCE drawn")
    faulty.set(device="auto", fault="engine_crash", fault_at=2)
    inner = "SELECT id, 1 FROM patternMatch($i$SELECT nextval('drawn'), 0$i$, '{0}')"
    assert faulty.sqlstate(f"SELECT * FROM mine_itemsets($${inner}$$, 1)") == "58000"
    assert faulty.value("SELECT last_value FROM drawn") == 1


KILLED_CALLS = [*big_calls(100_000).values(), "patternMatch('wide', array_fill(1, ARRAY[64]), 9)"]
# In parts, so that ONLY can spread the test over several runs side by side.
KILL_PARTS = 6
# On a GPU each kill of the engine costs a start of CUDA, which takes about half a second.
MOST_ROUNDS_ON_GPU = 5


@pytest.mark.parametrize("part", range(KILL_PARTS))
@pytest.mark.parametrize("victim", ["engine", "watcher", "backend"])
def test_kills_at_seeded_moments(database, db, victim, part, rounds):
    chance = random.Random(f"{victim} {part}")
    if db.is_on_gpu() and victim != "backend":
        rounds = min(rounds, MOST_ROUNDS_ON_GPU)
    db.run("""
        CREATE TABLE wide AS
        SELECT g, array_fill(g::real, ARRAY[64]) FROM generate_series(1, 60000) g; ANALYZE wide""")
    with ThreadPoolExecutor(1) as pool:
        for call in KILLED_CALLS[part::KILL_PARTS] * rounds:
            worker = database.connect()
            worker.set(device="auto")
            answer = worker.value(digest(call))
            for _ in range(2 if victim != "backend" else 1):
                seconds = worker.last_run("total_ms") / 1000
                worker.run("SELECT pg_patterns_release()")
                worker.notices.clear()
                engine = wait_until(lambda: db.run(SMALL) and db.engine(), "an engine runs")
                pids = {
                    "engine": engine,
                    "watcher": process_status(engine, "PPid"),
                    "backend": worker.pid,
                }
                result = pool.submit(worker.value, digest(call))
                time.sleep(chance.random() * seconds)
                os.kill(pids[victim], signal.SIGKILL if victim == "engine" else signal.SIGTERM)
                wait_until(lambda pid=pids[victim]: not is_alive(pid), "it has ended")
                with suppress(psycopg.OperationalError) if victim == "backend" else nullcontext():
                    assert result.result(60) == answer
                assert len(warnings(worker)) <= 1
                assert is_alive(engine) == (victim == "backend")
            worker.connection.close()
    db.run(f"{SMALL}; SELECT pg_patterns_release()")
    wait_until(lambda: db.engine("connections") == 1, "the sessions have ended")
    assert len(leftovers(os.environ["PGHOST"])) == 1


def test_a_call_stops_when_its_backend_has_gone_and_holds_up_no_other(database, db):
    db.end_engine()
    worker = database.connect()
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(worker.run, digest(ENDLESS_JOIN))
        wait_until_computing(db, worker.pid)
        assert db.value(digest(big_calls(20_000)["mine_episodes"]))
        assert db.value("SELECT pg_terminate_backend(%s, 60000)", worker.pid)
        assert isinstance(result.exception(), psycopg.OperationalError)
    engine = db.engine()
    wait_until(lambda: running_threads(engine) == 0, "all threads rest")


@pytest.mark.parametrize("mode", ["smart", "fast", "immediate"])
def test_it_ends_with_the_server(mode):
    with own_server() as (server, db):
        db.run(SMALL)
        engine = db.engine()
        db.connection.close()
        server.stop(mode)
        wait_until(lambda: not is_alive(engine), "the engine has ended")
        assert not leftovers(server.folder)
        assert "engine" not in server.log()
        server.start()
        assert Session(server.connect()).value(SMALL) == 7


def test_it_ends_with_a_watcher_that_crashes():
    with own_server() as (server, db):
        db.run(SMALL)
        engine = db.engine()
        os.kill(process_status(engine, "PPid"), signal.SIGKILL)
        wait_until(lambda: not is_alive(engine), "the engine has ended")
        assert not leftovers(server.folder)


def test_a_base_backup_while_it_runs():
    if not (program := shutil.which("pg_basebackup")):
        pytest.skip("needs pg_basebackup")
    with own_server() as (server, db):
        db.run(SMALL)
        copy = server.folder.with_name("backup")
        command = [program, "-h", server.folder, "-D", copy, "--no-sync", "--checkpoint=fast"]
        done = subprocess.run(command, check=True, capture_output=True, text=True)
        left = leftovers(copy)
        shutil.rmtree(copy)
        assert "pg_patterns.sock" not in done.stderr
        assert not left


@contextmanager
def engine_replaced(db, replace):
    """Has replace(bytes) installed as the engine for a while, as `make install` would do it."""
    if os.environ.get("INSTALLED"):
        pytest.skip("needs a private installation")
    program = Path(db.value("SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'"))
    program /= "pg_patterns_engine"
    before = program.rename(program.with_suffix(".before"))
    try:
        program.write_bytes(replace(before.read_bytes()))
        program.chmod(0o755)
        yield
    finally:
        before.rename(program)


def build_id(server, db):
    """It is what a backend says after the magic number."""
    with socket.socket(socket.AF_UNIX) as impostor, ThreadPoolExecutor(1) as pool:
        path = server.folder / "pg_stat_tmp" / "pg_patterns.sock"
        impostor.bind(str(path))
        path.chmod(0o777)
        impostor.listen()
        asked = pool.submit(db.engine)
        with impostor.accept()[0] as link:
            hello = link.recv(40)
        path.unlink()
        assert asked.result() is None
    return hello[8:]


def test_a_newly_installed_engine_takes_over_without_a_warning():
    with own_server() as (_, db):
        db.run(SMALL)
        first = db.engine()
        with engine_replaced(db, lambda program: program):
            wait_until(lambda: db.value(SMALL) == 7 and not is_alive(first), "the first has left")
        assert not db.notices


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_nothing_waits_for_a_hung_engine_without_a_way_out():
    with own_server() as (_, db), ThreadPoolExecutor(1) as pool:
        db.run(SMALL)
        with stopped(db.engine()):
            # Each DROP tells the engine, far more often than a socket can buffer.
            drops = "FOR i IN 1 .. 1500 LOOP CREATE TABLE t (); DROP TABLE t; COMMIT; END LOOP"
            pool.submit(db.run, f"DO 'BEGIN {drops}; END'").result(120)
            for query in (SMALL, "SELECT pg_patterns_engine()", "SELECT pg_patterns_release()"):
                timed = f"SET LOCAL statement_timeout = 50; {query}"
                assert pool.submit(db.sqlstate, timed).result(60) == "57014"
        assert db.value(SMALL) == 7


def test_it_rests_while_it_cannot_accept_a_link(monkeypatch):
    # CUDA would fail for want of descriptors too.
    monkeypatch.setenv("PGOPTIONS", "-c pg_patterns.device=cpu")
    with own_server() as (server, db), ThreadPoolExecutor(1) as pool:
        db.run(SMALL)
        engine = db.engine()

        def limit_files(most):
            script = (
                f"import resource as r; old = r.prlimit({engine}, r.RLIMIT_NOFILE)\n"
                f"r.prlimit({engine}, r.RLIMIT_NOFILE, ({most} or old[1], old[1]))"
            )
            run_as_server_user(sys.executable, "-c", script)

        limit_files(3)
        waiting = pool.submit(Session(server.connect()).value, SMALL)
        try:
            wait_until(lambda: "sleep" in Path(f"/proc/{engine}/wchan").read_text(), "it rests")
        finally:
            limit_files(0)
        assert waiting.result(60) == 7
        assert db.engine() == engine


def test_garbage_on_its_socket():
    """test/unit/engine fuzzes the jobs themselves."""
    with own_server() as (server, db):
        hello = b"pgpttrns" + build_id(server, db)
        db.run(SMALL)
        engine = db.engine()
        (path,) = leftovers(server.folder)
        assert path.stat().st_mode & 0o077 == 0
        chance = random.Random(15)
        messages = [
            chance.choice([b"", hello[:8], hello]) + chance.randbytes(chance.choice([1, 30, 900]))
            for _ in range(300)
        ]
        send = (
            "import contextlib, socket, sys\n"
            "for line in sys.stdin:\n"
            "    with socket.socket(socket.AF_UNIX) as link:\n"
            "        link.connect(sys.argv[1])\n"
            "        link.sendall(bytes.fromhex(line))\n"
            "        link.shutdown(socket.SHUT_WR)\n"
            "        with contextlib.suppress(OSError):\n"
            "            print(link.recv(1))"
        )
        lines = "\n".join(message.hex() for message in messages)
        replies = run_as_server_user(sys.executable, "-c", send, path, input=lines)
        assert "\\x00" in replies, "some were welcome, so that the garbage was read as jobs"
        assert db.value(SMALL) == 7
        assert db.engine() == engine


def test_a_postmaster_that_is_pid_1_with_a_small_dev_shm():
    container = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    mount = "mount -t tmpfs -o size=64m tmpfs /dev/shm"
    if subprocess.run([*container, "sh", "-c", mount], capture_output=True).returncode != 0:
        pytest.skip("needs the right to make namespaces")
    server = Server("contained", "shared_buffers = 16MB")
    server.create()
    with server.run_under([*container, "sh", "-c", f'{mount} && exec "$@"', "sh"]) as process:
        db = Session(wait_until(server.try_connect, "the server is up"))
        db.run("CREATE EXTENSION pg_patterns")
        rows = "SELECT generate_series(1, 300000), array_fill(1::real, ARRAY[100])"
        assert db.rows(f"SELECT * FROM knn_join('{rows}', 'SELECT 1, array_fill(0, ARRAY[100])')")
        assert db.engine("host_bytes") > 100e6
        # The watcher's crash restarts the server, and leaves the engine to the postmaster.
        watcher = f"$(cut -d' ' -f4 /proc/{db.engine()}/stat)"
        with suppress(psycopg.Error):
            db.run(f"COPY (SELECT) TO PROGRAM $$kill -9 {watcher}$$")
        wait_until(lambda: "reinitializing" in server.log(), "the server restarts")
        db = Session(wait_until(server.try_connect, "the server is up again"))
        assert db.value(SMALL) == 7
        with suppress(psycopg.Error):
            db.run("COPY (SELECT) TO PROGRAM 'kill -INT 1'")
        assert process.wait(60) == 0
    log = server.log()
    shutil.rmtree(server.folder)
    # The shutdown may also end the program that asked for it, which is logged without a PID.
    assert re.findall(r"LOG:  (.*) \(PID \d+\) was terminated by signal", log) == [
        'background worker "pg_patterns watcher"'
    ]
    assert not re.search(r"server process .* exited", log)

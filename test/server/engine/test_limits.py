"""The administrator's limits hold against an ordinary role, and the defaults fit the machine."""

import shutil
import subprocess

import psycopg
import pytest
from connections import Session, process_status, wait_until
from servers import Server
from test_engine_memory import join

LIMITS = "pg_patterns.memory_limit = '16MB'\npg_patterns.engine_memory = '64MB'"
TOO_LARGE = f"SELECT * FROM {join(200_000)}"


@pytest.fixture(scope="module", params=["", "shared_preload_libraries = 'pg_patterns'"])
def server(request):
    with Server("limited", f"{LIMITS}\n{request.param}") as running:
        Session(running.connect()).run("""
            CREATE EXTENSION pg_patterns; CREATE ROLE greedy LOGIN; CREATE ROLE trusted LOGIN;
            GRANT SET ON PARAMETER pg_patterns.memory_limit TO trusted""")
        yield running


@pytest.mark.parametrize(
    "option",
    [
        "memory_limit=1",
        "memory_limit=1GB",
        "gpu_memory_limit=1GB",
        "engine=local",
        "engine_memory=1GB",
        "engine_gpu_memory=1GB",
    ],
)
@pytest.mark.parametrize("first", ["SELECT", "SET pg_patterns.memory_limit = '8MB'"])
def test_a_connection_option_without_the_right_ends_the_connection(server, option, first):
    with pytest.raises(psycopg.Error, match=r"permission denied to set|cannot be changed now"):
        db = Session(server.connect(user="greedy", options=f"-c pg_patterns.{option}"))
        db.run(first)
        db.run(TOO_LARGE)


@pytest.mark.parametrize("change", ["memory_limit = '1GB'", "engine = local", "cuda_device = 3"])
def test_a_setting_before_the_first_call_passes_no_limit(server, change):
    db = Session(server.connect(user="greedy"))
    assert db.sqlstate(f"SET pg_patterns.{change}") in (None, "42501")
    db.set(device="auto")
    with pytest.raises(psycopg.Error, match=r"memory_limit \(16 ?MB\) is too small"):
        db.run(TOO_LARGE)
    assert db.value("SHOW pg_patterns.engine") == "shared"
    assert db.sqlstate("SET pg_patterns.engine = local") == "42501"


@pytest.mark.parametrize("user", ["trusted", "postgres"])
def test_a_role_with_the_right_keeps_its_option(server, user):
    db = Session(server.connect(user=user, options="-c pg_patterns.memory_limit=1GB"))
    assert db.value(f"SELECT id FROM {join(60_000)}") == 7
    with pytest.raises(psycopg.Error, match=r"engine_memory \(64 ?MB\) is too small"):
        db.run(TOO_LARGE)


def test_by_default_no_call_takes_half_of_a_container(real_memory):
    memory = 384 << 20
    mount = f"mount -t tmpfs tmpfs /sys/fs/cgroup && echo {memory} >/sys/fs/cgroup/memory.max"
    container = ["unshare", "--mount", "sh", "-c"]
    if subprocess.run([*container, mount], capture_output=True).returncode != 0:
        pytest.skip("needs the right to make namespaces")
    server = Server("small", "shared_buffers = 16MB")
    server.create()
    with server.run_under([*container, f'{mount} && exec "$@"', "sh"]):
        db = Session(wait_until(server.try_connect, "the server is up"))
        db.run("CREATE EXTENSION pg_patterns")
        db.set(device="cpu")
        assert db.value(f"SELECT id FROM {join(200_000)}") == 7
        # The engine holds the rows of a join, and the backend the distinct items of baskets.
        items = "SELECT 1, repeat(md5(generate_series(1, 1000000)::text), 10)"
        assert db.sqlstate(f"SELECT * FROM mine_itemsets('{items}', 1)") == "53200"
        db.set(memory_limit="4GB")
        assert db.sqlstate(f"SELECT * FROM {join(600_000)}") == "53200"
        for pid in db.processes():
            assert process_status(pid, "VmHWM") << 10 < memory / 2
    shutil.rmtree(server.folder)

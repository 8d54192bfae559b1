"""Many clients at once, all on the same device, get only right answers."""

import os
import subprocess

from calls import CALLS, digest


def test_pgbench(database, tables, tmp_path):
    scripts = []
    for name, call in CALLS.items():
        script = tmp_path / f"{name}.sql"
        answer = tables.value(digest(call))
        # A wrong answer divides by zero, which aborts the client.
        script.write_text(f"SELECT 1 / (({digest(call)}) = '{answer}')::int")
        scripts += ["-f", script]
    clients, seconds = ("32", "60") if os.environ.get("STRESS") else ("6", "2")
    command = ["pgbench", "-n", "-c", clients, "-T", seconds, *scripts, database.name]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "actually processed: 0\n" not in result.stdout

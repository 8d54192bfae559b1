"""Every SQL example runs, and prints what the page says it prints."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# A text block right after a SQL block is its output.
EXAMPLE = re.compile(r"^```sql\n(.*?)^```\n(?:\n?```text\n(.*?)^```\n)?", re.S | re.M)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if "```sql" in page.read_text()
]
SCRIPTS = [path for path in sorted(ROOT.glob("examples/*.sql")) if "cluster" not in path.name]
NEXT_BLOCK = "@@next"


def psql(database, script):
    command = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-P", "footer=off", database.name]
    result = subprocess.run(command, input=script, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def cells(table):
    rows = [line for line in table.splitlines() if line.strip("-+ ") and not line.startswith("(")]
    return [[cell.strip() for cell in row.split("|")] for row in rows]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(database, db, page):
    available = {name for (name,) in db.rows("SELECT name FROM pg_available_extensions")}
    db.run("DROP EXTENSION pg_patterns" if page.name == "README.md" else "")
    runnable, absent = [], set()
    for sql, output in EXAMPLE.findall(page.read_text()):
        needed = set(re.findall(r"CREATE EXTENSION (?:IF NOT EXISTS )?(\w+)", sql)) - available
        absent |= needed
        if not needed:
            runnable.append((sql, output))
    printed = psql(database, "".join(f"{sql}\\echo {NEXT_BLOCK}\n" for sql, _ in runnable))
    for (sql, output), actual in zip(runnable, printed.split(NEXT_BLOCK), strict=False):
        assert not output or cells(actual) == cells(output), sql
    if absent:
        pytest.skip(f"the rest passed, but some examples need {', '.join(sorted(absent))}")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_example_script(database, script):
    assert psql(database, script.read_text())


def test_the_demo_finds_what_it_planted(database):
    printed = psql(database, (ROOT / "examples/demo.sql").read_text())
    for planted in ("planted copy", "{basil,mozzarella,tomato}", "{fan_stall,overheat,shutdown}"):
        assert planted in printed
    assert re.search(r"777777 \| +0.00\n.*\n index +\|", printed, re.S)


def test_the_python_client(database, tmp_path):
    pytest.importorskip("matplotlib")
    chart = tmp_path / "chart.png"
    command = [sys.executable, ROOT / "examples/plot_matches.py", f"dbname={database.name}", chart]
    subprocess.run(command, check=True)
    assert chart.read_bytes().startswith(b"\x89PNG")

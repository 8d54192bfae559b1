"""Every SQL example runs, and prints what the page says it prints."""

import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from connections import Database

ROOT = Path(__file__).parents[2]
# A text block right after a SQL block is its output.
EXAMPLE = re.compile(r"^```sql\n(.*?)^```\n(?:\n?```text\n(.*?)^```\n)?", re.S | re.M)
PYTHON_EXAMPLE = re.compile(r"^```python\n(.*?)^```\n```text\n(.*?)^```\n", re.S | re.M)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if "```sql" in page.read_text()
]
SCRIPTS = [path for path in sorted(ROOT.glob("examples/*.sql")) if "cluster" not in path.name]
NEXT_BLOCK = "@@next"
# PostGIS refuses to install while pgaudit logs DDL, as it does with HOOKED=1.
INSTALLS_POSTGIS = re.compile(r"CREATE EXTENSION (?:IF NOT EXISTS )?postgis;")
UNAUDITED = r"SET pgaudit.log = none; \g<0> RESET pgaudit.log;"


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
    script = "".join(f"{sql}\\echo {NEXT_BLOCK}\n" for sql, _ in runnable)
    printed = psql(database, INSTALLS_POSTGIS.sub(UNAUDITED, script))
    for (sql, output), actual in zip(runnable, printed.split(NEXT_BLOCK), strict=False):
        assert not output or cells(actual) == cells(output), sql
    if absent:
        pytest.skip(f"the rest passed, but some examples need {', '.join(sorted(absent))}")


@pytest.mark.parametrize("client", ["psycopg", "sqlalchemy", "pandas"])
def test_the_page_on_clients(database, client):
    pytest.importorskip(client)
    if client != "psycopg":
        pytest.importorskip("sqlalchemy", minversion="2")
    page = (ROOT / "docs/clients.md").read_text()
    psql(database, EXAMPLE.search(page)[1])
    section = re.split(f"^## {client}$", page, flags=re.I | re.M)[1]
    code, output = PYTHON_EXAMPLE.search(section).groups()
    environment = os.environ | {"PGDATABASE": database.name}
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == output
    )


def test_the_figures_are_those_that_were_measured(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    publish = importlib.import_module("publish")
    tables = publish.load(publish.PUBLISHED)
    for page in publish.pages():
        assert publish.render(page, tables) == page.read_text(), page


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in anchors, (page, path, anchor)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_example_script(database, script):
    assert psql(database, script.read_text())


def test_the_demo_finds_what_it_planted(database):
    printed = psql(database, (ROOT / "examples/demo.sql").read_text())
    for planted in ("planted copy", "{basil,mozzarella,tomato}", "{fan_stall,overheat,shutdown}"):
        assert planted in printed
    assert re.search(r"777777 \| +0.00\n.*\n index +\|", printed, re.S)
    assert re.findall(r"(\d) \| {gin,tonic}", printed) == ["2"]
    assert re.findall(r"\| +20\d\d \| (\d+) \| (\d+)\n", printed) == [
        ("20", "70"),
        ("50", "50"),
        ("80", "30"),
    ]


def test_the_python_client(database, tmp_path):
    pytest.importorskip("matplotlib")
    chart = tmp_path / "chart.png"
    command = [sys.executable, ROOT / "examples/plot_matches.py", f"dbname={database.name}", chart]
    subprocess.run(command, check=True)
    assert chart.read_bytes().startswith(b"\x89PNG")


def test_the_page_on_pipelines_restores_as_it_says(database, tmp_path):
    page = (ROOT / "docs/pipelines.md").read_text()
    psql(database, "".join(sql for sql, _ in EXAMPLE.findall(page)))
    commands = re.search(r"^```sh\n(.*?)^```", page, re.S | re.M)[1]
    with Database("copy", setup="") as copy:
        commands = commands.replace(" shop ", f" {database.name} ")
        subprocess.run(["sh", "-ec", commands], cwd=tmp_path, check=True)
        assert copy.connect().rows("SELECT itemset FROM hubs") == [(["tea"],)]

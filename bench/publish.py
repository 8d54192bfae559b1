"""Takes measured tables into docs/performance/results.jsonl, and renders the manual from that.

A page asks for a table with a line <!-- table: TITLE -->, or for its chart with
<!-- chart: TITLE -->. What follows, up to <!-- end -->, is written here.
"""

import argparse
import os
import re
from pathlib import Path

from results import Table, load, save

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "docs/performance"
PUBLISHED = FOLDER / "results.jsonl"
REQUEST = re.compile(
    r"^<!-- (table|chart): (.+?) -->\n(?:(?:(?!<!--).*\n)*<!-- end -->\n)?", re.MULTILINE
)


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def rank(table: Table) -> tuple[str, bool, float]:
    """A table replaces one of the same rank. The first of a title is the one in its chart."""
    return table.title, table.conditions.gpu is None, -table.conditions.scale


def titled(tables: list[Table], title: str) -> list[Table]:
    return sorted((table for table in tables if table.title == title), key=rank)


def render(page: Path, tables: list[Table]) -> str:
    def answer(request: re.Match[str]) -> str:
        kind, title = request.groups()
        found = titled(tables, title)
        if not found:
            body = "*Not measured yet.*\n"
        elif kind == "chart":
            chart = os.path.relpath(FOLDER / found[0].chart_name(), page.parent)
            body = f"![{title}]({chart})\n"
        else:
            body = "\n".join(f"*{table.conditions}*\n\n{table.markdown()}" for table in found)
        return f"<!-- {kind}: {title} -->\n\n{body}\n<!-- end -->\n"

    return REQUEST.sub(answer, page.read_text())


def main() -> None:
    # Rendering alone, as the tests do, needs no matplotlib.
    from charts import draw_charts

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*", type=Path, help="files that make bench has written")
    files = [PUBLISHED, *parser.parse_args().results]
    requests = {request for page in pages() for request in REQUEST.findall(page.read_text())}
    wanted = {title for _, title in requests}
    newest = {rank(table): table for path in files for table in load(path)}
    tables = [table for _, table in sorted(newest.items()) if table.title in wanted]
    for page, rendered in [(page, render(page, tables)) for page in pages()]:
        page.write_text(rendered)
    save(tables, PUBLISHED)
    charted = [titled(tables, title)[:1] for kind, title in requests if kind == "chart"]
    draw_charts([table for first in charted for table in first], FOLDER)
    for title in sorted(wanted - {table.title for table in tables}):
        print(f"Not measured: {title}")


if __name__ == "__main__":
    main()

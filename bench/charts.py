"""Draws each table of timings as a bar chart, and each of recall as curves."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from results import Table, format_cell


def time_columns(table: Table) -> list[int]:
    if "MB" in table.title:
        return []
    return [
        column
        for column, name in enumerate(table.header)
        if "MB" not in name and any(isinstance(row[column], float) for row in table.rows)
    ]


def draw(table: Table, columns: list[int]) -> Figure:
    height = 1.3 + len(table.rows) * (0.12 + 0.17 * len(columns))
    figure = Figure(figsize=(8, height), layout="constrained")
    axes = figure.subplots()
    thickness = 0.8 / len(columns)
    for number, column in enumerate(columns):
        cells = [(place, row[column]) for place, row in enumerate(table.rows)]
        times = {place: cell for place, cell in cells if isinstance(cell, float) and cell > 0}
        places = [place - 0.4 + (number + 0.5) * thickness for place in times]
        bars = axes.barh(places, list(times.values()), thickness, label=table.header[column])
        axes.bar_label(bars, [format_cell(time) for time in times.values()], padding=3, size=8)
    labels = [", ".join(map(format_cell, row[: columns[0]])) for row in table.rows]
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xscale="log", xlabel="milliseconds", title=table.title)
    axes.margins(x=0.15)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def draw_recall(table: Table) -> Figure:
    """From rows of (data, index, recall, searches a second), with one plot for each data."""
    labels = list(dict.fromkeys(row[0] for row in table.rows))
    figure = Figure(figsize=(1 + 4 * len(labels), 3.5), layout="constrained")
    for axes, label in zip(figure.subplots(1, len(labels), squeeze=False)[0], labels, strict=True):
        lines: dict[str, list[tuple[float, float]]] = {}
        for _, index, recall, rate in (map(str, row) for row in table.rows if row[0] == label):
            lines.setdefault(index.split(",")[0], []).append((float(recall), float(rate)))
        for name, points in lines.items():
            axes.plot(*zip(*points, strict=True), "o-", label=name)
        axes.set(ylim=(0, None), xlabel="recall", ylabel="searches a second", title=label)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    return figure


def draw_charts(tables: list[Table], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "pg_patterns"}):
        for table in tables:
            if "recall" in table.header:
                figure = draw_recall(table)
            elif columns := time_columns(table):
                figure = draw(table, columns)
            else:
                continue
            figure.savefig(folder / table.chart_name(), metadata={"Date": None})
    print(f"\nThe charts are in {folder}.")

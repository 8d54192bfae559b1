"""Runs benchmarks against the database that PGHOST and its kin name.

Each module here that defines WORKLOADS, a dict from names to functions of a Bench, adds to them.
"""

import argparse
import importlib
import os
import platform
import re
import time
from collections.abc import Callable
from pathlib import Path

import psycopg
from charts import draw_charts
from harness import Bench, Row
from results import Conditions


def find_workloads() -> dict[str, Callable[[Bench], None]]:
    found: dict[str, Callable[[Bench], None]] = {}
    for path in sorted(Path(__file__).parent.glob("*.py")):
        if "\nWORKLOADS" in path.read_text():
            found |= importlib.import_module(path.stem).WORKLOADS
    return found


def conditions_of(
    connection: psycopg.Connection[Row], cores: int, scale: float, runs: int
) -> Conditions:
    connection.execute("LOAD 'pg_patterns'")
    ((gpu, postgres),) = connection.execute(
        """SELECT (SELECT min(name) FROM pg_patterns_devices()),
                  split_part(current_setting('server_version'), ' ', 1)"""
    )
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    model = re.sub(r"\(R\)| Processor", "", cpu[1]) if cpu else platform.machine()
    return Conditions(gpu, model, cores, postgres, scale, runs)


def start_cuda(bench: Bench) -> None:
    """Listing the devices has loaded the driver already."""
    with psycopg.connect(autocommit=True, options="-c pg_patterns.device=gpu") as fresh:
        start = time.perf_counter()
        fresh.execute("SELECT * FROM patternMatch('VALUES (1, 0)', '{0}')")
        print(f"Starting CUDA takes {1000 * (time.perf_counter() - start):.0f} ms.")


def main() -> None:
    workloads = find_workloads()
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("workload", nargs="*", help=f"default: all of {', '.join(workloads)}")
    parser.add_argument("--scale", type=float, default=1 if cores >= 8 else 0.1, help="of the rows")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--devices", default="gpu,cpu")
    parser.add_argument("--data", type=Path, help="a folder with the public basket sets")
    parser.add_argument(
        "--results",
        type=Path,
        default=Path("build/bench/results.jsonl"),
        help="charts go beside it",
    )
    options = parser.parse_args()
    if unknown := set(options.workload) - set(workloads):
        parser.error(f"unknown workload {', '.join(sorted(unknown))}")

    with psycopg.connect(autocommit=True) as connection:
        conditions = conditions_of(connection, cores, options.scale, options.runs)
        print(f"{conditions}. Times are in ms.")
        devices = [name for name in options.devices.split(",") if conditions.gpu or name != "gpu"]
        bench = Bench(connection, conditions, options.data, devices, options.results)
        if "gpu" in bench.devices:
            start_cuda(bench)
        for name in options.workload or workloads:
            workloads[name](bench)
    draw_charts(bench.tables, options.results.parent)


if __name__ == "__main__":
    main()

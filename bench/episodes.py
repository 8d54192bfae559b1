"""Episodes: random letters, a log of alarms, and how well the kernel and the device are chosen."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from harness import Bench, Timing, ratio, require_same, time_in_turns
from loading import load_table
from numpy.typing import NDArray

KERNELS = ["thread", "thread_buffered", "block", "block_buffered", "indexed"]
BLOCK_SIZES = [32, 64, 128, 256, 512]
LETTERS = 393_019
ALARMS = 10_000_000
ALARM_TYPES = 200
ALARM_LIMITS = "0.001, max_span => 180, max_gap => 60"
PLANTED = [(150, 31, 77), (190, 12, 101, 64), (45, 170, 8, 133, 92)]
# Enough to tell two results apart.
DIGEST = "count(*), sum(count), sum(sequences)"


def load_letters(bench: Bench, rows: int) -> NDArray[np.uint8]:
    codes = bench.random().integers(0, 26, rows, np.uint8)
    positions = np.arange(rows, dtype=np.int32)
    load_table(bench, "letter_log", at=positions, letter=(codes + ord("A")).view("S1"))
    bench.sql("""
        CREATE TABLE IF NOT EXISTS words AS
        WITH RECURSIVE w(episode) AS (
          SELECT '{}'::text[] UNION ALL
          SELECT episode || chr(c) FROM w, generate_series(65, 90) c
          WHERE cardinality(episode) < 3 AND chr(c) <> ALL (episode))
        SELECT episode FROM w ORDER BY 1""")
    return codes


def count_by_scanning(codes: NDArray[np.uint8], word: str) -> int:
    """The definition, for a log without ties or limits."""
    wanted = [ord(letter) - ord("A") for letter in word]
    matched = 0
    for code in codes.tolist():
        matched += code == wanted[matched % len(wanted)]
    return matched // len(wanted)


def count_words(level: int) -> str:
    words = f"SELECT * FROM words WHERE cardinality(episode) = {level}"
    return f"SELECT {DIGEST} FROM count_episodes('letter_log', '{words}')"


def mine_letters(level: int = 3) -> str:
    arguments = f"min_count => 1, max_size => {level}, repeats => false"
    return f"SELECT {DIGEST} FROM mine_episodes('letter_log', {arguments})"


def time_on_devices(bench: Bench, title: str, events: int, query: str) -> None:
    """Reports a first and a repeated call on each device, and checks that all agree."""
    rows: list[Sequence[object]] = []
    timings: dict[str, Timing] = {}
    for device in bench.devices:
        with bench.settings(device=device, cache_size="2GB"):
            first = bench.time_sql(query, first=True)
            with bench.settings(max_parallel_workers_per_gather=8):
                parallel = bench.time_sql(query, first=True)
            again = timings[device] = bench.time_sql(query)
        require_same(title, parallel.rows, again.rows)
        require_same(title, first.rows, again.rows)
        require_same(title, again.rows, timings[bench.devices[0]].rows)
        times = [first.total_ms, parallel.total_ms, again.total_ms, again.compute_ms]
        rows.append([device, events, again.rows[0][0], *times])
    header = [
        "device",
        "events",
        "episodes",
        "first call",
        "with 8 workers",
        "repeated call",
        "its compute",
    ]
    bench.report(title, header, rows)
    if timings.keys() == {"gpu", "cpu"}:
        speedup = ratio(timings["cpu"].compute_ms, timings["gpu"].compute_ms)
        print(f"\nOnce the log is resident, the GPU computes {speedup} as fast as the CPU.")


def letters(bench: Bench) -> None:
    codes = load_letters(bench, bench.scaled(LETTERS))
    for word in ["Q", "ZA", "GPU"]:
        ours = bench.sql(
            "SELECT count FROM count_episodes('letter_log', %s)",
            [f"SELECT regexp_split_to_array('{word}', '')"],
        )
        require_same(word, ours[0][0], count_by_scanning(codes, word))
    time_on_devices(bench, "letters: all episodes of up to 3", len(codes), mine_letters())


def letter_kernels(bench: Bench) -> None:
    if "gpu" not in bench.devices:
        return
    load_letters(bench, bench.scaled(LETTERS))
    rows: list[Sequence[object]] = []
    for level in (1, 2, 3):
        with bench.settings(device="cpu"):
            expected = bench.sql(count_words(level))
        for kernel in KERNELS:
            row: list[object] = [f"{kernel}, level {level}"]
            # Sweeps share out their work by warps, so the size of a block means nothing to them.
            for size in [0] if kernel == "indexed" else [0, *BLOCK_SIZES]:
                timing = bench.time_with(
                    count_words(level), device="gpu", episode_kernel=kernel, episode_block_size=size
                )
                require_same(kernel, timing.rows, expected)
                row.append(timing.compute_ms)
            rows.append(row + [""] * (2 + len(BLOCK_SIZES) - len(row)))
    header = ["kernel", "chosen size", *(f"{size} threads" for size in BLOCK_SIZES)]
    bench.report("letters: counting one level, by kernel and block size", header, rows)


def load_alarms(bench: Bench, rows: int, sequences: int) -> None:
    """Zipf-distributed alarms, ten seconds apart on average, a few per cent in planted episodes."""
    random = bench.random()
    weights = 1 / np.arange(1, ALARM_TYPES + 1)
    alarm = random.choice(ALARM_TYPES, rows, p=weights / weights.sum()).astype(np.int32)
    wait = np.rint(random.exponential(10, rows)).astype(np.int64)
    for episode in PLANTED:
        starts = random.integers(0, max(1, rows - 2 * len(episode)), rows // 300)
        for step, event in enumerate(episode):
            alarm[starts + 2 * step] = event
    device = (np.arange(rows) * sequences // rows).astype(np.int32)
    clock = np.cumsum(wait)
    at = (clock - clock[np.searchsorted(device, device)]).astype(np.int32)
    # A real log is written in order of time, with its devices mixed.
    order = np.argsort(at, kind="stable")
    load_table(bench, "alarm_log", device=device[order], at=at[order], alarm=alarm[order])


def mine_alarms(columns: str = DIGEST) -> str:
    return f"SELECT {columns} FROM mine_episodes('alarm_log', {ALARM_LIMITS})"


def candidates_of(frequent: set[tuple[Any, ...]]) -> int:
    """The episodes whose prefix and suffix are both frequent."""
    extensions = Counter(episode[:-1] for episode in frequent)
    return ALARM_TYPES + sum(extensions[episode[1:]] for episode in frequent)


def alarms(bench: Bench) -> None:
    rows = bench.scaled(ALARMS)
    load_alarms(bench, rows, bench.scaled(1000))
    frequent = {tuple(episode) for (episode,) in bench.sql(mine_alarms("episode::int[]"))}
    require_same(
        "planted episodes", [episode for episode in PLANTED if episode in frequent], PLANTED
    )
    time_on_devices(bench, "alarms: on each device", rows, mine_alarms())
    print(f"The search counts {candidates_of(frequent):,} candidates.")


def alarm_sets(bench: Bench) -> None:
    rows = bench.scaled(ALARMS) // 10
    load_alarms(bench, rows, bench.scaled(100))
    arguments = "0.001, max_span => 100, ordered => false"
    query = f"SELECT {DIGEST} FROM mine_episodes('alarm_log', {arguments})"
    time_on_devices(bench, "alarms: unordered episodes", rows, query)


def alarm_shapes(bench: Bench) -> None:
    """Growth with the number of events, and the same events in one sequence or in very many."""
    most = bench.scaled(ALARMS)
    table: list[Sequence[object]] = []
    shapes = [(most // 100, 10_000), (most // 10, 10_000), (most, 10_000), (most, most), (most, 10)]
    for rows, length in shapes:
        sequences = max(1, rows // length)
        load_alarms(bench, rows, sequences)
        row: list[object] = [f"{rows:,} in {sequences:,}"]
        answers = []
        for device in bench.devices:
            with bench.settings(device=device, cache_size="2GB"):
                first = bench.time_sql(mine_alarms(), first=True, runs=1)
                again = bench.time_sql(mine_alarms())
            answers.append(again.rows)
            require_same("alarms", again.rows, answers[0])
            row += [first.total_ms, again.compute_ms, first.last_run["peak_bytes"] / 2**20]
        table.append(row)
    measures = ["first call", "compute", "peak MB"]
    header = ["events in sequences", *(f"{d} {m}" for d in bench.devices for m in measures)]
    bench.report("alarms: other sizes and shapes", header, table)


def episode_choice(bench: Bench) -> None:
    """`auto` beside every forced choice, with CUDA started and the log resident."""
    if "gpu" not in bench.devices:
        return
    table: list[Sequence[object]] = []

    def compare(label: str, query: str, kernels: list[str]) -> None:
        time_with = partial(bench.time_with, query)
        choices = {k: partial(time_with, device="gpu", episode_kernel=k) for k in kernels}
        choices |= {on: partial(time_with, device=on) for on in ("gpu", "cpu", "auto")}
        times = {name: timing.total_ms for name, timing in time_in_turns(choices).items()}
        on_gpu, on_cpu, chosen = times["gpu"], times["cpu"], times["auto"]
        best = min(kernels, key=lambda kernel: times[kernel])
        losses = [ratio(on_gpu, times[best]), ratio(chosen, min(on_gpu, on_cpu))]
        table.append([label, best, times[best], on_gpu, on_cpu, chosen, *losses])

    for rows in (1000, 30_000, bench.scaled(LETTERS)):
        load_letters(bench, rows)
        for level in (1, 2, 3):
            compare(f"{rows:,} letters, to level {level}", mine_letters(level), KERNELS)
    for rows in (10_000, 100_000, bench.scaled(ALARMS) // 10):
        load_alarms(bench, rows, max(1, rows // 10_000))
        # The scanning kernels would take seconds.
        compare(f"{rows:,} alarms", mine_alarms(), KERNELS if rows <= 10_000 else ["indexed"])
    header = ["call", "best kernel", "its time", "gpu", "cpu", "auto", "kernel loss", "device loss"]
    bench.report("episodes: auto beside the forced choices, whole repeated calls", header, table)


WORKLOADS = {
    "letters": letters,
    "letter_kernels": letter_kernels,
    "alarms": alarms,
    "alarm_sets": alarm_sets,
    "alarm_shapes": alarm_shapes,
    "episode_choice": episode_choice,
}

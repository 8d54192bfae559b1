"""Christian Borgelt's miners, which are given lists in memory and return one."""

import gc
import multiprocessing
import time
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait

from harness import peer

from baskets.data import Baskets

MINERS = ("fpgrowth", "eclat")


@dataclass
class PeerRun:
    miner: str
    ms: float
    totals: tuple[int, int]  # how many sets some basket lacks, and the sum of their counts


def run(
    miner: str, baskets: Sequence[Sequence[object]], count: int, kind: str, *, collect: bool
) -> PeerRun | None:
    """With `collect`, Python's default, its collector walks the result as that grows."""
    if (fim := peer("fim")) is None:
        return None
    if not collect:
        gc.disable()
    start = time.perf_counter()
    target = {"all": "s", "closed": "c", "maximal": "m"}[kind]
    found = getattr(fim, miner)(baskets, target=target, supp=-count, report="a")
    ms = 1000 * (time.perf_counter() - start)
    counts = [own for _, own in found if own < len(baskets)]
    gc.enable()
    return PeerRun(miner, ms, (len(counts), sum(counts)))


def _run_and_send(miner: str, baskets: list[list[int]], count: int, pipe: Connection) -> None:
    pipe.send(run(miner, baskets, count, "all", collect=False))


def race(baskets: Baskets, count: int) -> PeerRun | None:
    """One run of the faster miner. They take minutes, so both start together and one is stopped."""
    if peer("fim") is None:
        return None
    gc.disable()
    lists = baskets.as_lists()
    context = multiprocessing.get_context("fork")
    results, pipe = context.Pipe(duplex=False)
    racers = [context.Process(target=_run_and_send, args=(m, lists, count, pipe)) for m in MINERS]
    try:
        for racer in racers:
            racer.start()
        pipe.close()
        wait([results])
        winner: PeerRun = results.recv()
        return winner
    finally:
        for racer in racers:
            racer.kill()
            racer.join()
        gc.enable()

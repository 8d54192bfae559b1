"""Generated and public baskets."""

import lzma
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CHUNK = 100_000


@dataclass
class Baskets:
    """Each basket takes its length from `items`, in turn."""

    items: NDArray[np.int16]
    lengths: NDArray[np.int64]

    @staticmethod
    def join(chunks: list[NDArray[np.bool_]]) -> "Baskets":
        items = [(np.flatnonzero(chunk) % chunk.shape[1]).astype(np.int16) for chunk in chunks]
        lengths = [np.count_nonzero(chunk, axis=1) for chunk in chunks]
        return Baskets(np.concatenate(items), np.concatenate(lengths))

    def as_lists(self) -> list[list[int]]:
        items = self.items.tolist()
        ends = np.cumsum(self.lengths).tolist()
        return [items[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _chunk_sizes(count: int) -> list[int]:
    return [min(CHUNK, count - start) for start in range(0, count, CHUNK)]


def _quest_patterns(random: np.random.Generator, count: int, items: int) -> list[NDArray[np.int64]]:
    """Each has about ten items, of which about half come from the one before."""
    patterns = [np.empty(0, np.int64)]
    for size in 1 + random.poisson(9, count):
        kept = random.permutation(patterns[-1])[: round(size * min(1, random.exponential(0.5)))]
        fresh = random.permutation(np.setdiff1d(np.arange(items), kept))[: size - len(kept)]
        patterns.append(np.concatenate([kept, fresh]))
    return patterns[1:]


def quest(random: np.random.Generator, count: int) -> Baskets:
    """T40 I10 with 1,000 items and 2,000 patterns, after Agrawal and Srikant (1994)."""
    items, shuffles = 1000, 64
    patterns = _quest_patterns(random, 2000, items)
    sizes = np.array([len(pattern) for pattern in patterns])
    weights = random.exponential(size=len(patterns))
    corruption = random.normal(0.5, 0.1, len(patterns)).clip(0, 0.99)
    # A corrupted pattern is the start of one of its shuffles.
    shuffled = np.zeros((len(patterns), shuffles, sizes.max()), np.int16)
    for own, pattern in zip(shuffled, patterns, strict=True):
        own[:, : len(pattern)] = random.permuted(np.tile(pattern, (shuffles, 1)), axis=1)

    chunks = []
    for baskets in _chunk_sizes(count):
        ends = np.cumsum(random.poisson(40, baskets))
        picks = random.choice(len(patterns), 6 * baskets + 100, p=weights / weights.sum())
        kept = (sizes[picks] + 1 - random.geometric(1 - corruption[picks])).clip(0)
        # A pattern that overflows a basket goes where most of it lies.
        owners = np.searchsorted(ends, np.cumsum(kept) - kept // 2)
        picks, kept, owners = (values[owners < baskets] for values in (picks, kept, owners))
        picked = shuffled[picks, random.integers(shuffles, size=len(picks))]
        holds = np.zeros((baskets, items), np.bool_)
        holds[np.repeat(owners, kept), picked[np.arange(sizes.max()) < kept[:, None]]] = True
        chunks.append(Baskets.join([holds]))
    return Baskets(
        np.concatenate([chunk.items for chunk in chunks]),
        np.concatenate([chunk.lengths for chunk in chunks]),
    )


def dense(random: np.random.Generator, count: int) -> Baskets:
    """100 items. A basket follows one of eight profiles, each with 20 items that it favours."""
    chances = np.full((8, 100), 0.08)
    for profile in chances:
        profile[random.choice(100, 20, replace=False)] = random.uniform(0.6, 0.95, 20)
    limits = (256 * chances).astype(np.uint8)
    return Baskets.join(
        [
            random.integers(256, size=(baskets, 100), dtype=np.uint8)
            < limits[random.integers(len(limits), size=baskets)]
            for baskets in _chunk_sizes(count)
        ]
    )


def read_public(folder: Path | None, name: str) -> list[list[str]] | None:
    """NAME.txt.xz has a line for each basket, with commas between the items."""
    if folder is None or not (path := folder / f"{name}.txt.xz").exists():
        return None
    with lzma.open(path, "rt") as lines:
        return [line.rstrip("\n").split(",") for line in lines]

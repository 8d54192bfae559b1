"""The peers' neighbours under l2. Each gives its milliseconds and its answers."""

from typing import Any

import numpy as np
from harness import Bench, peer
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Found = tuple[float | None, NDArray[Any] | None]
MISSING: Found = (None, None)
TORCH_TILE_BYTES = 4 << 30


def torch_neighbours(bench: Bench, table: Matrix, queries: Matrix, k: int, dtype: str) -> Found:
    """A matrix product and top-k, with both inputs on the GPU already."""
    torch = peer("torch")
    if torch is None or "gpu" not in bench.devices or not torch.cuda.is_available():
        return MISSING
    rows, asked = (
        torch.from_numpy(side).to("cuda", getattr(torch, dtype)) for side in (table, queries)
    )

    def search() -> Any:
        norms = rows.square().sum(1)
        parts = [
            torch.addmm(norms, part, rows.T, alpha=-2).topk(k, largest=False).indices
            for part in asked.split(max(1, TORCH_TILE_BYTES // (rows.element_size() * len(table))))
        ]
        return torch.cat(parts).cpu().numpy()

    search()
    found = bench.time_peer(search)
    torch.cuda.empty_cache()
    return found


def faiss_neighbours(bench: Bench, table: Matrix, queries: Matrix, k: int) -> Found:
    faiss = peer("faiss")
    if faiss is None:
        return MISSING
    index = faiss.IndexFlatL2(table.shape[1])
    index.add(table)
    return bench.time_peer(lambda: index.search(queries, k)[1])


def scikit_labels(
    bench: Bench, table: NDArray[Any], labels: NDArray[Any], queries: NDArray[Any], k: int
) -> Found:
    """Brute force on all cores. It gives the predicted labels."""
    neighbors = peer("sklearn.neighbors")
    if neighbors is None:
        return MISSING
    model = neighbors.KNeighborsClassifier(k, algorithm="brute", n_jobs=-1)
    return bench.time_peer(lambda: model.fit(table, labels).predict(queries))


def recall(ours: NDArray[Any], theirs: NDArray[Any]) -> str:
    return f"{np.mean((ours[:, :, None] == theirs[:, None, :]).any(2)):.3f}"


def require_agreement(what: str, ours: NDArray[Any], theirs: NDArray[Any] | None) -> None:
    """The peers' products round, so they may swap a few rows that are nearly as near."""
    if theirs is not None and (share := float(np.mean(ours == theirs))) < 0.999:
        raise SystemExit(f"{what}: only {share:.2%} of the answers agree")

"""The peers' neighbours under l2. Each gives its milliseconds and its answers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from harness import Bench, peer
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Found = tuple[float | None, NDArray[Any] | None]
MISSING: Found = (None, None)
TORCH_TILE_BYTES = 4 << 30


def time_on_gpu(
    bench: Bench, module: str, work: Callable[..., Any], *inputs: Matrix, dtype: str = "float32"
) -> Found:
    """Times work(module, tensor, ...) after a warm-up, with its inputs on the GPU already."""
    torch, library = peer("torch"), peer(module)
    if torch is None or library is None or not torch.cuda.is_available():
        return MISSING
    tensors = [
        torch.tensor(matrix, dtype=getattr(torch, dtype), device="cuda") for matrix in inputs
    ]

    def finish() -> Any:
        result = work(library, *tensors)
        torch.cuda.synchronize()
        return result

    finish()
    ms, result = bench.time_peer(finish)
    del tensors[:]
    torch.cuda.empty_cache()
    return ms, result.cpu().numpy()


def torch_neighbours(bench: Bench, table: Matrix, queries: Matrix, k: int) -> Found:
    """A matrix product and top-k."""

    def search(torch: Any, rows: Any, asked: Any) -> Any:
        norms = rows.square().sum(1)
        parts = asked.split(max(1, TORCH_TILE_BYTES // (rows.element_size() * len(rows))))
        scores = (torch.addmm(norms, part, rows.T, alpha=-2) for part in parts)
        return torch.cat([each.topk(k, largest=False).indices for each in scores])

    return time_on_gpu(bench, "torch", search, table, queries)


def flashlib_neighbours(bench: Bench, table: Matrix, queries: Matrix, k: int, dtype: str) -> Found:
    def search(flashlib: Any, rows: Any, asked: Any) -> Any:
        return flashlib.flash_knn(asked, rows, k, return_distances=False)

    return time_on_gpu(bench, "flashlib", search, table, queries, dtype=dtype)


def faiss_neighbours(bench: Bench, table: Matrix, queries: Matrix, k: int) -> Found:
    faiss = peer("faiss")
    if faiss is None:
        return MISSING
    index = faiss.IndexFlatL2(table.shape[1])
    index.add(table)
    return bench.time_peer(lambda: index.search(queries, k)[1], 1)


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


def require_same_neighbours(
    what: str, table: Matrix, queries: Matrix, ours: NDArray[Any], theirs: NDArray[Any] | None
) -> None:
    """No peer finds nearer rows, and all but FlashLib, which rounds more, find rows as near."""
    if theirs is None:
        return
    own, other = (
        np.sort(np.square(table[ids] - queries[:, None], dtype=np.float64).sum(2))
        for ids in (ours, theirs)
    )
    is_near = what.startswith("FlashLib") or np.allclose(own, other, 1e-4, 1e-5)
    if not is_near or (own > other * (1 + 1e-6)).any():
        raise SystemExit(f"{what}: the distances of the neighbours differ")


def require_agreement(what: str, ours: NDArray[Any], theirs: NDArray[Any] | None) -> None:
    """The peers' products round, so they may swap a few rows that are nearly as near."""
    if theirs is not None and (share := float(np.mean(ours == theirs))) < 0.999:
        raise SystemExit(f"{what}: only {share:.2%} of the answers agree")

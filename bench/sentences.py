"""Real sentence embeddings: all-MiniLM-L6-v2 on passages of the installed Python packages."""

import re
import sysconfig
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from harness import peer
from numpy.typing import NDArray

Matrix = NDArray[np.float32]

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
QUERIES = 10_000
MOST_ROWS = {"cuda": 1_000_000, "cpu": 100_000}
# One file in so many gives queries and no rows.
QUERY_FILES = 50
BATCH = 1024
# The queries, then the rows. A host without the model can use the file of another.
KEPT = Path("build/sentences.npy")


def passages_of(path: Path) -> list[str]:
    """The file's paragraphs of prose or code that have eight words or more."""
    blocks = re.split(r"\n\s*\n", path.read_text(errors="replace"))
    passages = (" ".join(block.split())[:400] for block in blocks)
    return [text for text in passages if len(re.findall("[A-Za-z]{2,}", text)) >= 8]


def passages(most_rows: int) -> list[str]:
    """Distinct, and in random order: the queries, then the rows."""
    folders = {sysconfig.get_path(name) for name in ("stdlib", "purelib")}
    paths = sorted({path for folder in folders for path in Path(folder).rglob("*.py")})
    found: list[dict[str, None]] = [{}, {}]
    with ProcessPoolExecutor() as pool:
        files = pool.map(passages_of, filter(Path.is_file, paths), chunksize=100)
        for number, texts in enumerate(files):
            found[number % QUERY_FILES != 0] |= dict.fromkeys(texts)
    asked, rows = [text for text in found[0] if text not in found[1]], list(found[1])
    random = np.random.default_rng(2012)
    if len(asked) < QUERIES:
        raise SystemExit("The installed Python packages have too few passages to embed.")
    return [
        texts[place]
        for texts, count in [(asked, QUERIES), (rows, most_rows)]
        for place in random.permutation(len(texts))[:count]
    ]


@cache
def _tokenizer() -> Any:
    tokenizer = import_module("transformers").AutoTokenizer.from_pretrained(MODEL).backend_tokenizer
    tokenizer.enable_truncation(128)
    tokenizer.enable_padding(pad_to_multiple_of=16)
    return tokenizer


def tokens_of(texts: list[str]) -> NDArray[np.int32]:
    return np.array([each.ids for each in _tokenizer().encode_batch_fast(texts)], np.int32)


def embed(torch: Any, transformers: Any) -> Matrix:
    """The mean of each passage's tokens, scaled to length 1, as the model's card asks."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    texts = passages(MOST_ROWS[device])
    model = transformers.AutoModel.from_pretrained(MODEL)
    # Passages of one length share a batch, so that little of it is padding.
    order = np.argsort([len(text) for text in texts])
    batches = ([texts[i] for i in order[at : at + BATCH]] for at in range(0, len(texts), BATCH))
    parts = []
    # One process would make the tokens more slowly than a GPU embeds them.
    with ProcessPoolExecutor() as pool, torch.inference_mode():
        all_tokens = pool.map(tokens_of, batches)
        model.to(device, torch.float16 if device == "cuda" else torch.float32)
        for tokens in all_tokens:
            ids = torch.from_numpy(tokens).to(device)
            is_token = ids != 0
            total = (model(ids, is_token).last_hidden_state.float() * is_token[..., None]).sum(1)
            parts.append(torch.nn.functional.normalize(total))
        vectors = torch.cat(parts)[torch.from_numpy(np.argsort(order))]
    return np.asarray(vectors.cpu())


@cache
def _all() -> Matrix | None:
    if not KEPT.exists():
        torch, transformers = peer("torch"), peer("transformers")
        if torch is None or transformers is None:
            print("\nThe sentence embeddings need torch and transformers, which are missing.")
            return None
        KEPT.parent.mkdir(exist_ok=True)
        np.save(KEPT, embed(torch, transformers))
    return np.asarray(np.load(KEPT, mmap_mode="r"))


def embeddings(count: int) -> Matrix | None:
    """At most `count` rows of 384 numbers. None without the packages that make them."""
    return None if (vectors := _all()) is None else vectors[QUERIES : QUERIES + count]


def queries(count: int) -> Matrix:
    """From files that gave no row. Call embeddings() first."""
    vectors = _all()
    assert vectors is not None
    return vectors[: min(count, QUERIES)]

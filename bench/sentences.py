"""Real sentence embeddings: all-MiniLM-L6-v2 on the comments of Python's standard library."""

import re
import sysconfig
from pathlib import Path

import numpy as np
from harness import peer
from numpy.typing import NDArray

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MOST_SENTENCES = 21_000
# They take minutes to compute, and a host without the model can use another's.
KEPT = Path("build/sentences.npy")


def sentences() -> list[str]:
    found: set[str] = set()
    for path in Path(sysconfig.get_path("stdlib")).rglob("*.py"):
        if "site-packages" not in path.parts:
            prose = re.sub(r"[\s#]+", " ", path.read_text(errors="replace"))
            found.update(re.findall(r"\b[A-Z][a-z]*(?: [\w,'()-]+){4,30}\.", prose))
    return sorted(found)


def embeddings(random: np.random.Generator) -> NDArray[np.float32] | None:
    """In random order. None without the package sentence-transformers."""
    if not KEPT.exists():
        if (package := peer("sentence_transformers")) is None:
            return None
        texts = sentences()
        chosen = [texts[place] for place in random.permutation(len(texts))[:MOST_SENTENCES]]
        KEPT.parent.mkdir(exist_ok=True)
        np.save(KEPT, package.SentenceTransformer(MODEL).encode(chosen))
    return np.asarray(np.load(KEPT), np.float32)

"""Finds the topics among some embeddings, names each by its most typical text, and plots them.

    python3 plot_topics.py "dbname=mine" topics.png

It needs psycopg, NumPy and matplotlib, and a database with the extension.
"""

import sys
import zlib

import numpy as np
import psycopg
from matplotlib.figure import Figure
from numpy.typing import NDArray

SUBJECTS = [
    "invoice refund charged twice payment card receipt",
    "password login locked account reset code email",
    "parcel late courier tracking address delivery lost",
    "screen cracked battery charger broken warranty repair",
]

TOPICS = """
    SELECT cluster, (array_agg(body ORDER BY distance, id))[1], array_agg(id)
    FROM kmeans_clusters('SELECT id, embedding FROM tickets', %s, 'cosine') JOIN tickets USING (id)
    GROUP BY cluster ORDER BY cluster"""


def embed(text: str) -> NDArray[np.float64]:
    """Stands in for a language model: the sum of a random vector for each word."""
    words = [np.random.default_rng(zlib.crc32(word.encode())) for word in text.split()]
    vector: NDArray[np.float64] = np.sum([word.normal(size=64) for word in words], axis=0)
    return vector


def main(connection_string: str, picture: str) -> None:
    random = np.random.default_rng(1)
    texts = [" ".join(random.choice(words.split(), 4, replace=False)) for words in 150 * SUBJECTS]
    vectors = np.array([embed(text) for text in texts])
    with psycopg.connect(connection_string) as connection:
        connection.execute("CREATE TEMP TABLE tickets (id int, body text, embedding real[])")
        connection.cursor().executemany(
            "INSERT INTO tickets VALUES (%s, %s, %s)",
            zip(range(len(texts)), texts, vectors.tolist(), strict=True),
        )
        topics = connection.execute(TOPICS, [len(SUBJECTS)]).fetchall()

    # The two directions in which the embeddings differ most.
    places = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)[0][:, :2]
    figure = Figure(figsize=(8, 6), layout="tight")
    axes = figure.subplots()
    for cluster, typical, ids in topics:
        print(f"topic {cluster}: {len(ids)} tickets like '{typical}'")
        axes.scatter(places[ids, 0], places[ids, 1], s=12, label=typical)
    axes.legend(title="most typical ticket")
    figure.savefig(picture)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])

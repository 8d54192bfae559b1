"""LangChain's store, with its own table and index. Only the method's name is changed."""

import time

import psycopg
from langchain_core.embeddings import Embeddings
from langchain_postgres import PGEngine, PGVectorStore
from langchain_postgres.v2.indexes import HNSWIndex, HNSWQueryOptions


class Numbers(Embeddings):
    def embed_query(self, text):
        return [50, int(text) % 97, int(text) // 97]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


engine = PGEngine.from_connection_string("postgresql+psycopg:///app")
engine.init_vectorstore_table("chunks", vector_size=3)
store = PGVectorStore.create_sync(
    engine, Numbers(), "chunks", index_query_options=HNSWQueryOptions()
)
store.apply_vector_index(HNSWIndex(index_type="patterns"))
store.add_texts(["4000", "4001"], [{"kind": "new"}] * 2)
with psycopg.connect(dbname="app", autocommit=True) as admin:
    admin.execute("""
        INSERT INTO chunks
        SELECT gen_random_uuid(), g, ARRAY[50, g % 97, g / 97], json_build_object('kind', g % 2)
        FROM generate_series(1, 9000) g WHERE g NOT IN (4000, 4001); ANALYZE""")
    found = store.similarity_search_with_score("4000", k=3)
    assert found[0][0].page_content == "4000" and found[0][1] < 1e-6 < found[1][1]
    far = store.similarity_search("1", k=2, filter={"kind": "new"})
    assert [document.page_content for document in far] == ["4000", "4001"]
    # The store's connection reports its scans when it is idle.
    deadline = time.monotonic() + 60
    scans = "SELECT sum(idx_scan) FROM pg_stat_user_indexes WHERE indexrelname ~ 'vectorindex'"
    while not admin.execute(scans).fetchone()[0]:
        assert time.monotonic() < deadline
        store.similarity_search("7")

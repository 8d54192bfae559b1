"""The index's files: those of an earlier build, and damaged ones."""

import gzip
import random
import struct
from pathlib import Path

import psycopg
import pytest
from connections import Session
from indexes import by_index, check_order, distance
from servers import Server

PAGE = 8192
STORED = Path(__file__).parents[1] / "stored"

# The table of the stored files. It must never change, since they name its rows by their places.
# The heap holds only the ids, from which an expression gives every kind of row and key.
TABLE = """
    CREATE FUNCTION features(id int) RETURNS real[] IMMUTABLE RETURN CASE id
      WHEN 1 THEN NULL WHEN 2 THEN '{1,NULL,3}' WHEN 3 THEN array_fill(3, ARRAY[4500])
      ELSE ARRAY[id % 17, id % 19 / 4.0, -id] END::real[];
    CREATE TABLE docs AS SELECT generate_series(1, 300) AS id;
    CREATE INDEX docs_index ON docs USING patterns (
      features(id), nullif(id % 5, 0), (id % 2 = 0), (date '2026-01-01' + id),
      (timestamp '2026-01-01' + id * interval '1 min'), (chr(65 + id % 3)),
      (md5((id % 4)::text)::uuid))"""
CONDITIONS = {
    "nullif(id % 5, 0) = 2": 60,
    "(id % 2 = 0) = (SELECT true)": 150,
    "date '2026-01-01' + id > date '2026-10-18'": 10,
    "timestamp '2026-01-01' + id * interval '1 min' >= timestamp '2026-01-01 04:56'": 5,
    "chr(65 + id % 3) = 'B'": 100,
    "md5((id % 4)::text)::uuid = md5('1')::uuid": 75,
}
ORDER = distance([5, 2, -100], "features(id)")


@pytest.fixture(scope="module")
def server():
    with Server("files") as running:
        Session(running.connect()).run("CREATE EXTENSION pg_patterns")
        yield running


class Files:
    """Writes the files of the indexes while the server is stopped."""

    def __init__(self, server, count):
        self.server, self.db = server, Session(server.connect())
        self.schemas = [f"s{number}" for number in range(count)]
        for schema in self.schemas:
            self.db.run(f"DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}")
            self.use(schema).run(TABLE)
        path = "SELECT pg_relation_filepath(%s)"
        self.paths = [server.folder / self.db.value(path, f"{s}.docs_index") for s in self.schemas]

    def use(self, schema):
        self.db.run(f"SET search_path = {schema}, public")
        return self.db

    def rewrite(self, changes):
        self.server.stop()
        for path, change in zip(self.paths, changes, strict=True):
            path.write_bytes(change(bytearray(path.read_bytes())))
        self.server.start()
        self.db = Session(self.server.connect())


@pytest.mark.parametrize("stored", sorted(STORED.glob("*.gz")), ids=lambda path: path.name)
def test_a_stored_index_is_still_read_and_written(server, stored):
    files = Files(server, 1)
    files.rewrite([lambda _: gzip.decompress(stored.read_bytes())])
    db = files.use("s0")
    assert len(check_order(db, ORDER, limit="ALL")) == 300
    for where, rows in CONDITIONS.items():
        assert len(check_order(db, ORDER, where, "ALL")) == rows
        with by_index(db):
            plan = db.rows(f"EXPLAIN SELECT FROM docs WHERE {where} ORDER BY {ORDER}")
        assert "Index Cond" in str(plan)
    assert check_order(db, distance([3] * 4500, "features(id)"), "id = 3") == [(0, 3)]
    db.run("DELETE FROM docs WHERE id % 3 = 0")
    db.run("VACUUM docs")
    db.run("INSERT INTO docs SELECT generate_series(301, 500)")
    assert len(check_order(db, ORDER, limit="ALL")) == 400


def overwrite(place, new):
    def change(file):
        file[place : place + len(new)] = new
        return file

    return change


def flip(place):
    return lambda file: overwrite(place, bytes([file[place] ^ 0x10]))(file)


def test_damage_and_unknown_versions_say_to_reindex(server):
    draw = random.Random(16)
    damages = {
        "version": overwrite(28, struct.pack("I", 2)),
        "magic": flip(24),
        "count of pages": flip(36),
        "summary": flip(PAGE + 30),
        "pd_lower": flip(2 * PAGE + 13),
        "line pointer": flip(2 * PAGE + 25),
        "stamp": flip(3 * PAGE - 12),
        "zeros": overwrite(2 * PAGE, bytes(PAGE)),
        "a page in another's place": lambda file: overwrite(2 * PAGE, file[-PAGE:])(file),
        "no last page": lambda file: file[:-PAGE],
        "no pages": lambda file: b"",
        **{f"page {n}": overwrite(n * PAGE, draw.randbytes(PAGE)) for n in range(5)},
        **{
            f"row {n}": flip(draw.randrange(2, 6) * PAGE + draw.randrange(6000, 8170))
            for n in range(9)
        },
    }
    files = Files(server, len(damages))
    files.rewrite(damages.values())
    for schema, name in zip(files.schemas, damages, strict=True):
        db = files.use(schema)
        with pytest.raises(psycopg.Error) as raised:
            check_order(db, ORDER, limit="ALL")
        assert "REINDEX" in (raised.value.diag.message_hint or ""), (name, raised.value)
        assert ("format version 2" in str(raised.value)) == (name == "version")
        # Writes either do not come upon the damage, or fail in the same way.
        for write in (
            "INSERT INTO docs VALUES (3)",
            "DELETE FROM docs WHERE id = 3",
            "VACUUM docs",
        ):
            assert db.sqlstate(write) in (None, "XX001", "XX002", "55000")
        db.run("REINDEX INDEX docs_index")
        assert len(check_order(db, ORDER, limit="ALL")) == 299
    assert "terminated by signal" not in server.log()

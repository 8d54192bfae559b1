"""A coordinator and four shards. The coordinator also holds the union of each table."""

import os
from contextlib import ExitStack, contextmanager

import psycopg
import pytest
from connections import Database, Session
from servers import Server

COUNT = 4
SETUP = "CREATE EXTENSION pg_patterns_cluster CASCADE"

# SQL that places a row by its integer `key`.
LAYOUTS = {
    "even": "key % 4",
    "uneven": "CASE key WHEN 1 THEN 3 ELSE greatest(key % 10 - 7, 0) END",
    "ranges": "least(key / 90, 2)",
    "one": "2",
}


class Shards:
    def __init__(self, database, servers):
        self.database, self.servers = database, servers
        self.db = database.connect()

    def address(self, shard, extra=""):
        folder, options = self.servers[shard].folder, os.environ.get("PGOPTIONS", "").strip()
        return f"host={folder} dbname=postgres options='{options} {extra}'"

    def define(self, name, addresses, db=None, user="postgres"):
        db = db or self.db
        partitions = ", ".join(f"p{i} $${address}$$" for i, address in enumerate(addresses))
        db.run(
            f"""CREATE SERVER {name} FOREIGN DATA WRAPPER plproxy
                OPTIONS (modular_mapping '1', {partitions});
                CREATE USER MAPPING FOR PUBLIC SERVER {name} OPTIONS (user '{user}')"""
        )

    def on_shard(self, shard, query):
        with self.servers[shard].connect() as connection:
            return Session(connection).rows(query)

    def on_shards(self, query):
        return [self.on_shard(shard, query) for shard in range(COUNT)]

    def everywhere(self, query):
        self.db.run(query)
        self.on_shards(query)

    def load(self, name, columns, query, layout="even"):
        """The first column is `key`. `layout` is one of LAYOUTS, or SQL like theirs."""
        self.everywhere(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} (key int, {columns})")
        self.db.run(f"SELECT setseed(0.5); INSERT INTO {name} {query}")
        place = f"coalesce({LAYOUTS.get(layout, layout)}, 0)"
        for shard, server in enumerate(self.servers):
            export = f"COPY (SELECT * FROM {name} WHERE {place} = {shard}) TO STDOUT"
            with (
                server.connect() as connection,
                self.db.connection.cursor().copy(export) as source,
                connection.cursor().copy(f"COPY {name} FROM STDIN") as target,
            ):
                for chunk in source:
                    target.write(chunk)

    def same(self, function, arguments, db=None):
        """Asserts the plain function's rows, in its order, and returns them."""
        db = db or self.db
        expected = db.rows(f"SELECT * FROM {function}({arguments})")
        assert db.rows(f"SELECT * FROM cluster_{function}('shards', {arguments})") == expected
        return expected

    def errors(self, function, arguments, name="shards"):
        """The plain function's error, and the sharded function's."""
        calls = (f"{function}({arguments})", f"cluster_{function}('{name}', {arguments})")
        return [error_of(self.db, f"SELECT * FROM {call}") for call in calls]


def error_of(db, query):
    with pytest.raises(psycopg.Error) as raised:
        db.run(query)
    return raised.value.diag


def require_plproxy():
    with psycopg.connect() as admin:
        if not admin.execute("SELECT FROM pg_available_extensions WHERE name = 'plproxy'").rowcount:
            pytest.skip("needs PL/Proxy")


@contextmanager
def running_shards():
    require_plproxy()
    with ExitStack() as stack:
        servers = [stack.enter_context(Server(f"shard{shard}")) for shard in range(COUNT)]
        shards = Shards(stack.enter_context(Database("coordinator", setup=SETUP)), servers)
        shards.on_shards("CREATE EXTENSION pg_patterns")
        shards.define("shards", [shards.address(shard) for shard in range(COUNT)])
        yield shards
        for server in servers:
            assert "terminated by signal" not in server.log()

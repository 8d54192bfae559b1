"""Seeded random arguments, column types and values crash nothing and give no internal error."""

import random
import re

import pytest
from calls import CALLS
from families import FAMILIES

INTEGERS = ["0", "1", "2", "3", "7", "-1", "2147483647", "-2147483648"]
BIG_INTEGERS = [*INTEGERS, "9223372036854775807", "-9223372036854775808", "4294967296"]
REALS = ["0", "-0", "1", "0.5", "2", "-1", "1e-40", "3e38", "NaN", "Infinity", "-Infinity"]
DOUBLES = [*REALS, "1e-320", "1.7e308", "-1.7e308", "1e18"]
VALUES = {
    "int": INTEGERS,
    "smallint": ["0", "1", "-32768", "32767"],
    "bigint": BIG_INTEGERS,
    "real": REALS,
    "float8": DOUBLES,
    "numeric": [*DOUBLES, "1e400", "0.0000005", "1.00"],
    "text": ["", "a", "b", "1", 'é"\\', "NULL", "1 min"],
    "bool": ["t", "f"],
    "uuid": ["0" * 32, "f" * 32],
    "date": ["2024-01-01", "2024-01-02", "4713-01-01 BC", "5874897-12-31", "infinity"],
    "timestamptz": ["2024-01-01", "2024-01-01 00:00:01", "294276-01-01", "-infinity"],
    "interval": ["1 s", "0", "-1 day", "1 month", "2147483647 days"],
    "xid": ["1", "2"],
    "json": ["{}"],
    "point": ["(1,2)"],
}
OPTIONS = {
    "missing": "impute skip",
    "weights": "uniform distance linear",
    "kind": "all closed maximal",
    "frequency": "non_overlapped minimal sequences",
}
SIGNATURE = """
    SELECT (SELECT array_agg(ARRAY[proargnames[n], format_type(type, NULL)] ORDER BY n)
            FROM unnest(proargtypes::oid[]) WITH ORDINALITY t(type, n)), pronargs - pronargdefaults
    FROM pg_proc WHERE proname = lower(%s)"""


class Fuzzer:
    """Mostly makes what the contract accepts, so that calls get past the first check."""

    NUMBERS = ("int", "smallint", "bigint", "real", "float8", "numeric")

    def __init__(self, name):
        self.random = random.Random(name)
        self.family = next(family for family in FAMILIES if name in family.CALLS)
        self.options = OPTIONS | getattr(self.family, "OPTIONS", {})
        self.values = VALUES | getattr(self.family, "VALUES", {})

    def rarely(self):
        return self.random.random() < 0.06

    def any_type(self, usual=tuple(VALUES)):
        if self.rarely():
            return self.random.choice(list(VALUES)) + self.random.choice(["", "[]"])
        return self.random.choice(usual)

    def literal(self, kind, length=2):
        if self.rarely():
            return f"NULL::{kind}"
        if kind.endswith("[]"):
            length = self.random.randint(0, 4) if self.rarely() else length
            return f"ARRAY[{', '.join(self.literal(kind[:-2]) for _ in range(length))}]::{kind}"
        values = self.values[kind]
        return (
            f"'{self.random.choice(values[:5] if self.random.random() < 0.8 else values)}'::{kind}"
        )

    def table(self, types):
        types = [*types, "int"] if self.rarely() else types
        rows = [", ".join(map(self.literal, types)) for _ in range(self.random.randint(1, 9))]
        return f"$q$SELECT * FROM (VALUES ({'), ('.join(rows)})) t WHERE {not self.rarely()}$q$"

    def argument(self, name, kind, shapes, limit_type):
        if name.endswith("_expr"):
            return self.table(shapes[name])
        if name in self.options and not self.rarely():
            return f"'{self.random.choice(self.options[name].split())}'"
        if kind == "anyelement":
            return f"NULL::{self.any_type(['int', 'bigint'])}"
        aliases = {"double precision": "float8", "integer": "int", "boolean": "bool"}
        for long, short in (aliases | {"anycompatible": limit_type}).items():
            kind = kind.replace(long, short)
        return self.literal(kind)

    def call(self, function, arguments, required):
        shapes = self.family.shapes(self, function)
        limit_type = self.any_type(["int", "float8", "numeric", "interval", "text"])
        given = [
            f"{name} => {self.argument(name, kind, shapes, limit_type)}"
            for number, (name, kind) in enumerate(arguments)
            if number < required or self.random.random() < (0.8 if name == "min_count" else 0.2)
        ]
        return f"SELECT count(r::text) FROM {function.split('__')[0]}({', '.join(given)}) r"


@pytest.mark.parametrize("function", CALLS)
def test_fuzz(db, function, rounds):
    arguments, required = db.rows(SIGNATURE, function.split("__")[0])[0]
    fuzzer = Fuzzer(function)
    db.set(max_results=100_000)
    db.run("SET statement_timeout = '60s'")
    answered = 0
    for _ in range(300 * rounds):
        query = fuzzer.call(function, arguments, required)
        outcome = db.sqlstate(query)
        assert outcome is None or outcome[:2] in ("22", "42", "54"), query
        answered += outcome is None
    assert answered >= 15 * rounds


@pytest.mark.parametrize("function", CALLS)
def test_table_of_gives_what_the_query_does(db, function, rounds):
    """Rows, errors and notices, for the columns as one row and as several arguments."""
    arguments, required = db.rows(SIGNATURE, function.split("__")[0])[0]
    fuzzer = Fuzzer(function)
    db.set(max_results=100_000)

    def as_value(found):
        width = len(db.connection.execute(f"{found[1]} LIMIT 0").description)
        columns = ", ".join(f"column{i + 1}" for i in range(width))
        is_row = fuzzer.random.random() < 0.5
        return f"(SELECT table_of({'q' if is_row else columns}) FROM ({found[1]}) q)"

    answered = 0
    for _ in range(100 * rounds):
        query = fuzzer.call(function, arguments, required).replace("count(r::text)", "r::text")
        expected = db.outcome(query)
        assert db.outcome(re.sub(r"\$q\$(.*?)\$q\$", as_value, query)) == expected, query
        answered += isinstance(expected[0], list)
    assert answered >= 2 * rounds


def shard_request(choose):
    """A request in the format of src/core/shards/protocol.h, now and then damaged."""

    def number(value):
        return (
            chr(ord("<") + value)
            if value < 32
            else chr(ord("]") + value % 32) + number(value // 32)
        )

    def small():
        return number(choose.choice([0, 1, 1, 2, 3, 2**31 - 1, 2**64 - 1, 200]))

    def pattern():
        size = choose.randint(1, 4)
        return number(0) + number(size) + "".join(number(choose.randrange(4)) for _ in range(size))

    items = number(4) + "".join(choose.choice(["0", "1", "01", "2", "99"]) + "!" for _ in range(4))
    search = "".join(small() for _ in range(4)) + "".join(choose.choices("<=", k=2))
    bodies = [small(), search, items + items, search + items, items + pattern() + pattern()]
    bodies += [small() + small(), small() + small(), items]
    kind = choose.randrange(len(bodies))
    request = list(number(3) + number(0) + "!" + number(kind) + bodies[kind])
    if choose.random() < 0.3:
        request[choose.randrange(len(request))] = choose.choice(["", *"<=>[]|!#é"])
    return "".join(request)


@pytest.mark.parametrize(
    "call",
    [
        "itemsets(%s, 'SELECT at, event FROM events', '{1}')",
        "episodes(%s, 'events', max_span => 1, ends_with => '2')",
        "episodes(%s, 'events', max_span => 0, ordered => false)",
    ],
)
def test_requests_to_a_shard(tables, call, rounds):
    choose = random.Random(call)
    answered = 0
    for _ in range(400 * rounds):
        query = "SELECT * FROM pg_patterns_shard_" + call % f"'{shard_request(choose)}'"
        outcome = tables.sqlstate(query)
        assert outcome in (None, "22023"), query
        answered += outcome is None
    assert answered >= 200 * rounds
    assert tables.sqlstate("SELECT * FROM pg_patterns_shard_" + call % "NULL") == "22023"

"""One call of every function, on small seeded tables."""

from families import FAMILIES, RELEASED

TABLES = "SELECT setseed(0.5);" + "".join(family.TABLES for family in FAMILIES)
CALLS = {name: call for family in FAMILIES for name, call in family.CALLS.items()}
# Those that version 0.1.0 can answer.
RELEASED_CALLS = {name: call for family in RELEASED for name, call in family.CALLS.items()}


def digest(call):
    """A query for a hash of the call's rows, in their order."""
    return f"SELECT md5(string_agg(r::text, ' ')) FROM {call} r"


def big_calls(rows):
    """Calls that need no table and take memory in proportion to `rows`."""
    return {name: call for family in FAMILIES for name, call in family.big_calls(rows).items()}

TABLES = ""  # statements, each ending in a semicolon
CALLS = {}  # name: call. A name is a function's, or "function__variant"; the fuzzer also reads VALUES, if there is one
OPTIONS = {}  # for the fuzzer: an argument's name, and words that it takes, for these CALLS


def big_calls(rows):
    return {}


def shapes(fuzzer, name):
    """Column types for each table expression of one of CALLS."""
    raise NotImplementedError

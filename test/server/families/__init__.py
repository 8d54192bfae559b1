"""What the tests that run every function need to know of each family.

TABLES       statements that make small seeded tables
CALLS        a call on those for each function, named after it or as function__variant
big_calls()  calls that need no table and take memory in proportion to `rows`
shapes()     the column types of each table expression, for the fuzzer
OPTIONS      if there are any, the words that an argument takes
VALUES       if it needs its own, the fuzzer's values of a type
"""

from families import bits, clusters, episodes, itemsets, matching, rules, sequences, series

RELEASED = [matching, itemsets, episodes]
FAMILIES = [*RELEASED, rules, sequences, series, bits, clusters]

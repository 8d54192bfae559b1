"""Searches that skip pairs, through SQL: they run when they should, and change no answer."""


def test_single_patterns_get_boxes_once_they_come_often(db):
    db.set(device="cpu")
    db.run("""
        CREATE TABLE places AS
        SELECT g AS id, hashint4(g) % 1000 AS x, hashint4(-g) % 1000 AS y
        FROM generate_series(1, 20000) g""")
    db.run("VACUUM ANALYZE places")
    expected = db.rows("SELECT id FROM places ORDER BY abs(x - 5) + abs(y - 7), id LIMIT 9")
    kernels = []
    for _ in range(40):
        assert db.rows("SELECT id FROM patternMatch('places', '{5,7}', 9, 'l1')") == expected
        kernels.append(db.last_run("kernel"))
    assert (kernels[0], kernels[-1]) == ("scan", "boxes")


def test_an_index_that_is_searched_often_reads_short_rows(db):
    db.set(device="cpu")
    db.run("""
        CREATE FUNCTION falling(seed int) RETURNS real[] IMMUTABLE
          RETURN ARRAY(SELECT hashint4(seed * 64 + i) / 2e9 * 0.7::float8 ^ i
                       FROM generate_series(0, 63) i)::real[];
        CREATE TABLE docs AS SELECT g AS id, falling(g) AS v FROM generate_series(1, 34000) g;
        CREATE INDEX ON docs USING patterns (v)""")
    db.run("VACUUM ANALYZE docs")
    query = "SELECT id, distance FROM patternMatch('SELECT id, v FROM docs', falling({}), 10)"
    before = [db.rows(query.format(-seed)) for seed in range(130)]
    assert [db.rows(query.format(-seed)) for seed in range(130)] == before
    assert db.last_run("kernel") == "index, axes"
    db.run("INSERT INTO docs VALUES (0, falling(-7))")
    assert db.rows(query.format(-7)) == [(0, 0.0), *before[7][:9]]

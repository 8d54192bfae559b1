"""pgvector's own queries, in exactly the order of its own operators."""

import psycopg
import pytest
from connections import Database, copy_by_dump
from indexes import by_index, by_reading, check_call, check_order, create_docs, numbers, plan_of

OPERATORS = ["<->", "<=>", "<#>", "<+>"]
ONES = "'[1,1,1,1,1,1]'"

# Each gives column i of row g.
DATA = {
    "uniform": "random() - 0.5",
    "large offset": "3000 + random()",
    "outliers": "random() * CASE WHEN random() < 0.001 THEN 6e4 ELSE 1 END",
    "near duplicates": "sin(i) * (1 + random() * 1e-4)",
    "all equal": "sin(i)",
    "zeros": "floor(random() * 1.01)",
}


def fill(db, of_type, width, value, rows=1200):
    db.run(
        f"""SELECT setseed(0.16); DROP TABLE IF EXISTS docs;
            CREATE TABLE docs AS SELECT g AS id, g % 7 AS note,
              ARRAY(SELECT {value} FROM generate_series(1, {width}) i WHERE g > 0)::{of_type} AS v
            FROM generate_series(1, {rows}) g;
            INSERT INTO docs VALUES (0, 0, NULL), (-1, 0, array_fill(0, ARRAY[{width}]));
            CREATE INDEX ON docs USING patterns (v)"""
    )


def check_operators(db, ids):
    for operator in OPERATORS:
        for id in ids:
            order = f"v {operator} (SELECT v FROM docs WHERE id = {id})"
            for limit in (10, "ALL"):
                check_order(db, order, limit=limit)


@pytest.mark.parametrize("of_type", ["vector", "halfvec"])
@pytest.mark.parametrize("data", DATA)
def test_the_order_is_the_operators_own(pgvector, of_type, data):
    fill(pgvector, of_type, 97, DATA[data])
    check_operators(pgvector, [5, -1, 0])


def test_overflow_and_underflow(pgvector):
    fill(pgvector, "vector", 5, "(random() - 0.3) * 10.0 ^ (g % 74 - 35)")
    check_operators(pgvector, [1, 12, 20, 35, 50, 54, 73])


def test_similar_rows_of_768_values(pgvector):
    """The true cosine order has many inversions against <=> here."""
    fill(pgvector, "vector", 768, "sin(i) + random() / 300", rows=600)
    check_order(pgvector, "v <=> (SELECT v FROM docs WHERE id = 9)", "note <> 2", "ALL")


def test_rows_of_other_dimensions_fail_only_if_they_are_selected(pgvector):
    create_docs(pgvector, of_type="vector")
    pgvector.run("INSERT INTO docs VALUES (-1, 3, 9, '[1,2]'), (-2, 3, 9, '[5,6]')")
    check_order(pgvector, f"v <-> {ONES}", "note < 9")
    assert [id for _, id in check_order(pgvector, "v <-> '[5,5]'", "note = 9")] == [-2, -1]
    with by_index(pgvector), pytest.raises(psycopg.DataError, match="different vector dimensions"):
        pgvector.run(f"SELECT id FROM docs ORDER BY v <-> {ONES} LIMIT 1")


def test_the_planner_takes_it_where_it_pays(pgvector):
    db = pgvector
    create_docs(db, rows=20000, width=64, of_type="vector(64)")
    db.run("CREATE INDEX ON docs (id)")
    order = "ORDER BY v <=> (SELECT v FROM docs WHERE id = 1)"
    for query, takes_it in [
        (f"{order} LIMIT 10", True),
        (f"WHERE tenant = 7 {order} LIMIT 10", True),
        (f"WHERE note = 1 {order} LIMIT 10", True),
        (f"WHERE id < 20 {order} LIMIT 10", False),
        (order, False),
        (f"{order} DESC LIMIT 10", False),
    ]:
        assert ("docs_index" in plan_of(db, f"SELECT id FROM docs {query}")) == takes_it, query


def test_further_sort_keys(pgvector):
    create_docs(pgvector, of_type="vector")
    pgvector.run("UPDATE docs SET v = ARRAY[id % 5 + 1, 0, 0, 0, 0, 0] WHERE id % 9 = 0")
    for more in ("id DESC", f"v <-> {ONES}, id"):
        query = f"SELECT id FROM docs ORDER BY v <=> '[1,0,0,0,0,0]', {more} LIMIT 20"
        with by_reading(pgvector):
            expected = pgvector.rows(query)
        with by_index(pgvector):
            assert pgvector.rows(query) == expected


@pytest.mark.parametrize("of_type", ["vector(6)", "halfvec(6)"])
def test_pattern_match_uses_it_too(pgvector, of_type):
    create_docs(pgvector, of_type=of_type)
    for metric in ("l2", "correlation"):
        call = f"patternMatch('SELECT id, v FROM docs', '{{.1,.2,.3,.4,.5,.9}}', 5, '{metric}')"
        assert len(check_call(pgvector, call)) == 5


def test_we_share_no_name_of_an_operator_or_function(pgvector):
    """With pgvector or with PostgreSQL. A namesake makes calls on literals ambiguous."""
    namesakes = """
        WITH named AS (SELECT tableoid, oid, oprname AS name FROM pg_operator UNION ALL
                       SELECT tableoid, oid, proname FROM pg_proc)
        SELECT name, bool_and(coalesce(extname ^@ 'pg_patterns', false)) FROM named
        LEFT JOIN pg_depend ON (classid, objid, deptype) = (named.tableoid, named.oid, 'e')
        LEFT JOIN pg_extension e ON e.oid = refobjid
        GROUP BY name HAVING bool_or(extname ^@ 'pg_patterns')"""
    is_ours_alone = dict(pgvector.rows(namesakes))
    assert {"<~~>", "patternmatch"} <= set(is_ours_alone)
    assert [name for name, alone in is_ours_alone.items() if not alone] == []


def test_other_schemas_and_dumps(pgvector):
    setup = f"""CREATE SCHEMA a; CREATE SCHEMA b; CREATE SCHEMA "C c";
                CREATE EXTENSION vector SCHEMA a; CREATE EXTENSION pg_patterns SCHEMA b;
                CREATE EXTENSION pg_patterns_vector SCHEMA "C c";
                CREATE TABLE docs AS SELECT g AS id, {numbers()}::a.vector(6) AS v
                FROM generate_series(1, 500) g;
                CREATE INDEX ON docs USING patterns (v "C c".vector_cosine_ops)"""
    with Database("dumped", setup=setup) as dumped, Database("restored", setup="") as restored:
        copy_by_dump(dumped, restored)
        db = restored.connect()
        check_order(db, f"v OPERATOR(a.<->) {ONES}")
        db.run("SELECT FROM b.patternMatch('docs', '{1,1,1,1,1,1}', 3)")
        assert db.value("SELECT kernel FROM b.pg_patterns_last_run()") == "index"


def test_an_application_under_sqlalchemy(database, pgvector):
    sql = pytest.importorskip("sqlalchemy")
    orm = pytest.importorskip("sqlalchemy.orm")
    types = pytest.importorskip("pgvector.sqlalchemy")

    class Base(orm.DeclarativeBase):
        pass

    class Item(Base):
        __tablename__ = "items"
        id = orm.mapped_column(sql.Integer, primary_key=True)
        shop = orm.mapped_column(sql.String(9))
        embedding = orm.mapped_column(types.VECTOR(3))
        # All that differs from the HNSW index is the method's name.
        __table_args__ = (
            sql.Index(
                "items_index",
                "embedding",
                postgresql_using="patterns",
                postgresql_with={"m": 16, "ef_construction": 64},
                postgresql_ops={"embedding": "vector_l2_ops"},
            ),
        )

    engine = sql.create_engine(f"postgresql+psycopg:///{database.name}", poolclass=sql.NullPool)
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add_all(Item(id=i, shop=f"s{i % 4}", embedding=[i, 1, 0]) for i in range(4000))
        session.execute(sql.text("ANALYZE items"))
        # Often enough that the driver prepares the statement.
        for place in range(100, 3000, 200):
            session.add(Item(id=-place, shop="s0", embedding=[place + 0.5, 1, 0]))
            nearest = Item.embedding.l2_distance([place + 0.6, 1, 0])
            query = sql.select(Item.id).where(Item.shop == "s0").order_by(nearest).limit(3)
            assert session.scalars(query).all() == [-place, place, place + 4]
        scans = "SELECT pg_stat_get_xact_numscans('items_index'::regclass)"
        assert session.scalar(sql.text(scans)) == 15

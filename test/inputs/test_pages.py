"""The page reader returns the same rows as the executor."""

import random
import re

import pytest

from database import Connection, SqlError, quote_literal
from support.calls import build_random_edges_query

PARALLEL_SETTINGS = (
    "SET graphrank.threads = 3; SET min_parallel_table_scan_size = 0; SET parallel_setup_cost = 0"
)
# Columns beside src, dst and weight, and a value for row i.
EXTRA_COLUMNS = {
    "boolean": "i % 2 = 0",
    "int2": "nullif(i % 5, 0)",
    "bigint": "nullif(i % 50, 0)",
    "uuid": "md5(i::text)::uuid",
    "text": "repeat('x', i % 200)",
    "macaddr": "'01:02:03:04:05:06'::macaddr",
}


@pytest.fixture(autouse=True, params=["serial", "parallel"])
def scan_mode(request, db):
    db.run_sql("SET graphrank.device = cpu")
    if request.param == "parallel":
        db.run_sql(PARALLEL_SETTINGS)


def run_pagerank(db, links):
    """Returns ranks that depend on every row of `links`, the row count, and whether pages were read."""
    query = f"SELECT * FROM graphrank.pagerank({quote_literal(links)}, tolerance => 0, max_iterations => 2)"
    db.run_sql("SET client_min_messages = debug2")
    rows = sorted(db.run_sql(query).split())
    used_page_reader = "reading whole pages" in db.notices
    db.run_sql("RESET client_min_messages")
    return rows, db.fetch_last_run()["links"], used_page_reader


def check_query(db, query):
    rows, row_count, used_page_reader = run_pagerank(db, query)
    assert used_page_reader and row_count > 0
    assert run_pagerank(db, f"SELECT * FROM ({query}) q LIMIT 1e9") == (rows, row_count, False)


def check_table(db, table="links"):
    check_query(db, f"SELECT src, dst, weight FROM {table}")
    check_query(db, f"SELECT src, dst, weight FROM {table} WHERE src <> dst AND weight::int % 4 > 0")
    check_query(db, f"SELECT dst AS src, coalesce(src, dst) AS dst, weight + 1 AS weight FROM {table}")


def create_links(db, row_count=3000):
    links = build_random_edges_query(row_count, 500)
    db.run_sql(
        f"CREATE TABLE links AS SELECT src, dst, row_number() OVER ()::float8 AS weight FROM ({links}) l"
    )


@pytest.mark.parametrize("seed", range(16))
def test_any_layout_with_nulls_and_dropped_columns(db, seed):
    rng = random.Random(seed)
    ids = rng.choice([["int2", "int", "bigint"], ["bigint"], ["text", "varchar"]])
    columns = [
        ("src", rng.choice(ids), "nullif(i * 7 % 401, 3)"),
        ("dst", rng.choice(ids), "nullif(i * i % 397, 4)"),
        ("weight", rng.choice(["int2", "bigint", "real", "float8", "numeric"]), "i % 11"),
        *((f"f{k}", *rng.choice(list(EXTRA_COLUMNS.items()))) for k in range(rng.choice([0, 2, 4, 9]))),
    ]
    rng.shuffle(columns)
    values = ", ".join(f"({value})::{sql_type} AS {name}" for name, sql_type, value in columns)
    db.run_sql(f"CREATE TABLE links AS SELECT {values} FROM generate_series(1, 3000) i")
    check_table(db)
    for name, _, _ in columns:
        check_query(db, f"SELECT src, dst FROM links WHERE hashtext({name}::text) % 3 IS DISTINCT FROM 1")
        if name.startswith("f") and rng.random() < 0.6:
            db.run_sql(f"ALTER TABLE links DROP {name}")
    db.run_sql("INSERT INTO links (src, dst, weight) SELECT dst, src, weight FROM links")
    check_table(db)


def test_added_columns_have_their_defaults(db):
    db.run_sql("CREATE TABLE links AS SELECT generate_series(1, 2000) AS src")
    db.run_sql("ALTER TABLE links ADD dst bigint DEFAULT 7, ADD weight real DEFAULT 0.5")
    db.run_sql("INSERT INTO links SELECT n, n / 2, 3 FROM generate_series(1, 2000) n")
    check_table(db)


def test_dead_and_uncommitted_rows(db):
    create_links(db)
    db.run_sql("VACUUM links")
    db.run_statements(
        "DELETE FROM links WHERE src % 3 = 0", "UPDATE links SET dst = dst + 1 WHERE src % 5 = 0"
    )
    db.run_sql("BEGIN; INSERT INTO links SELECT src, -1, 1 FROM links; ROLLBACK")
    with Connection() as other_db:
        other_db.run_sql("BEGIN; SET search_path = scratch; DELETE FROM links WHERE src % 7 = 0")
        other_db.run_sql("INSERT INTO links SELECT src, -2, 1 FROM links")
        db.run_sql("BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO links SELECT src, -3, 1 FROM links")
        check_table(db)
        before = run_pagerank(db, "links")
        other_db.run_sql("COMMIT")
        assert run_pagerank(db, "links") == before
    assert before[1] == int(db.run_sql("SELECT count(*) FROM links"))


def test_toasted_ids(db):
    incompressible_text = "(SELECT string_agg(md5(k::text || n % 40), '') FROM generate_series(1, 200) k)"
    db.run_sql(f"""CREATE TABLE links AS
                   SELECT repeat('ab', 3000) || n % 50 AS src, {incompressible_text} AS dst, 1 AS weight
                   FROM generate_series(1, 400) n""")
    check_table(db)


def test_partitions_with_other_column_orders(db):
    create_links(db)
    db.run_sql("CREATE TABLE whole (LIKE links) PARTITION BY RANGE (src)")
    db.run_sql(
        "CREATE TABLE low (dropped text, weight float8, dst int, src int); ALTER TABLE low DROP dropped"
    )
    db.run_sql("ALTER TABLE whole ATTACH PARTITION low FOR VALUES FROM (0) TO (100)")
    db.run_sql("CREATE TABLE high PARTITION OF whole DEFAULT; INSERT INTO whole TABLE links")
    assert run_pagerank(db, "whole") == run_pagerank(db, "links")
    mixed = "SELECT * FROM links WHERE src >= 100 UNION ALL SELECT src, dst, weight FROM low"
    assert run_pagerank(db, mixed) == run_pagerank(db, "links")
    check_table(db, "whole")
    check_query(db, "SELECT src + 1 AS src, dst FROM links UNION ALL SELECT 7, src FROM low WHERE dst > 9")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT src, dst FROM links WHERE (ctid::text::point)[1]::int % 3 = 0",
        "SELECT ctid::text AS src, tableoid || ' ' || xmin AS dst FROM links",
        "SELECT src, hashtext(links::text) AS dst FROM links WHERE length(links::text) % 2 = 0",
        "SELECT src, dst FROM links WHERE src NOT IN (SELECT dst FROM links WHERE weight < 90)",
        "SELECT src, dst FROM links l WHERE (SELECT l.weight::int % k FROM generate_series(7, 7) k) > 2",
        "SELECT src, dst, weight / (SELECT max(weight) FROM links) AS weight FROM links",
        "SELECT src, dst, 1 / (weight - 5) ^ 2 AS weight FROM links WHERE weight <> 5",
        "SELECT src::text, repeat(dst::text, 40) AS dst FROM links",
        "SELECT nullif(src, 5) AS src, 1 AS dst FROM links",
        "SELECT 1 AS src, 2 AS dst FROM links",
    ],
)
def test_filters_and_expressions(db, query):
    create_links(db)
    check_query(db, query)


def test_a_filter_is_called_once_per_row(db):
    create_links(db)
    db.run_sql("""CREATE FUNCTION log_weight(float8) RETURNS boolean LANGUAGE plpgsql PARALLEL SAFE
                  AS $$ BEGIN RAISE NOTICE 'saw %.', $1; RETURN $1 > 9; END $$""")
    assert run_pagerank(db, "SELECT * FROM links WHERE log_weight(weight)")[2]
    db.run_sql("SELECT FROM graphrank.pagerank('SELECT * FROM links WHERE log_weight(weight)')")
    assert sorted(map(int, re.findall(r"saw (\d+)", db.notices))) == list(range(1, 3001))


def test_an_error_within_a_page(db):
    create_links(db)
    with pytest.raises(SqlError, match="division by zero"):
        run_pagerank(db, "SELECT * FROM links WHERE 1 / (weight - 50) < 9")
    check_table(db)


def test_a_view_that_swaps_the_endpoints(db):
    create_links(db)
    db.run_sql("CREATE VIEW swapped AS SELECT weight, src AS dst, dst AS src FROM links")
    check_table(db, "swapped")


@pytest.mark.parametrize("weight", ["-1", "'NaN'", "'Infinity'", "NULL"])
def test_an_invalid_weight_within_a_page(db, weight):
    create_links(db)
    db.run_sql(f"INSERT INTO links VALUES (1, 2, 1), (1, 2, {weight}), (1, 2, 1)")
    with pytest.raises(SqlError, match="invalid weight in links"):
        run_pagerank(db, "links")


def test_a_rescanned_aggregate_does_not_leak_memory(db):
    create_links(db)
    db.run_sql("CREATE TABLE one AS SELECT 1 AS n")
    db.run_sql("""CREATE FUNCTION memory_used(float8) RETURNS numeric LANGUAGE plpgsql AS $$ BEGIN
                  RETURN (SELECT sum(total_bytes) FROM pg_backend_memory_contexts WHERE $1 IN (1, 3000));
                  END $$""")
    inner = "(SELECT graphrank.collect(n::bigint, n::bigint) FROM one WHERE n <= weight)"
    query = f"SELECT memory_used(weight)::bigint AS src, NULL::bigint AS dst FROM links WHERE {inner} IS NULL"
    ids = db.run_sql(f"SELECT cid FROM graphrank.pagerank('{query}')").split()
    allocated_bytes = [int(cid) for cid in ids if cid != "1"]
    assert max(allocated_bytes) - min(allocated_bytes) < 2**20


def test_row_security_disables_the_page_reader(db):
    create_links(db)
    db.run_sql("ALTER TABLE links ENABLE ROW LEVEL SECURITY")
    assert not run_pagerank(db, "links")[2]
    db.run_sql("CREATE TABLE parent (LIKE links); ALTER TABLE parent ENABLE ROW LEVEL SECURITY")
    db.run_sql("ALTER TABLE links DISABLE ROW LEVEL SECURITY, INHERIT parent")
    assert run_pagerank(db, "links")[2]
    assert not run_pagerank(db, "parent")[2]


def test_the_statistics_count_every_row(db):
    create_links(db)
    tuple_count_query = "SELECT pg_stat_get_xact_tuples_returned('links'::regclass)"
    db.run_sql("BEGIN; SET LOCAL graphrank.threads = 1")
    before = int(db.run_sql(tuple_count_query))
    run_pagerank(db, "links")
    assert int(db.run_sql(tuple_count_query)) - before == 3000

"""Privileges and row security are enforced, and malformed input causes no harm."""

import random
import re

import pytest

from database import Connection, SqlError, quote_literal
from support.calls import TEST_CALLS, build_digest_query, build_random_edges_query, format_call
from support.monitoring import assert_no_resources_leaked

HIDDEN_ID = 987654


@pytest.fixture
def analyst(db):
    db.run_sql("CREATE ROLE analyst LOGIN; GRANT USAGE, CREATE ON SCHEMA scratch TO analyst")
    db.run_sql("ALTER ROLE analyst SET search_path = scratch; ALTER ROLE analyst SET graphrank.threads = 3")
    db.run_sql(f"CREATE TABLE open AS {build_random_edges_query(3000, 300)}")
    db.run_sql(
        f"CREATE TABLE links AS TABLE open UNION ALL "
        f"VALUES (1, {HIDDEN_ID}, -{HIDDEN_ID}), ({HIDDEN_ID}, 2, NULL)"
    )
    with Connection("user=analyst") as connection:
        yield connection
    db.run_sql("DROP OWNED BY analyst; DROP ROLE analyst")


@pytest.fixture(params=["serial", "parallel"])
def reader(request, analyst, device):
    analyst.run_sql(f"SET graphrank.device = {device}")
    if request.param == "parallel":
        analyst.run_sql("SET min_parallel_table_scan_size = 0; SET parallel_setup_cost = 0")
        analyst.run_sql("SET parallel_leader_participation = off")
    return analyst


def test_privileges_are_enforced(db, reader):
    db.run_sql(
        "CREATE VIEW invoked WITH (security_invoker) AS TABLE links; GRANT SELECT ON invoked TO analyst"
    )
    for grant in ("GRANT INSERT ON links", "GRANT SELECT (src, n) ON links"):
        db.run_sql(f"{grant} TO analyst")
        named_calls = [
            "components('links')",
            "bfs('invoked', 1)",
            "components('VALUES (1, 2)', nodes => 'SELECT dst FROM links')",
        ]
        for call in [*map(format_call, TEST_CALLS), *(f"graphrank.{call}" for call in named_calls)]:
            with pytest.raises(SqlError, match="42501"):
                reader.run_sql(f"SELECT * FROM {call}")


@pytest.mark.parametrize("guard", ["policy", "barrier view", "partitioned"])
def test_hidden_rows_neither_count_nor_cause_errors(db, reader, guard):
    if guard == "partitioned":
        db.run_sql("ALTER TABLE links RENAME TO part; CREATE TABLE links (LIKE part) PARTITION BY LIST (n)")
        db.run_sql("ALTER TABLE links ATTACH PARTITION part DEFAULT")
    if guard == "barrier view":
        db.run_sql("ALTER TABLE links RENAME TO base")
        db.run_sql("CREATE VIEW links WITH (security_barrier) AS SELECT * FROM base WHERE n > 0")
    else:
        db.run_sql(
            "ALTER TABLE links ENABLE ROW LEVEL SECURITY; CREATE POLICY positive ON links USING (n > 0)"
        )
    db.run_sql("GRANT SELECT ON links TO analyst")
    for name in TEST_CALLS:
        assert reader.run_sql(build_digest_query(name)) == db.run_sql(build_digest_query(name, "open"))
        assert reader.fetch_last_run()["links"] == 3000
    query = "SELECT * FROM graphrank.components('{}') ORDER BY 1"
    assert reader.run_sql(query.format("links")) == db.run_sql(query.format("open"))
    with pytest.raises(SqlError, match="is not a node"):
        reader.run_sql(f"SELECT * FROM graphrank.bfs('links', {HIDDEN_ID})")


def test_last_run_hides_another_roles_statistics(db, analyst):
    db.run_sql("""CREATE FUNCTION is_linked() RETURNS boolean SECURITY DEFINER LANGUAGE sql
                  AS $$SELECT count(*) > 0 FROM graphrank.components('scratch.links')$$""")
    assert analyst.run_sql("SELECT is_linked()") == "t"
    assert analyst.run_sql("SELECT count(*) FROM graphrank.last_run()") == "0"
    db.run_sql("GRANT pg_read_all_stats TO analyst")
    assert analyst.fetch_last_run()["links"] == 3002


def test_search_path_cannot_shadow_internal_objects(db, analyst):
    """The analyst's objects come first in a superuser's search_path, and each fails if it is used."""
    expected = [db.run_sql(build_digest_query(name, "open")) for name in TEST_CALLS]
    failing_body = "RETURNS boolean LANGUAGE sql AS 'SELECT 1 / 0 = 0'"
    for signature in ("collect(int, int)", "collect(int, int, int)", "collect(text)", "unnest(text[])"):
        analyst.run_sql(f"CREATE FUNCTION {signature} {failing_body}")
    analyst.run_sql("CREATE DOMAIN int8 AS bigint CHECK (false); CREATE DOMAIN uuid AS text CHECK (false)")
    db.run_sql("SET search_path = scratch, pg_catalog")
    assert [db.run_sql(build_digest_query(name, "open")) for name in TEST_CALLS] == expected


def test_identifiers_and_ids_are_quoted(db):
    name = '"x""; DROP TABLE unrelated; --\'\n$$ \\"'
    db.run_sql("CREATE TABLE unrelated (); SET client_min_messages = warning")
    db.run_sql(f"CREATE TABLE {name} ({name} int, src text, dst text, cost int, id text)")
    quoted_id = quote_literal("'); DROP TABLE unrelated; --\\")
    db.run_sql(f"INSERT INTO {name} VALUES (0, {quoted_id}, 'b', 1, 'c')")
    table = quote_literal(name)
    assert db.run_sql(f"SELECT count(*) FROM graphrank.sssp({table}, {quoted_id}, nodes => {table})") == "2"
    query = quote_literal(f"SELECT cid AS {name}, component FROM graphrank.components({table})")
    target = quote_literal(name[:-1] + "2" + name[-1])
    for inserted in (2, 0):
        assert db.run_sql(f"SELECT inserted FROM graphrank.materialize({target}, {query})") == str(inserted)
    db.run_sql("TABLE unrelated")


INTERNAL_CALLS = [
    "SELECT graphrank.collect(1, 2)",
    "SELECT graphrank.collect(VARIADIC ARRAY[1, 2])",
    "SELECT graphrank.collect(n) OVER () FROM generate_series(1, 3) n",
    "SELECT graphrank.collect_row(NULL, 1, 2)",
    "SELECT graphrank.collect_flush(NULL) IS NULL AND 1 / 0 = 0",
    "SELECT graphrank.collect_nothing('\\x00'::bytea, NULL) IS NULL AND 1 / 0 = 0",
    "SELECT graphrank.collect('a'::text, 'b'::text)",
    "SELECT graphrank.collect(point(1, 2), 1)",
    "SELECT graphrank.collect(1, 2, 3, 4, 5)",
    "SELECT graphrank.collect(n, n) OVER (ORDER BY n) FROM generate_series(1, 3) n",
]


@pytest.mark.parametrize("call", INTERNAL_CALLS)
def test_internal_functions_called_directly(db, reader, call):
    with pytest.raises(SqlError):
        reader.run_sql(call)
    db.run_sql("GRANT SELECT ON open TO analyst")
    input_query = quote_literal(f"SELECT src, dst FROM open WHERE (SELECT count(c) FROM ({call}) q(c)) >= 0")
    try:
        assert int(reader.run_sql(f"SELECT count(*) FROM graphrank.components({input_query})")) > 250
    except SqlError as error:
        assert "XX000" not in str(error) or "collect_row called outside" in str(error)


FUZZ_SEEDS = [
    "open",
    "scratch.open",
    '"open"',
    "TABLE open",
    "SELECT src, dst, n AS cost FROM open",
    "VALUES (1, 2, 3)",
    "SELECT src::text, dst::text, n AS weight FROM open; -- a",
    "VALUES (1, 2)",
    "SELECT 1",
    "{1,2}",
    "[0:1]={1,NULL}",
    "WITH w AS (SELECT 1 AS src, NULL::int AS dst) TABLE w",
    "pg_class",
    "pg_class_oid_index",
    "a.b.c.d",
    "",
]
FUZZ_TOKENS = [
    *"'\"(){},;.*\\ \n$é",
    "--",
    "/*",
    "*/",
    "$1",
    "NULL",
    "::numeric",
    "::uuid",
    " FOR UPDATE",
    " LIMIT 0",
    "x" * 70,
]
FUZZ_NUMBERS = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "0.5",
    "1e-320",
    "1e308",
    "'NaN'",
    "'Infinity'",
    "NULL",
    str(2**63 - 1),
    str(-(2**63)),
]
FUZZ_ID_TYPES = [
    "int2",
    "bigint",
    "text",
    "varchar(1)",
    "uuid",
    "bytea",
    "numeric",
    "int[]",
    "name",
    "record",
]


def generate_fuzzed_text(rng):
    text = rng.choice(FUZZ_SEEDS)
    while rng.random() < 0.3:
        offset = rng.randrange(len(text) + 1)
        text = text[:offset] + rng.choice(["", *FUZZ_TOKENS]) + text[offset + rng.randrange(3) :]
    return quote_literal(text)


def generate_fuzzed_call(rng, signature):
    generators = {
        "text": lambda: generate_fuzzed_text(rng),
        "boolean": lambda: rng.choice(["true", "false", "NULL"]),
        "anyelement": lambda: f"NULL::{rng.choice(FUZZ_ID_TYPES)}",
        "anycompatible": lambda: rng.choice(
            ["1", "'1'", "1::int2", *FUZZ_NUMBERS, generate_fuzzed_text(rng)]
        ),
    }
    arguments = [
        f"{name} => " + generators.get(type_name, lambda: rng.choice(FUZZ_NUMBERS))()
        for i, (name, type_name) in enumerate(zip(signature["names"], signature["types"], strict=False))
        if i < signature["required"] or rng.random() < 0.2
    ]
    return f"SELECT count(*) FROM graphrank.{signature['name']}({', '.join(arguments)})"


def test_fuzzed_inputs_and_arguments(db, analyst):
    """Each call returns rows or a non-internal error. statement_timeout ends the unbounded ones."""
    db.run_sql("GRANT SELECT ON open TO analyst; DELETE FROM open WHERE src + dst > 20")
    signatures = db.fetch_rows("""
        SELECT proname AS name, proargnames AS names, pronargs - pronargdefaults AS required,
               ARRAY(SELECT unnest(proargtypes)::regtype::text) AS types
        FROM pg_proc WHERE pronamespace = 'graphrank'::regnamespace AND proargnames[1] IN ('links', 'target')
        ORDER BY proname, pronargs""")
    analyst.run_sql("SET statement_timeout = '200ms'")
    rng, success_count = random.Random(1), 0
    for _ in range(6000):
        call = generate_fuzzed_call(rng, rng.choice(signatures))
        try:
            analyst.run_sql(call)
            success_count += 1
        except SqlError as error:
            assert re.search(r"ERROR:  (?!XX|22P01)", str(error)), call
    assert success_count > 200
    assert_no_resources_leaked(db)

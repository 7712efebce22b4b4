"""Optional arguments in any order, as literals and as bound parameters."""

import random
import re

import networkx as nx
import psycopg.adapt
import pytest

from database import SqlError, quote_literal
from support.graphs import ID_TYPES, load_table

EDGES = [(1, 2, 3), (2, 3, 1), (3, 1, 2), (3, 4, 5), (5, 4, 1)]
# For each function: its required arguments, and optional ones as (name, type, value).
FUNCTIONS = {
    "cyber_rank": ("'links', 'stakes'", [("damping", "float8", "0.5"), ("split_stake", "boolean", "false")]),
    "pagerank": (
        "'links'",
        [("directed", "boolean", "false"), ("top", "bigint", "3"), ("seeds", "text", "seeds")],
    ),
    "betweenness": ("'links'", [("normalized", "boolean", "true"), ("sources", "text", "seeds")]),
    "bfs": ("'links', {source}", [("directed", "boolean", "false"), ("max_depth", "integer", "1")]),
    "sssp": ("'links', {source}", [("directed", "boolean", "false")]),
    "components": ("'links'", []),
    "embed": (
        "'links'",
        [("method", "text", "line"), ("dimensions", "integer", "4"), ("epochs", "bigint", "2")],
    ),
}
ID_FORMATS = ID_TYPES | {"smallint": str, "character varying": ID_TYPES["text"]}


def create_graph(db, id_type="integer"):
    format_id = ID_FORMATS[id_type]
    rows = [(format_id(source), format_id(target), cost, 1) for source, target, cost in EDGES]
    load_table(db, "links", f"src {id_type}, dst {id_type}, cost int, neuron int", rows)
    load_table(db, "seeds", f"cid {id_type}", [[format_id(3)]])
    load_table(db, "extra", f"cid {id_type}", [[format_id(6)]])
    load_table(db, "stakes", "neuron int, stake int", [(1, 1)])
    db.run_sql("SET graphrank.device = cpu; SET graphrank.threads = 1")


def select_sorted(db, query, parameters=None):
    return sorted(db.run_sql(query, parameters).splitlines())


def create_typed_parameter(db, sql_type, text, is_array=False):
    """Returns a value that psycopg binds as `text`, or as NULL for None, typed `sql_type` or its array."""

    type_info = db.driver.adapters.types[sql_type]

    class TypedParameter:
        pass

    class TypedDumper(psycopg.adapt.Dumper):
        oid = type_info.array_oid if is_array else type_info.oid

        def dump(self, obj):
            return None if text is None else text.encode()

    db.driver.adapters.register_dumper(TypedParameter, TypedDumper)
    return TypedParameter()


@pytest.mark.parametrize("id_type", ID_FORMATS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_named_arguments_work_in_any_order(db, name, id_type):
    create_graph(db, id_type)
    required, options = FUNCTIONS[name]
    required = required.format(source=quote_literal(ID_FORMATS[id_type](1)))
    options = [*options, ("nodes", "text", "extra")]

    def build_query(arguments):
        return f"SELECT pg_typeof(cid), * FROM graphrank.{name}({', '.join([required, *arguments])})"

    as_text = select_sorted(db, build_query(f"{key} => '{value}'" for key, _, value in options))
    expected = [row.replace("text|", f"{id_type}|", 1) for row in as_text]
    assert len(expected) >= 3
    rng = random.Random(name + id_type)
    for _ in range(4):
        shuffled = rng.sample([*options, ("id_type", id_type, None)], len(options) + 1)
        query = build_query(
            f"{key} => {quote_literal(value)}::{sql_type}" for key, sql_type, value in shuffled
        )
        db.run_sql(f"CREATE OR REPLACE VIEW result AS {query}")
        assert select_sorted(db, query) == select_sorted(db, "TABLE result") == expected

        bound_query = build_query(f"{key} => ${index + 1}" for index, (key, _, _) in enumerate(shuffled))
        types = [
            sql_type if key == "id_type" or rng.random() < 0.5 else "unknown" for key, sql_type, _ in shuffled
        ]
        db.run_sql(f"DEALLOCATE ALL; PREPARE call({', '.join(types)}) AS {bound_query}")
        for mode in ("force_custom_plan", "force_generic_plan"):
            db.run_sql(f"SET plan_cache_mode = {mode}")
            values = ", ".join(quote_literal(value) for _, _, value in shuffled)
            assert select_sorted(db, f"EXECUTE call({values})") == expected

        # The same through the extended query protocol, where psycopg sends a str untyped.
        for typed_probability in (0, 0.5, 1):
            parameters = [
                create_typed_parameter(db, sql_type, value)
                if key == "id_type" or rng.random() < typed_probability
                else value
                for key, sql_type, value in shuffled
            ]
            assert select_sorted(db, bound_query, parameters) == expected


@pytest.mark.parametrize("id_type", ["uuid", "float8", "date"])
def test_an_unusable_id_type_shows_the_corrected_call(db, id_type):
    create_graph(db)
    call = "graphrank.pagerank('links', top => 2, seeds => ARRAY[3], id_type => NULL::{}, directed => false)"
    with pytest.raises(SqlError, match="42804") as error:
        db.run_sql(f"SELECT * FROM {call.format(id_type)}")
    corrected = re.search(r"HINT:  Call (.*)\.\n", str(error.value))[1]
    assert db.run_sql(f"SELECT * FROM {corrected}") == db.run_sql(f"SELECT * FROM {call.format('bigint')}")


@pytest.mark.parametrize("arguments", ["'extra'", "'extra'::text, NULL, true", "NULL::int, 'extra'"])
def test_positional_arguments_keep_their_meaning(db, arguments):
    create_graph(db)
    assert db.run_sql(f"SELECT count(*) FROM graphrank.pagerank('links', {arguments})") == "6"


@pytest.mark.parametrize("id_type", ID_FORMATS)
def test_seeds_are_an_array_or_one_id(db, id_type):
    create_graph(db, id_type)
    format_id = ID_FORMATS[id_type]
    graph = nx.DiGraph((format_id(source), format_id(target)) for source, target, _ in EDGES)
    expected = nx.pagerank(graph, personalization={format_id(3): 1}, tol=1e-14, max_iter=1000)
    forms = ["ARRAY(TABLE seeds)", f"ARRAY[{quote_literal(format_id(3))}, NULL]::{id_type}[]"]
    if format_id is not ID_TYPES["text"]:
        forms += ["(TABLE seeds)", f"{quote_literal(format_id(3))}::{id_type}"]
    bound_values = ["seeds", db.run_sql("SELECT ARRAY(TABLE seeds)")]
    bound_values.append(create_typed_parameter(db, id_type, bound_values[1], is_array=True))
    if format_id is not ID_TYPES["text"]:
        bound_values.append(create_typed_parameter(db, id_type, format_id(3)))
    for seeds, parameters in [*((form, None) for form in forms), *(("$1", [v]) for v in bound_values)]:
        rows = db.fetch_rows(f"SELECT * FROM graphrank.pagerank('links', seeds => {seeds})", parameters)
        assert {row["cid"]: row["rank"] for row in rows} == pytest.approx(expected, abs=1e-8)


START_PARAMETERS = [("pagerank", "seeds"), ("betweenness", "sources")]


@pytest.mark.parametrize(
    "null", ["NULL", "NULL::text", "NULL::bigint[]", "NULL::bigint", "NULL::int[]::text"]
)
@pytest.mark.parametrize(("name", "parameter"), START_PARAMETERS)
def test_a_literal_null_selects_every_node(db, name, parameter, null):
    create_graph(db)
    query = f"SELECT * FROM graphrank.{name}('links', {parameter} => {null})"
    db.run_sql(f"CREATE VIEW result AS {query}")
    expected = select_sorted(db, f"SELECT * FROM graphrank.{name}('links')")
    assert select_sorted(db, query) == select_sorted(db, "TABLE result") == expected


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT * FROM {call} => (SELECT array_agg(cid) FROM seeds WHERE false)::text)",
        "SELECT * FROM {call} => (SELECT array_agg(cid) FROM seeds WHERE false), id_type => NULL::int)",
        "SELECT * FROM {call} => nullif(1, 1))",
        "SELECT * FROM {call} => CASE WHEN false THEN 'seeds' END, nodes => 'extra')",
        "SELECT {call} => '{{' || NULL || '}}')",
        "SELECT * FROM (SELECT NULL::text AS value) input, {call} => value)",
        "CREATE VIEW result AS SELECT * FROM {call} => nullif('', '')); TABLE result",
        "PREPARE call AS SELECT * FROM {call} => $1); EXECUTE call(NULL)",
        "PREPARE call(bigint[]) AS SELECT * FROM {call} => $1); EXECUTE call(NULL)",
        "PREPARE call(text) AS WITH r AS (SELECT * FROM {call} => $1)) TABLE r; EXECUTE call(NULL)",
        "DO $$DECLARE value text; BEGIN PERFORM FROM {call} => value); END$$",
        "CREATE FUNCTION inlined(value text) RETURNS SETOF text STABLE LANGUAGE sql"
        " AS $$SELECT cid FROM {call} => value)$$;"
        "PREPARE call(text) AS SELECT * FROM inlined($1); EXECUTE call(NULL)",
    ],
)
@pytest.mark.parametrize("mode", ["force_custom_plan", "force_generic_plan"])
@pytest.mark.parametrize(("name", "parameter"), START_PARAMETERS)
def test_a_computed_or_bound_null_is_an_error(db, name, parameter, mode, statement):
    create_graph(db)
    db.run_sql(f"DEALLOCATE ALL; SET plan_cache_mode = {mode}")
    with pytest.raises(SqlError, match=f"22004: {parameter} is NULL"):
        db.run_sql(statement.format(call=f"graphrank.{name}('links', {parameter}"))


@pytest.mark.parametrize(
    ("sql_type", "is_array"), [(None, False), ("text", False), ("bigint", False), ("bigint", True)]
)
@pytest.mark.parametrize(("name", "parameter"), START_PARAMETERS)
def test_a_null_bound_by_the_driver_is_an_error(db, name, parameter, sql_type, is_array):
    create_graph(db)
    value = sql_type and create_typed_parameter(db, sql_type, None, is_array)
    with pytest.raises(SqlError, match=f"22004: {parameter} is NULL"):
        db.run_sql(f"SELECT * FROM graphrank.{name}('links', {parameter} => $1)", [value])


@pytest.mark.parametrize("mode", ["force_custom_plan", "force_generic_plan"])
def test_a_bound_null_may_select_the_call_without_seeds(db, mode):
    create_graph(db)
    db.run_sql(f"""DEALLOCATE ALL; SET plan_cache_mode = {mode}; PREPARE call(int[]) AS
                   SELECT * FROM graphrank.pagerank('links', seeds => $1) WHERE $1 IS NOT NULL
                   UNION ALL SELECT * FROM graphrank.pagerank('links') WHERE $1 IS NULL""")
    for value, seeds in (("NULL", "NULL"), ("'{3}'", "'seeds'")):
        expected = select_sorted(db, f"SELECT * FROM graphrank.pagerank('links', seeds => {seeds})")
        assert select_sorted(db, f"EXECUTE call({value})") == expected


def test_embed_returns_zeros_for_an_isolated_node(db):
    create_graph(db)
    call = "graphrank.embed('links', nodes => 'extra', dimensions => 2, epochs => 1)"
    assert db.run_sql(f"SELECT cid FROM {call} WHERE 0 = ALL (embedding)") == "6"

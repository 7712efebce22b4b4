"""Column resolution of inputs, pgRouting's columns, and the queries in error hints."""

import math
import random
import re

import networkx as nx
import pytest

from database import SqlError, quote_literal
from support.graphs import ID_TYPES, load_table
from support.reference import compute_reference_cyber_rank


def select_values(db, call, column="rank"):
    return {row["cid"]: row[column] for row in db.fetch_rows(f"SELECT * FROM graphrank.{call}")}


def get_error(db, call):
    with pytest.raises(SqlError) as error:
        db.run_sql(f"SELECT * FROM graphrank.{call}")
    return str(error.value)


def get_hint_query(db, call):
    return re.search(r"HINT:  .* such as (SELECT .*)\.\n", get_error(db, call))[1]


def test_a_pgrouting_table(db):
    rows = [(1, 1, 2, 1, 1), (2, 3, 2, 1, 1), (3, 3, 4, 1, -1), (4, 1, 4, 10, 10), (5, 5, 4, -1, 2)]
    load_table(db, "roads", "id int, source int, target int, cost int, reverse_cost int", rows)
    assert select_values(db, "sssp('roads', 1)", "distance") == {"1": 0, "2": 1, "3": 2, "4": 3, "5": 5}
    assert db.notices == ""
    assert select_values(db, "bfs('roads', 5)", "depth") == {"5": 0}


@pytest.mark.parametrize("has_reverse_cost", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_every_function_reads_the_directions_that_exist(db, device, seed, has_reverse_cost):
    rng = random.Random(seed)
    id_type = rng.choice(["integer", "bigint", "text"])
    cost_type = rng.choice(["float8", "real", "numeric", "integer"][: 4 if has_reverse_cost else 3])
    absent_costs = [-1] * has_reverse_cost + [math.inf] * (cost_type != "integer")
    ids = [ID_TYPES[id_type](n) for n in range(60)]
    rows = [
        (
            *rng.choices(ids, k=2),
            rng.choice([1, 2, 3, *absent_costs]),
            rng.choice([1, 4, None, *absent_costs]),
            rng.randint(1, 3),
            rng.randint(1, 3),
        )
        for _ in range(rng.choice([50, 900]))
    ]
    columns = f"source {id_type}, target {id_type}, cost {cost_type}, reverse_cost {cost_type}"
    load_table(db, "roads", f"{columns}, weight int, neuron int", rows)
    if not has_reverse_cost:
        db.run_sql("ALTER TABLE roads DROP reverse_cost")
    db.run_sql(f"SET graphrank.device = {device}; SET graphrank.threads = {seed % 3 + 1}")
    db.run_sql("SET min_parallel_table_scan_size = 0; SET parallel_setup_cost = 0")

    links = [(a, b, cost, weight, neuron) for a, b, cost, _, weight, neuron in rows]
    links += [(b, a, cost, weight, neuron) for a, b, _, cost, weight, neuron in rows if has_reverse_cost]
    links = [link for link in links if link[2] is not None and 0 <= link[2] < math.inf]
    source = rows[0][0]
    for directed in (True, False):
        graph = nx.MultiDiGraph()
        graph.add_nodes_from(endpoint for row in rows for endpoint in row[:2])
        for a, b, cost, weight, _ in links:
            graph.add_edges_from([(a, b)] if directed else {(a, b), (b, a)}, cost=cost, weight=weight)
        arguments = f"'roads', {quote_literal(source)}, directed => {directed}"
        distances = nx.single_source_dijkstra_path_length(graph, source, weight="cost")
        assert select_values(db, f"sssp({arguments})", "distance") == distances
        assert select_values(db, f"bfs({arguments})", "depth") == nx.shortest_path_length(graph, source)
        expected_ranks = nx.pagerank(graph, tol=1e-14, max_iter=1000)
        assert select_values(db, f"pagerank('roads', directed => {directed})") == pytest.approx(
            expected_ranks, abs=1e-8
        )
        expected_scores = nx.betweenness_centrality(graph, weight="cost", normalized=False)
        assert select_values(db, f"betweenness('roads', directed => {directed})") == pytest.approx(
            {node: score / (1 if directed else 2) for node, score in expected_scores.items()}
        )

    labels = select_values(db, "components('roads')", "component")
    assert {frozenset(node for node in labels if labels[node] == label) for label in labels.values()} == set(
        map(frozenset, nx.weakly_connected_components(graph))
    )
    cyberlinks = [(a, b, neuron) for a, b, _, _, neuron in links] + [(node, None, None) for node in graph]
    assert select_values(db, "cyber_rank('roads', 'VALUES (1, 5), (2, 7)')") == pytest.approx(
        compute_reference_cyber_rank(cyberlinks, [(1, 5), (2, 7)]), abs=1e-8
    )
    embeddings = select_values(db, "embed('roads', dimensions => 2, epochs => 1)", "embedding")
    assert {node for node in embeddings if not any(embeddings[node])} == set(nx.isolates(graph))


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ("-1 AS cost", "invalid cost in links: -1"),
        ("'-Infinity'::float8 AS cost", "invalid cost in links: -Infinity"),
        ("NULL::int AS cost, 1 AS reverse_cost", "invalid cost in links: NULL"),
        ("1 AS cost, 'NaN'::numeric AS reverse_cost", "invalid reverse_cost in links: NaN"),
        ("1 AS reverse_cost", "cannot tell"),
    ],
)
def test_invalid_costs_are_errors(db, costs, message):
    assert message in get_error(db, f"sssp({quote_literal(f'SELECT 1, 2, {costs}')}, 1)")


@pytest.mark.parametrize(
    ("call", "node_count"),
    [
        ("pagerank('SELECT * FROM (VALUES (1, 2, 1), (3, NULL, -1)) l(src, dst, weight)')", 3),
        ("pagerank('SELECT 1, 2, -1 AS weight, -1 AS cost, -1 AS reverse_cost')", 2),
        ("pagerank('VALUES (1, 2)', seeds => 'SELECT * FROM (VALUES (1, 1), (NULL, -1)) s(cid, weight)')", 2),
        ("sssp('VALUES (1, 2, 1), (NULL, 3, -1)', 1)", 2),
        ("betweenness('SELECT * FROM (VALUES (1, 1, 0), (2, 2, NULL), (3, 3, -1)) l(src, dst, cost)')", 3),
        ("cyber_rank('VALUES (1, 2, 1)', 'VALUES (1, 1), (NULL, -1)')", 2),
    ],
)
def test_an_ignored_row_is_not_validated(db, call, node_count):
    assert db.run_sql(f"SELECT count(*) FROM graphrank.{call}") == str(node_count)


def test_bfs_needs_no_privilege_on_cost(db):
    db.run_sql("""BEGIN; CREATE ROLE reader;
                  CREATE TABLE roads AS SELECT 1 AS src, 2 AS dst, 1::float8 AS cost;
                  GRANT USAGE ON SCHEMA scratch TO reader; GRANT SELECT (src, dst) ON roads TO reader""")
    db.run_sql("SET ROLE reader")
    assert select_values(db, "bfs('roads', 1)", "depth") == {"1": 0, "2": 1}


@pytest.fixture
def edges(db):
    db.run_sql("""CREATE TABLE edges (number int PRIMARY KEY, id int, gid int, way_id int,
                                      source int, target int, a int, b int,
                                      from_id int, to_id int, length float8)""")
    db.run_sql("INSERT INTO edges VALUES (7, 7, 7, 7, 1, 2, 1, 2, 1, 2, 3)")


@pytest.mark.parametrize(
    ("call", "columns", "detail"),
    [
        ("sssp({}, 1)", "id, source, target", "no cost: id is"),
        ("sssp({}, 1)", "source, target, gid", "no cost: gid is"),
        ("sssp({}, 1)", "a, b, way_id", "no cost: way_id is"),
        ("sssp({}, 1)", "number, source, target", "no cost: number is"),
        ("cyber_rank({}, 'VALUES (7, 1)')", "id, source, target", "no neuron: id is"),
        (
            "sssp({}, 1)",
            "id, a, b",
            "id as src, a as dst and b as cost, or with a as src, b as dst and no cost",
        ),
        ("sssp({}, 1)", "gid, a, target", "gid as src, target as dst and a as cost, or with a as src"),
        ("cyber_rank({}, 'VALUES (2, 1)')", "number, a, b", "or with a as src, b as dst and no neuron"),
        ("pagerank({})", "b, source", "source as src and b as dst, or with b as src and source as dst"),
        ("pagerank({})", "to_id, from_id", "from_id as src and to_id as dst, or with to_id as src"),
        ("sssp({}, 1)", "a, from_id, to_id", "from_id as src, to_id as dst and a as cost, or with a as src"),
        (
            "pagerank({})",
            "b AS to_user, a",
            "to_user as src and a as dst, or with a as src and to_user as dst",
        ),
        ("pagerank({})", 'b, a AS "userFrom"', 'or with "userFrom" as src and b as dst'),
        (
            "sssp({}, 1)",
            "gid + 1 AS n, a AS from_user, b AS to_user",
            "from_user as src, to_user as dst and n as cost",
        ),
        ("sssp({}, 1)", 'source, target, way_id AS "wayId"', 'no cost: "wayId" is'),
        ("sssp({}, 1)", "row_number() OVER (), source, target", "no cost: row_number is"),
        ("sssp({}, 1)", "count(*) OVER (), a, b", "count is a quantity"),
        ("cyber_rank({}, 'VALUES (1, 1)')", "a, b, sum(a) OVER ()", "sum is a quantity"),
        ("bfs({}, 1)", "from_id, to_id, a AS start, b AS end", 'or with start as src and "end" as dst'),
    ],
)
def test_an_ambiguous_column_mapping_is_an_error(db, edges, call, columns, detail):
    call = call.format(quote_literal(f"SELECT {columns} FROM edges"))
    assert detail in get_error(db, call)
    assert "<column>" in get_hint_query(db, call)


@pytest.mark.parametrize(
    "columns",
    [
        "a, b, length",
        "a AS id, b, length",
        "length, source, target",
        "source, b, length",
        "from_id, to_id, length",
        "a AS from_user, b AS to_user, length AS time_to_target",
        "a AS token, b, length AS paid",
        "b, a AS src, length AS cost",
        'id, b AS ":END_ID", a AS ":START_ID", length AS cost',
    ],
)
def test_an_unambiguous_column_mapping_is_used(db, edges, columns):
    assert select_values(db, f"sssp('SELECT {columns} FROM edges', 1)", "distance") == {"1": 0, "2": 3}


@pytest.mark.parametrize(
    "query",
    [
        "SELECT source, target, count(*) FROM edges GROUP BY 1, 2",
        "SELECT source, target, 2 * length AS strength FROM edges",
        "SELECT source, target, 2 * length FROM edges GROUP BY 1, 2, 3",
        "SELECT * FROM (SELECT source, target, sum(length) FROM edges GROUP BY 1, 2) s",
        "WITH s AS (SELECT source, target, avg(a) FROM edges GROUP BY 1, 2) SELECT * FROM (TABLE s) t",
        "SELECT source, target, a FROM edges UNION ALL SELECT source, target, a + 1 FROM edges",
    ],
)
def test_an_unused_computed_number_is_an_error(db, edges, query):
    for function, name in (("pagerank", "weight"), ("embed", "weight"), ("betweenness", "cost")):
        assert f"Name it {name}" in get_error(db, f"{function}({quote_literal(query)})")
    assert select_values(db, f"bfs({quote_literal(query)}, 1)", "depth") == {"1": 0, "2": 1}


@pytest.mark.parametrize(
    "query",
    [
        "SELECT source, target, a FROM edges",
        "SELECT source, target, a FROM edges GROUP BY 1, 2, 3",
        "SELECT source, target, a FROM edges UNION SELECT source, target, b FROM edges",
        "SELECT source, target, a FROM edges FULL JOIN (SELECT a FROM edges) other USING (a)",
        "SELECT source, target, a::text FROM edges",
        *(
            f"SELECT source, target, a + 1 AS {name} FROM edges"
            for name in ("cost", "reverse_cost", "neuron")
        ),
    ],
)
def test_another_unused_column_gets_a_notice(db, edges, query):
    assert select_values(db, f"pagerank({quote_literal(query)})").keys() == {"1", "2"}
    assert "is not used" in db.notices


@pytest.mark.parametrize(
    "columns",
    [
        "id int, tenant_id int, payer int, payee int, amount int",
        "src int, source int, dst int",
        "src int, dst int[], weight int[]",
        "src int, dst int, weight date",
        "src uuid, dst text",
    ],
)
def test_a_hint_has_placeholders_where_the_intent_is_unknown(db, columns):
    db.run_sql(f"CREATE TABLE payments ({columns})")
    query = get_hint_query(db, "pagerank('payments')")
    with pytest.raises(SqlError, match="syntax error"):
        db.run_sql(query)


# Each table encodes 1 -> 2 at cost 60, 2 <- 3 at cost 90 or the same in reverse, and the isolated node 4.
@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        ("src int, dst int[], cost int", [(1, "{2}", 60), (2, "{3,1}", 90), (4, "{}", 1)]),
        ("src jsonb, dst jsonb, cost jsonb", [('"1"', '"2"', 60), ('"2"', '["3"]', '"90"'), (4, "[]", 1)]),
        ("src int, dst json, cost text", [(1, '"2"', 60), (2, 3, 90), (4, "null", 1)]),
        ("src numeric, dst numeric, cost money", [("1.0", "2.0", 60), ("2.00", 3, 90), (4, None, 1)]),
        ("src int, dst text, cost interval", [(1, 2, "1 minute"), (2, 3, "90 s"), (4, None, "1 s")]),
        (
            'source oid, "TARGET" int, cost interval, reverse_cost interval',
            [(1, 2, "60 s", None), (3, 2, "-1 s", "90 s"), (4, None, "1 s", None)],
        ),
    ],
)
@pytest.mark.parametrize("links", ["roads", "SELECT *, 1 AS x, 2 AS x FROM (TABLE roads) r"])
def test_the_query_in_a_hint_gives_the_intended_result(db, columns, rows, links):
    load_table(db, "roads", columns, rows)
    query = quote_literal(get_hint_query(db, f"sssp({quote_literal(links)}, '1')"))
    assert select_values(db, f"sssp({query}, '1')", "distance") == {"1": 0, "2": 60, "3": 150}
    assert db.fetch_last_run()["nodes"] == 4


@pytest.mark.parametrize(
    ("call", "columns", "expected"),
    [
        ("pagerank({})", "a, b, count(*) OVER ()", "<column> AS weight"),
        ("betweenness({})", "a, b, count(*) OVER ()", "<column> AS cost"),
        (
            "sssp({}, 1)",
            "source, target, 2 * length, 3 * length",
            "<column> AS cost, <column> AS reverse_cost",
        ),
        ("sssp({}, 1)", "source, target, length AS cost, 3 * length", "Name it reverse_cost"),
    ],
)
def test_a_hint_keeps_computed_weights_and_costs(db, edges, call, columns, expected):
    assert expected in get_error(db, call.format(quote_literal(f"SELECT {columns} FROM edges")))


def test_an_unnamed_count_in_a_view_gets_a_notice(db, edges):
    db.run_sql("CREATE VIEW counted AS SELECT source, target, count(*) FROM edges GROUP BY 1, 2")
    assert select_values(db, "pagerank('counted')").keys() == {"1", "2"}
    assert 'column "count" of "counted" is not used' in db.notices


def test_the_hint_for_citext_ignores_case(db):
    db.run_sql("BEGIN; CREATE SCHEMA hidden; CREATE EXTENSION citext SCHEMA hidden")
    load_table(db, "follows", "src hidden.citext, dst hidden.citext", [("Ann", "bob"), ("BOB", "ann")])
    db.run_sql("SAVEPOINT before_error")
    query = get_hint_query(db, "pagerank('follows')")
    db.run_sql("ROLLBACK TO before_error")
    assert select_values(db, f"pagerank({quote_literal(query)})") == pytest.approx({"ann": 0.5, "bob": 0.5})


def test_a_text_id_as_seeds_gets_a_hint(db):
    assert "ARRAY['id']" in get_error(db, "pagerank($$VALUES ('ann', 'bob')$$, seeds => 'ann')")

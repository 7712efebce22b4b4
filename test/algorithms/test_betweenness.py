"""Betweenness against NetworkX and igraph."""

import itertools
import random
import re
from fractions import Fraction

import networkx as nx
import pytest

from database import SqlError
from support.graphs import PUBLIC_GRAPHS, load_table, read_csv
from support.reference import approximate_scores, build_simple_graph


@pytest.fixture
def compute_scores(run_on_each_device):
    """A function that returns {cid: rank}, and asserts that the devices agree within rounding error."""

    def run_call(arguments):
        first, *others = (result[0] for result in run_on_each_device(f"betweenness({arguments})"))
        assert all(other == approximate_scores(first) for other in others)
        return first

    return run_call


def generate_random_pairs(rng):
    """Dense graphs use the batched kernels, sparse ones the single-source kernels, and trees neither."""
    vertex_count = rng.choice([4, 30, 64, 65, 200])
    dense = [
        (int(rng.random() ** 2 * vertex_count), rng.randrange(vertex_count)) for _ in range(4 * vertex_count)
    ]
    tree = [(rng.randrange(n), n) for n in range(1, vertex_count)]
    cycle = [
        (n, (n + step) % vertex_count)
        for n in range(vertex_count)
        for step in (1, 2)
        if step == 1 or rng.random() < 0.3
    ]
    sparse = [(rng.randrange(2 * vertex_count), rng.randrange(2 * vertex_count)) for _ in range(vertex_count)]
    pendant_trees = [(rng.randrange(n), n) for n in range(vertex_count, vertex_count + 40)]
    long_cycle = [(0, 300), *itertools.pairwise(range(300, 440)), (439, 1)]
    return rng.choice(
        [
            dense,
            dense + pendant_trees,
            dense + long_cycle,
            tree,
            tree + dense[:9],
            cycle + pendant_trees,
            sparse,
        ]
    )


@pytest.mark.parametrize("seed", range(120))
def test_random_graphs_equal_networkx(db, compute_scores, seed):
    rng = random.Random(seed)
    directed, normalized, max_cost = (
        rng.random() < 0.5,
        rng.random() < 0.3,
        rng.choice([None, None, 3, 1000]),
    )
    edges = [(*pair, rng.randint(1, max_cost or 1)) for pair in generate_random_pairs(rng)]
    graph, weight = build_simple_graph(edges, directed), "cost" if max_cost else None
    load_table(db, "links", f"src int, dst int, {weight or 'other'} int", edges)
    db.run_sql(f"SET graphrank.threads = {rng.choice([1, 2, 5])}")

    arguments = f"'links', NULL::int, directed => {directed}, normalized => {normalized}"
    assert compute_scores(arguments) == approximate_scores(
        nx.betweenness_centrality(graph, normalized=normalized, weight=weight)
    )
    sources = rng.sample(list(graph), rng.randint(1, len(graph)))
    expected = nx.betweenness_centrality_subset(graph, sources, graph, normalized, weight)
    assert compute_scores(f"{arguments}, sources => ARRAY{sources}::text") == approximate_scores(expected)


def test_a_grid_equals_networkx(db, compute_scores):
    """18 by 18 has more than 2^32 shortest paths from corner to corner."""
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(18, 18))
    load_table(db, "links", "src int, dst int", graph.edges)
    expected = nx.betweenness_centrality(graph, normalized=False)
    assert compute_scores("'links', NULL::int, directed => false") == approximate_scores(expected)


@pytest.mark.parametrize("has_costs", [False, True])
def test_complete_bipartite_graph_matches_its_formula(db, compute_scores, has_costs):
    """In the complete bipartite graph, each pair on one side shares its paths among the other side."""
    left_count, right_count, cost = 3, 1500, ", 7 AS cost" if has_costs else ""
    edges = f"SELECT -a, b{cost} FROM generate_series(1, {left_count}) a, generate_series(1, {right_count}) b"
    expected = {-a: right_count * (right_count - 1) / 2 / left_count for a in range(1, left_count + 1)}
    expected |= {b: left_count * (left_count - 1) / 2 / right_count for b in range(1, right_count + 1)}
    assert compute_scores(f"'{edges}', NULL::int, directed => false") == approximate_scores(expected)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("normalized", [False, True])
def test_samples_are_scaled_as_networkx_does(db, compute_scores, directed, normalized):
    """NetworkX samples other sources, so the result must equal one of its many samples."""
    edges = [(*pair, 1) for pair in [(0, 1), (1, 2), (2, 3), (3, 0), (2, 4), (4, 5), (5, 6), (1, 3)]]
    graph = build_simple_graph(edges, directed)
    load_table(db, "links", "src int, dst int, other int", edges)
    networkx_samples = [nx.betweenness_centrality(graph, 3, normalized, seed=seed) for seed in range(400)]
    arguments = f"'links', NULL::int, directed => {directed}, normalized => {normalized}, samples => 3"
    results = [compute_scores(f"{arguments}, random_seed => {seed}") for seed in range(-3, 5)]
    assert all(approximate_scores(result) in networkx_samples for result in results)
    assert len({str(sorted(result.items())) for result in results}) > 3


@pytest.mark.parametrize("id_type", ["bigint", "text"])
def test_samples_do_not_depend_on_the_order_of_rows(db, compute_scores, id_type):
    edges = list(nx.scale_free_graph(3000, seed=2).edges())
    results = []
    for threads in (1, 4):
        random.Random(threads).shuffle(edges)
        load_table(db, "links", f"src {id_type}, dst {id_type}", edges)
        db.run_sql(f"SET graphrank.threads = {threads}")
        results.append(compute_scores("'links', directed => false, samples => 100, random_seed => 5"))
    assert results[0] == approximate_scores(results[1])
    assert sum(results[0].values()) == pytest.approx(
        sum(compute_scores("'links', directed => false").values()), rel=0.1
    )


def load_public_graph(db, data_directory, name):
    rng = random.Random(3)
    edges = [(*edge[:2], rng.randint(1, 9)) for edge in read_csv(data_directory / name / "edges.csv.gz")]
    load_table(db, "links", "src text, dst text, cost int", edges)
    return edges


INPUTS = {None: "'SELECT src, dst FROM links'", "cost": "'links'"}


@pytest.mark.parametrize(("name", "directed"), PUBLIC_GRAPHS.items())
def test_public_graphs_equal_igraph(db, compute_scores, data_directory, name, directed):
    """Uses all sources where igraph takes a few seconds, and a subset otherwise."""
    igraph = pytest.importorskip("igraph")
    graph = igraph.Graph.TupleList(load_public_graph(db, data_directory, name), directed, edge_attrs=["cost"])
    graph.simplify(combine_edges="min")
    for weight, edges in INPUTS.items():
        source_count = (
            graph.vcount() if graph.ecount() < (10_000 if weight else 110_000) else 20 if weight else 150
        )
        sources = random.Random(4).sample(graph.vs["name"], source_count)
        load_table(db, "sources", "id text", [[source] for source in sources])
        expected = graph.betweenness(weights=weight, sources=sources)
        sources_argument = "'sources'" if source_count < graph.vcount() else "NULL"
        actual = compute_scores(f"{edges}, directed => {directed}, sources => {sources_argument}")
        assert actual == approximate_scores(dict(zip(graph.vs["name"], expected, strict=True)))


def test_a_low_memory_limit_reduces_the_batch_size(db, device):
    load_table(db, "links", "src int, dst int", nx.gnm_random_graph(4000, 12000, seed=1).edges)
    query = "SELECT cid, rank FROM graphrank.betweenness('links', directed => false)"
    setting, peak_column = (
        ("memory_limit", "host_bytes") if device == "cpu" else ("gpu_memory_limit", "device_bytes")
    )
    db.run_sql(f"SET graphrank.device = {device}")
    expected = {row["cid"]: row["rank"] for row in db.fetch_rows(query)}
    assert db.fetch_last_run()[peak_column] > 2 << 20
    for megabytes in (12, 2):
        db.run_sql(f"SET graphrank.{setting} = '{megabytes}MB'")
        assert {row["cid"]: row["rank"] for row in db.fetch_rows(query)} == approximate_scores(expected)


def test_a_long_exact_run_reports_its_estimated_duration(db, device):
    torus = "SELECT n, (n + step) % 1000000 FROM generate_series(0, 999999) n, (VALUES (1), (1000)) s(step)"
    db.run_sql(f"SET graphrank.device = {device}")
    db.run_sql("SET statement_timeout = '6s'")
    with pytest.raises(SqlError, match="statement timeout") as error:
        db.run_sql(f"SELECT * FROM graphrank.betweenness('{torus}', directed => false)")
    assert len(re.findall(r"betweenness will take about \d+ \w+\nHINT: .*samples", str(error.value))) == 1


def compute_exact_scores(edges, directed):
    """Returns NetworkX's scores in exact arithmetic. Costs are integers or decimal strings."""
    graph = build_simple_graph([(src, dst, Fraction(cost)) for src, dst, cost in edges], directed)
    return nx.betweenness_centrality(graph, normalized=False, weight="cost")


def assert_exact_scores(db, compute_scores, edges, cost_type, directed=True):
    load_table(db, "links", f"src int, dst int, cost {cost_type}", edges)
    expected = compute_exact_scores(edges, directed)
    assert compute_scores(f"'links', NULL::int, directed => {directed}") == approximate_scores(expected)


@pytest.mark.parametrize("direct_cost", [1, 2, 3])
@pytest.mark.parametrize(
    ("cost_type", "first_cost"),
    [
        ("smallint", 2**15 - 1),
        ("int", 2**31 - 1),
        *(("bigint", cost) for cost in (20_000_000_000, 2**53, 2**53 + 1, 2**63 - 1)),
        *((name, cost) for name in ("float8", "numeric") for cost in (20_000_000_000, 2**53 - 3)),
        ("real", 10**6),
        ("real", 2**24),
    ],
)
def test_a_large_first_cost_does_not_create_ties(db, compute_scores, cost_type, first_cost, direct_cost):
    edges = [(1, 2, first_cost), (2, 3, 1), (3, 4, 1), (2, 4, direct_cost)]
    assert_exact_scores(db, compute_scores, edges, cost_type)
    assert_exact_scores(db, compute_scores, [*edges, (8, 9, 1 if "int" in cost_type else "0.1")], cost_type)


@pytest.mark.parametrize("difference", [-1, 0, 1])
@pytest.mark.parametrize(("cost_type", "cost"), [("bigint", 2**62 + 1), ("float8", 2**51), ("real", 10**6)])
def test_large_costs_that_differ_by_one(db, compute_scores, cost_type, cost, difference):
    edges = [(1, 2, cost), (2, 4, cost), (1, 3, cost), (3, 4, cost + difference), (1, 3, cost + 1)]
    for directed in (True, False):
        assert_exact_scores(db, compute_scores, edges, cost_type, directed)


@pytest.mark.parametrize("seed", range(24))
def test_random_large_integer_costs(db, compute_scores, seed):
    rng = random.Random(seed)
    pairs = generate_random_pairs(rng)[:150]
    edges = [(*pair, rng.choice([0, 2**53, 2**56]) + rng.randint(1, 3)) for pair in pairs]
    assert_exact_scores(db, compute_scores, edges, "bigint", directed=seed % 2 == 0)


@pytest.mark.parametrize("cost_type", ["float8", "numeric", "real"])
@pytest.mark.parametrize("seed", range(10))
def test_random_decimal_costs(db, compute_scores, cost_type, seed):
    rng = random.Random(seed)
    exponent = rng.choice([-30, -2, -1, -1, 25])
    edges = [(*pair, f"{rng.randint(1, 12)}e{exponent}") for pair in generate_random_pairs(rng)[:150]]
    assert_exact_scores(db, compute_scores, edges, cost_type, directed=seed % 2 == 0)


@pytest.mark.parametrize(
    ("cost_type", "direct_cost", "path_fraction"),
    [
        *((name, "2000", 0.5) for name in ("float8", "numeric", "real")),
        ("float8", "2000.00000001", 1),
        ("float8", "1999.99999999", 0),
        ("real", "2000.001", 1),
        ("real", "1999.999", 0),
    ],
)
def test_rounding_along_a_long_path(db, compute_scores, cost_type, direct_cost, path_fraction):
    """20,000 edges of 0.1 compete with one edge. Vertex 19,999 is on `path_fraction` of the paths."""
    edges = [(i, i + 1, "0.1") for i in range(20000)] + [(0, 20000, direct_cost)]
    load_table(db, "links", f"src int, dst int, cost {cost_type}", edges)
    assert compute_scores("'links', NULL::int, sources => '{0}'")[19999] == path_fraction


@pytest.mark.parametrize(
    ("cost_type", "reverse_cost_type", "costs"),
    [
        ("bigint", "int", (2**62, 1, 1, 3)),
        ("bigint", "int", (2**62, 1, 1, 2)),
        ("bigint", "float8", (20_000_000_000, "0.5", 1, 2)),
        ("float8", "real", (1, "0.1", "0.2", "0.3")),
        ("real", "numeric", (1, "0.1", "0.2", "0.3")),
    ],
)
def test_cost_and_reverse_cost_of_different_types(db, compute_scores, cost_type, reverse_cost_type, costs):
    """The edge from 2 to 3 comes from reverse_cost."""
    edges = [
        (*endpoints, cost) for endpoints, cost in zip([(1, 2), (2, 3), (3, 4), (2, 4)], costs, strict=True)
    ]
    rows = [(3, 2, -1, cost) if (src, dst) == (2, 3) else (src, dst, cost, -1) for src, dst, cost in edges]
    load_table(db, "links", f"src int, dst int, cost {cost_type}, reverse_cost {reverse_cost_type}", rows)
    assert compute_scores("'links', NULL::int") == approximate_scores(
        compute_exact_scores(edges, directed=True)
    )


def test_only_a_shortest_path_can_overflow(db, device):
    db.run_sql(f"SET graphrank.device = {device}")
    query = "SELECT * FROM graphrank.betweenness('links', NULL::int)"
    edges = [(1, 2, 2**63 - 1), (2, 3, 2**63 - 3), (3, 4, 1), (3, 5, 2**63 - 1), (1, 5, 1)]
    load_table(db, "links", "src int, dst int, cost bigint", edges)
    assert {row["cid"]: row["rank"] for row in db.fetch_rows(query)} == compute_exact_scores(
        edges, directed=True
    )

    db.run_sql("INSERT INTO links VALUES (4, 6, 1), (6, 7, 1)")
    with pytest.raises(SqlError, match=r"22003.*shortest path"):
        db.run_sql(query)

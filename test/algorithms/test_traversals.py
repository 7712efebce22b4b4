"""bfs, sssp and components against Graphalytics, NetworkX and the definition of a parent."""

import json
import random

import networkx as nx
import pytest

from support.graphs import PUBLIC_GRAPHS, generate_random_edges, load_table, read_csv
from support.reference import build_multigraph, compute_reference_paths

COSTS = {
    "small integers": lambda rng: rng.randrange(1, 4),
    "tenths": lambda rng: rng.randrange(1, 9) / 10,
    "wide range": lambda rng: 10 ** rng.uniform(-30, 30),
    "often zero": lambda rng: rng.choice([0, 0, 1, 2]),
    "zero": lambda rng: 0,
}


@pytest.fixture
def compute_result(db, devices):
    """A function that returns a call's {cid: other columns}, and asserts that the devices agree."""

    def run_call(call_text):
        results = []
        for device in devices:
            db.run_sql(f"SET graphrank.device = {device}")
            rows = [tuple(row.values()) for row in db.fetch_rows(f"SELECT * FROM graphrank.{call_text}")]
            assert db.fetch_last_run()["device"] == device
            results.append({row[0]: row[1:] for row in rows})
            assert len(results[-1]) == len(rows) and results[-1] == results[0]
        return results[0]

    return run_call


def get_id_sort_key(id_type):
    return int if id_type in ("bigint", "integer") else str.encode


def compute_reference_components(graph, sort_key):
    labelled = ((min(nodes, key=sort_key), nodes) for nodes in nx.weakly_connected_components(graph))
    return {node: (name,) for name, nodes in labelled for node in nodes}


def check_traversals(db, compute_result, rows, id_type, source, directed, max_depth=None):
    load_table(db, "links", f"src {id_type}, dst {id_type}, cost float8", rows)
    sort_key, arguments = get_id_sort_key(id_type), f"'links', $id${source}$id$, directed => {directed}"
    graph = build_multigraph(rows, directed)
    assert compute_result(f"sssp({arguments})") == compute_reference_paths(graph, source, sort_key)
    assert compute_result("components('links')") == compute_reference_components(graph, sort_key)

    nx.set_edge_attributes(graph, 1, "weight")
    levels = compute_reference_paths(graph, source, sort_key)
    assert compute_result(f"bfs({arguments})") == levels
    if max_depth is not None:
        within_depth = {node: row for node, row in levels.items() if row[0] <= max_depth}
        assert compute_result(f"bfs({arguments}, max_depth => {max_depth})") == within_depth


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs(db, compute_result, seed):
    rng = random.Random(seed)
    id_type, endpoints = generate_random_edges(rng)
    cost = rng.choice(list(COSTS.values()))
    rows = [(*link, cost(rng)) for link in endpoints]
    check_traversals(db, compute_result, rows, id_type, endpoints[0][0], rng.random() < 0.5, rng.randrange(4))


SHAPES = {
    "path": lambda: [(i, i + 1) for i in range(3000)],
    "grid": lambda: [(i, i + step) for i in range(3600) for step in (1, 60)],
    # Each hub has more edges than one thread visits. Only a bottom-up step reaches the second.
    "two stars": lambda: (
        [(0, i) for i in range(2, 20000)] + [(i, 1) for i in range(19990, 40000)] + [(5, i) for i in range(9)]
    ),
    "cliques": lambda: [
        (base + a, base + b) for base in (0, 99, 999) for a in range(70) for b in range(a, 70)
    ],
}


@pytest.mark.parametrize("costs", ["small integers", "often zero"])
@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(db, compute_result, shape, costs):
    rng = random.Random(1)
    rows = [(str(a), str(b), COSTS[costs](rng)) for a, b in SHAPES[shape]()]
    db.run_sql("SET graphrank.threads = 3")
    check_traversals(db, compute_result, rows, "integer", "0", directed=costs == "often zero")


@pytest.mark.parametrize(
    "name", [name for name in PUBLIC_GRAPHS if name not in ("blogcatalog", "ego-twitter", "slashdot")]
)
def test_public_graphs(db, compute_result, data_directory, name):
    rng = random.Random(1)
    rows = [(*edge[:2], rng.randrange(1, 256)) for edge in read_csv(data_directory / name / "edges.csv.gz")]
    check_traversals(db, compute_result, rows, "text", rows[len(rows) // 2][0], PUBLIC_GRAPHS[name])


def test_ids_with_common_prefixes_are_ordered_bytewise(db, compute_result):
    """Each pair of adjacent ids is a component, whose label must be the smaller id."""
    rng = random.Random(1)
    prefixes = [b"", b"\0" * 7, b"\0" * 8, b"\xff" * 30]
    ids = sorted(
        {rng.choice(prefixes) + bytes(rng.choices([0, 1, 255], k=rng.randrange(16))) for _ in range(40000)}
    )
    pairs = [(f"\\x{a.hex()}", f"\\x{b.hex()}") for a, b in zip(ids[::2], ids[1::2], strict=False)]
    load_table(db, "links", "dst bytea, src bytea", rng.sample(pairs, len(pairs)))
    components = compute_result("components('links')")
    assert components == {node: (pair[0],) for pair in pairs for node in pair}
    assert list(components) == [node for pair in pairs for node in pair]


@pytest.mark.parametrize(
    ("algorithm", "name"),
    [
        (algorithm, name)
        for algorithm in ("bfs", "sssp", "wcc")
        for name in ("example-directed", "example-undirected", f"{algorithm}-dir", f"{algorithm}-undir")
    ],
)
def test_graphalytics(db, compute_result, data_directory, algorithm, name):
    directory = data_directory / "graphalytics" / name
    graph = json.loads((directory / "params.json").read_text())
    run, edges = graph["algorithms"][algorithm], read_csv(directory / "edges.csv")
    load_table(db, "edges", "src bigint, dst bigint, cost float8", [(*edge, None)[:3] for edge in edges])
    load_table(db, "vertices", "id bigint", read_csv(directory / "vertices.csv"))
    expected = dict(read_csv(directory / f"expected_{algorithm}.csv"))

    if algorithm == "wcc":
        actual = compute_result("components('edges', nodes => 'vertices')")
        label_pairs = {(actual[node], expected[node]) for node in actual.keys() | expected.keys()}
        assert len(label_pairs) == len(set(actual.values())) == len(set(expected.values()))
    else:
        actual = compute_result(
            f"{algorithm}('edges', {run['source']}, nodes => 'vertices', directed => {graph['directed']})"
        )
        reached = {node: float(value) for node, value in expected.items() if value != run["unreachable"]}
        assert {node: row[0] for node, row in actual.items()} == pytest.approx(
            reached, rel=run.get("epsilon", 0)
        )


def test_auto_falls_back_to_the_cpu_for_a_high_diameter_graph(db, real_gpu):
    db.run_sql("SET graphrank.threads = 2")
    db.run_sql("CREATE TABLE links AS SELECT i AS src, i + 1 AS dst FROM generate_series(1, 2000000) i")
    db.run_sql("ANALYZE links")
    assert db.run_sql("SELECT max(depth) FROM graphrank.bfs('links', 1, NULL::int)") == "2000000"
    run = db.fetch_last_run()
    assert run["device"] == "cpu"
    assert "limit on frontier iterations" in run["fallback"]

"""The weighted searches of sssp and betweenness do near-linear work on adversarial graphs."""

import random
import re

import networkx as nx
import pytest

from support.graphs import load_table
from support.reference import (
    approximate_scores,
    build_multigraph,
    build_simple_graph,
    compute_reference_paths,
)

SOURCE = 1
# From kernels/primitives/search_budget.h, as a multiple of the vertices and edges.
MAX_RELAXATION_FACTOR = 7
# Includes the far queue's 32 entries a level for each extracted vertex.
MAX_SCAN_FACTOR = 40
# A GPU iteration has idle threads for a few thousand edges.
MAX_IDLE_WORK_FACTOR = 8192


def make_chain(size, cost=1):
    return [(i, i + 1, cost) for i in range(1, size + 1)]


def make_improving_hubs(size, hub_count=1, chain_cost=1):
    """Each vertex of a chain lowers the distance of one of the hubs, which share `size` leaves."""
    leaf_count = size // hub_count
    edges = make_chain(size, chain_cost)
    edges += [(i, 2 * size + i % hub_count, 2 * (size - i) + 1) for i in range(1, size + 1)]
    return edges + [(2 * size + i // leaf_count, -1 - i, 1) for i in range(size)]


def make_chained_hubs(size):
    """Each improvement of the first hub propagates through nine more."""
    edges = make_chain(size) + [(i, 2 * size, 2 * (size - i) + 1) for i in range(1, size + 1)]
    edges += [(2 * size + hub, 2 * size + hub + 1, 1) for hub in range(9)]
    return edges + [(2 * size + i % 10, -1 - i, 1) for i in range(size)]


def make_improving_tail(size):
    """Each improvement of the hub propagates along a second chain."""
    edges = make_chain(size) + [(i, 0, 2 * (size - i) + 1) for i in range(1, size + 1)]
    return edges + [(-i, -i - 1, 1) for i in range(size)]


def make_far_vertices(size):
    """Many distinct distances beyond the end of a long chain."""
    rng = random.Random(1)
    return make_chain(size) + [(1, -i, rng.randrange(10**12, 10**13)) for i in range(size)]


def make_interleaved_vertices(size):
    """The source's neighbors, in random order, have distances among those of an improving hub's chain."""
    costs = random.Random(1).sample(range(1, size + 1), size)
    return make_improving_hubs(size) + [(1, 3 * size + i, cost) for i, cost in enumerate(costs)]


def make_stale_entries(size):
    """The chain lowers the distance of every queued vertex."""
    edges = make_improving_hubs(size) + [(1, 3 * size + i, 10 * size + i) for i in range(size)]
    return edges + [(i + 1, 3 * size + i, 1) for i in range(size)]


def make_shortcut_chain(size):
    """Paths of fewer edges are longer, so Bellman-Ford improves each vertex many times."""
    return [(i, i + step, step * step) for i in range(1, size + 1) for step in (1, 7, 50, 400)]


def make_geometric_costs(size):
    """The costs span 12 orders of magnitude, and alternate between the extremes along the chain."""
    edges = [(i, i + 1, 2 ** (i * 17 % 40)) for i in range(1, size + 1)]
    edges += [(i, 0, 2**40 * (size - i + 1)) for i in range(1, size + 1)]
    return edges + [(0, -i, 2 ** (i % 40)) for i in range(1, size + 1)]


def make_distant_hub(size):
    """The first edge has a large cost, which makes the initial delta too large."""
    edges = [(src + (src > 0), dst + (dst > 0), cost) for src, dst, cost in make_improving_hubs(size)]
    return [(1, 2, 10**14), *edges]


def make_hub_then_random_graph(size):
    rng = random.Random(1)
    edges = [(-rng.randint(1, size), -rng.randint(1, size), rng.randint(1, 10**6)) for _ in range(3 * size)]
    edges += [(src, dst, cost) for src, dst, cost in make_improving_hubs(size) if dst > 0]
    return edges + [(2 * size, -i, rng.randint(1, 10**7)) for i in range(1, size + 1)]


SHAPES = {
    "improving hub": make_improving_hubs,
    "several hubs": lambda size: make_improving_hubs(size, hub_count=5),
    "small hubs": lambda size: make_improving_hubs(size, hub_count=size // 100),
    "chained hubs": make_chained_hubs,
    "improving tail": make_improving_tail,
    "far vertices": make_far_vertices,
    "interleaved vertices": make_interleaved_vertices,
    "stale entries": make_stale_entries,
    "shortcut chain": make_shortcut_chain,
    "geometric costs": make_geometric_costs,
    "distant hub": make_distant_hub,
    "hub then random graph": make_hub_then_random_graph,
}
SSSP_SHAPES = SHAPES | {"zero-cost chain": lambda size: make_improving_hubs(size, chain_cost=0)}


def run_with_work_bounds(db, call, graph_size):
    """Returns the call's rows, and asserts that its counters are linear in graph_size, which is V + E."""
    db.run_sql("SET client_min_messages = debug1")
    rows = db.fetch_rows(f"SELECT * FROM graphrank.{call}")
    counters = re.search(r"(\d+) edge relaxations, (\d+) queue scans, (\d+) idle work", db.notices)
    db.run_sql("RESET client_min_messages")
    relaxation_count, scan_count, idle_work = map(int, counters.groups())
    assert idle_work <= MAX_IDLE_WORK_FACTOR * graph_size
    assert 0 < relaxation_count <= MAX_RELAXATION_FACTOR * graph_size + idle_work
    # A vertex that idle work improves may pass through both queues again.
    assert 0 < scan_count <= MAX_SCAN_FACTOR * graph_size + 8 * idle_work
    return rows


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("shape", SSSP_SHAPES)
def test_sssp_work_is_linear(db, device, shape, directed):
    edges = SSSP_SHAPES[shape](6000)
    load_table(db, "links", "src int, dst int, cost bigint", edges)
    graph = build_multigraph(edges, directed)
    expected = compute_reference_paths(graph, SOURCE, int)
    db.run_sql(f"SET graphrank.device = {device}")
    for thread_count in (1, 2, 16) if device == "cpu" else (2,):
        db.run_sql(f"SET graphrank.threads = {thread_count}")
        call = f"sssp('links', {SOURCE}, NULL::int, directed => {directed})"
        rows = run_with_work_bounds(db, call, len(graph) + graph.number_of_edges())
        assert {row["cid"]: (row["distance"], row["parent"]) for row in rows} == expected


def test_sssp_work_on_a_large_improving_hub(db, device):
    """At this size, quadratic work is far beyond the GPU's idle work too."""
    size = 100_000
    edges = make_improving_hubs(size)
    load_table(db, "links", "src int, dst int, cost int", edges)
    db.run_sql(f"SET graphrank.device = {device}")
    rows = run_with_work_bounds(db, f"sssp('links', {SOURCE}, NULL::int)", 2 * size + 2 + len(edges))
    expected = {i: (i - 1, i - 1 or None) for i in range(1, size + 2)} | {2 * size: (size, size)}
    expected |= {-i: (size + 1, 2 * size) for i in range(1, size + 1)}
    assert {row["cid"]: (row["distance"], row["parent"]) for row in rows} == expected


def compute_dependencies(graph, source):
    """Brandes' dependencies on `source`, with NetworkX's predecessors and exact path counts."""
    predecessors, distances = nx.dijkstra_predecessor_and_distance(graph, source, weight="cost")
    order = sorted(distances, key=distances.get)[1:]
    path_counts, dependencies = {source: 1}, dict.fromkeys(graph, 0)
    for vertex in order:
        path_counts[vertex] = sum(path_counts[predecessor] for predecessor in predecessors[vertex])
    for vertex in reversed(order):
        for predecessor in predecessors[vertex]:
            dependencies[predecessor] += (
                path_counts[predecessor] / path_counts[vertex] * (1 + dependencies[vertex])
            )
    return dependencies | {source: 0}


@pytest.mark.parametrize(("directed", "cost_type"), [(True, "bigint"), (True, "float8"), (False, "bigint")])
@pytest.mark.parametrize("shape", SHAPES)
def test_betweenness_work_is_linear(db, device, shape, directed, cost_type):
    edges = SHAPES[shape](3000)
    # A costly edge from each vertex to the source keeps an undirected graph's leaves from being pruned.
    vertices = sorted({endpoint for edge in edges for endpoint in edge[:2]})
    edges += [(vertex, SOURCE, 2**52) for vertex in vertices]
    load_table(db, "links", f"src int, dst int, cost {cost_type}", edges)
    graph = build_simple_graph(edges, directed)
    db.run_sql(f"SET graphrank.device = {device}")
    call = f"betweenness('links', NULL::int, sources => '{{{SOURCE}}}', directed => {directed})"
    rows = run_with_work_bounds(db, call, len(graph) + graph.number_of_edges() * (1 if directed else 2))
    scores = {row["cid"]: row["rank"] * (1 if directed else 2) for row in rows}
    assert scores == approximate_scores(compute_dependencies(graph, SOURCE))


def test_betweenness_work_is_linear_in_the_reachable_subgraph(db, device):
    edges = make_improving_hubs(2000)
    unreachable_edges = [(10**6 + i, 10**6 + i + step, 1) for i in range(20000) for step in range(1, 11)]
    load_table(db, "links", "src int, dst int, cost int", edges + unreachable_edges)
    db.run_sql(f"SET graphrank.device = {device}")
    graph = build_simple_graph(edges, directed=True)
    call = f"betweenness('links', NULL::int, sources => '{{{SOURCE}}}')"
    rows = run_with_work_bounds(db, call, len(graph) + len(edges))
    scores = {row["cid"]: row["rank"] for row in rows if row["cid"] in graph}
    assert scores == approximate_scores(compute_dependencies(graph, SOURCE))


def test_betweenness_reuses_the_far_queue_between_sources(db, device):
    edges = make_stale_entries(120) + make_far_vertices(120)
    load_table(db, "links", "src int, dst int, cost bigint", edges)
    db.run_sql(f"SET graphrank.device = {device}")
    rows = db.fetch_rows("SELECT * FROM graphrank.betweenness('links', NULL::int)")
    expected = nx.betweenness_centrality(
        build_simple_graph(edges, directed=True), normalized=False, weight="cost"
    )
    assert {row["cid"]: row["rank"] for row in rows} == approximate_scores(expected)

"""Independent implementations that supply expected values, and comparisons with them."""

import math
from collections import Counter, defaultdict
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
import scipy.sparse


def approximate_scores(expected):
    """Returns an object that equals betweenness scores within rounding error of `expected`."""
    return pytest.approx(expected, rel=1e-9, abs=1e-12)


def compute_relative_l1_error(actual, expected):
    """Returns the L1 distance between two {cid: rank} with the same keys, over the sum of `expected`."""
    assert actual.keys() == expected.keys()
    return math.fsum(abs(actual[cid] - expected[cid]) for cid in expected) / math.fsum(expected.values())


def compute_reference_cyber_rank(rows, stake_rows, damping=0.85, split_stake=True, chain_rules=False):
    """Returns {cid: rank} by the definition, or None if no link has stake.

    `rows` are (src, dst, neuron). The weights are exact fractions, and the power iteration is in floats.
    """
    vertices = sorted({endpoint for row in rows for endpoint in row[:2] if endpoint is not None})
    indexes, size = {vertex: index for index, vertex in enumerate(vertices)}, len(vertices)
    links = {row for row in rows if None not in row[:2]}
    stakes = defaultdict(int)
    for neuron, stake in stake_rows:
        if neuron is not None and stake is not None:
            stakes[neuron] += Fraction(stake)

    shares = {}
    for neuron, link_count in Counter(neuron for _, _, neuron in links).items():
        share = Fraction(stakes[neuron], link_count if split_stake else 1)
        shares[neuron] = math.floor(share) if chain_rules else share
    if links and not any(shares.values()):
        return None
    edge_stakes, out_stakes = defaultdict(int), defaultdict(int)
    for src, dst, neuron in links:
        edge_stakes[indexes[dst], indexes[src]] += shares[neuron]
        out_stakes[indexes[src]] += shares[neuron]
    weights = [float(share / out_stakes[src]) if share else 0 for (_, src), share in edge_stakes.items()]
    targets, sources = np.array(list(edge_stakes), int).reshape(-1, 2).T
    matrix = scipy.sparse.csr_matrix((weights, (targets, sources)), shape=(size, size))

    has_in_edge = np.isin(np.arange(size), targets)
    default_rank = (1 - damping) / size
    corrected_rank = damping * default_rank * (size - has_in_edge.sum()) / size + default_rank
    rank = np.full(size, default_rank)
    for _ in range(int(40 / (1 - damping))):
        previous, rank = rank, np.where(has_in_edge, corrected_rank + damping * (matrix @ rank), default_rank)
        if chain_rules and abs(rank - previous).max() <= 0.001:
            break
    return dict(zip(vertices, rank.tolist(), strict=True))


def build_simple_graph(edges, directed):
    """Returns the graph of (src, dst, cost) `edges` without self-loops. Duplicates get their minimum cost."""
    graph = nx.DiGraph() if directed else nx.Graph()
    graph.add_nodes_from(endpoint for edge in edges for endpoint in edge[:2])
    by_descending_cost = sorted(edges, key=lambda edge: edge[2], reverse=True)
    graph.add_weighted_edges_from((edge for edge in by_descending_cost if edge[0] != edge[1]), "cost")
    return graph


def build_multigraph(rows, directed):
    """Returns a MultiDiGraph of (src, dst, cost) `rows`, with both directions unless `directed`."""
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(endpoint for row in rows for endpoint in row[:2] if endpoint is not None)
    edges = [(src, dst, float(cost)) for src, dst, cost in rows if None not in (src, dst)]
    graph.add_weighted_edges_from(edges if directed else edges + [(b, a, cost) for a, b, cost in edges])
    return graph


def find_tree_vertices(parents, source):
    """Returns the vertices whose chain of `parents` reaches `source`."""
    tree = nx.DiGraph((parent, vertex) for vertex, parent in parents.items() if vertex != source)
    return {source} | (nx.descendants(tree, source) if source in tree else set())


def compute_reference_paths(graph, source, sort_key):
    """Returns {vertex: (distance, parent)}: NetworkX's distances, and parents as in docs/reference.md."""
    distances = nx.single_source_dijkstra_path_length(graph, source)
    tight_graph = nx.DiGraph(
        (a, b)
        for a, b, cost in graph.edges(data="weight")
        if a in distances and a != b and distances[a] + cost == distances[b]
    )
    tight_graph.add_node(source)
    parents = {
        vertex: min(tight_graph.pred[vertex], key=sort_key) for vertex in distances if vertex != source
    }

    depths = nx.single_source_shortest_path_length(tight_graph, source)
    for vertex in distances.keys() - find_tree_vertices(parents, source):
        bound = distances[vertex], depths[vertex]
        candidates = (a for a in tight_graph.pred[vertex] if (distances[a], depths[a]) < bound)
        parents[vertex] = min(candidates, key=sort_key)
    assert find_tree_vertices(parents, source) == distances.keys()
    return {vertex: (distance, parents.get(vertex)) for vertex, distance in distances.items()}

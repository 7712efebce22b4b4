"""Exact betweenness of public graphs on the CPU, against igraph."""

import os

import igraph
import numpy as np

from database import Connection
from lib import graphs, measure

# By data set: whether it is directed, and the target speedup over igraph without costs.
CASES = {"power-grid": (False, 4), "wiki-vote": (True, 4), "blogcatalog": (False, 10)}
WEIGHTED_TARGET_SPEEDUP = 2


def compare_with_igraph(
    db: Connection, name: str, graph: igraph.Graph, has_costs: bool, target_speedup: float
) -> None:
    """Checks the top score of the table edges against igraph's on `graph`, and prints both times."""
    links = "edges" if has_costs else "SELECT src, dst FROM edges"
    query = f"SELECT rank FROM graphrank.betweenness('{links}', directed => {graph.is_directed()}, top => 1)"
    stopwatch = measure.Stopwatch()
    expected = max(graph.betweenness(weights="cost" if has_costs else None))
    stopwatch.record_phase("compute")
    assert np.isclose(float(db.run_sql(query)), expected, rtol=1e-9), "the top score differs from igraph's"

    graphrank_ms, igraph_ms = (
        measure.time_statement(query, "cpu", 3)["total_ms"],
        stopwatch.metrics["total_ms"],
    )
    measure.print_comparison(
        f"{name}{', costs' * has_costs}, ms",
        graphrank_ms,
        igraph_ms,
        measure.format_target(graphrank_ms, igraph_ms / target_speedup, "ms"),
    )


def run_benchmark(db: Connection) -> None:
    measure.print_heading(
        f"betweenness, whole statement, {os.cpu_count()} cores; baseline: igraph with its graph built"
    )
    for name, (directed, target_speedup) in CASES.items():
        if (endpoints := graphs.read_public_graph(name)) is None:
            continue
        costs = graphs.load_edges(db, *endpoints)
        graph = igraph.Graph(
            edges=np.column_stack(endpoints), directed=directed, edge_attrs={"cost": costs.tolist()}
        )
        graph.simplify(combine_edges="min")
        compare_with_igraph(db, name, graph, False, target_speedup)
        compare_with_igraph(db, name, graph, True, WEIGHTED_TARGET_SPEEDUP)

"""PageRank of 10 million rows on the CPU, against exporting them to NetworKit."""

import os
import statistics
from functools import partial

import networkit
import numpy as np

from database import Connection
from lib import calls, graphs, measure

EDGE_QUERY = "SELECT src, dst FROM links_10m"


def export_to_networkit() -> tuple[measure.Metrics, list[int]]:
    """Returns the metrics and top 10 ids of a binary COPY, a sort to number the ids, and NetworKit."""
    stopwatch = measure.Stopwatch()
    endpoints = graphs.copy_out(EDGE_QUERY, 2)
    stopwatch.record_phase("read")

    ids, dense_ids = np.unique(endpoints.ravel(), return_inverse=True)
    graph = networkit.Graph(ids.size, directed=True)
    graph.addEdges(tuple(np.split(dense_ids.astype(np.uint64), 2)))
    stopwatch.record_phase("build")

    sinks = networkit.centrality.SinkHandling.DistributeSinks
    pagerank = networkit.centrality.PageRank(graph, damp=0.85, tol=1e-9, distributeSinks=sinks)
    pagerank.norm = networkit.centrality.Norm.L1_NORM
    pagerank.run()
    stopwatch.record_phase("compute")

    ranks = np.array(pagerank.scores())
    top_indexes = np.argpartition(-ranks, 10)[:10]
    stopwatch.record_phase("output")
    return stopwatch.metrics, sorted(ids[top_indexes].tolist())


def time_plain_sql(query: str) -> float:
    with Connection() as db:
        return min(measure.time_call(lambda: db.run_sql(query)) for _ in range(3))


def time_tiny_calls(db: Connection) -> None:
    """Prints the fixed overhead of each algorithm: its median time on 100 edges in a warm session."""
    measure.print_heading("100 links on a warm connection, all rows counted, whole statement ms")
    graphs.load_links(db, "tiny", graphs.make_rmat_generator(6), 100)
    for name, query in calls.build_count_queries(db, "tiny").items():
        query = query.replace("'stakes'", "'SELECT * FROM stakes WHERE neuron < 100'")
        median_ms = statistics.median(measure.time_call(partial(db.run_sql, query)) for _ in range(101))
        measure.print_comparison(name, median_ms, note=measure.format_target(median_ms, 1, "ms"))
    db.run_sql("DROP TABLE tiny")


def run_benchmark(db: Connection) -> None:
    graphs.load_links(db, "links_10m", graphs.make_rmat_generator(20), 10_000_000)
    query = f"SELECT cid FROM graphrank.pagerank('{EDGE_QUERY}', top => 10)"
    exports = [export_to_networkit() for _ in range(3)]
    assert sorted(map(int, db.run_sql(query).split())) == exports[0][1], "the top 10 differs from NetworKit's"
    baseline, measured = (
        measure.select_median_run([metrics for metrics, _ in exports]),
        measure.time_statement(query, "cpu"),
    )

    measure.print_heading(
        f"pagerank, 10 million R-MAT rows, {os.cpu_count()} cores; baseline: export to NetworKit"
    )
    measure.print_phase_comparison(
        measured, baseline, measure.format_target(measured["total_ms"], baseline["total_ms"] / 2, "ms")
    )
    count_ms = time_plain_sql("SELECT count(*) FROM links_10m")
    note = measure.format_target(measured["total_ms"], 4 * count_ms, "ms")
    measure.print_comparison("against count(*), ms", measured["total_ms"], count_ms, note)

    graphs.copy_with_converted_ids(db, "links_10m", "texts", graphs.format_text_id_sql)
    text_ids_ms = measure.time_statement("SELECT * FROM graphrank.pagerank('texts', top => 10)", "cpu")[
        "total_ms"
    ]
    group_by_ms = time_plain_sql("SELECT count(n) FROM (SELECT count(*) AS n FROM texts GROUP BY dst) groups")
    measure.print_comparison(
        "text ids against GROUP BY dst, ms",
        text_ids_ms,
        group_by_ms,
        measure.format_target(text_ids_ms, group_by_ms, "ms"),
    )
    db.run_sql("DROP TABLE links_10m, texts")
    time_tiny_calls(db)

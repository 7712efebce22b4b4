"""bfs, sssp and components on the CPU, against exporting the rows to SciPy."""

import os

import numpy as np
from scipy import sparse

from database import Connection
from lib import graphs, measure, traversals


def export_to_scipy(name: str, query: str, source: int) -> tuple[measure.Metrics, int]:
    """Runs the function `name` in SciPy on the rows of `query`. Returns metrics and the result row count.

    SciPy sums the costs of duplicate edges, which is cheaper than taking their minimum.
    """
    stopwatch = measure.Stopwatch()
    rows = graphs.copy_out(query, 3 if name == "sssp" else 2)
    stopwatch.record_phase("read")

    ids, dense_ids = np.unique(rows[:2].ravel(), return_inverse=True)
    costs = rows[2].astype(float) if name == "sssp" else np.ones(rows.shape[1])
    graph = sparse.csr_array((costs, tuple(np.split(dense_ids, 2))), shape=(ids.size, ids.size))
    source_index = np.searchsorted(ids, source)
    stopwatch.record_phase("build")

    if name == "bfs":
        reached_count = sparse.csgraph.breadth_first_order(graph, source_index, directed=False)[0].size
    elif name == "sssp":
        distances, _ = sparse.csgraph.dijkstra(
            graph, directed=False, indices=source_index, return_predecessors=True
        )
        reached_count = np.isfinite(distances).sum()
    else:
        reached_count = sparse.csgraph.connected_components(graph, directed=False)[1].size
    stopwatch.record_phase("compute")
    return stopwatch.metrics, int(reached_count)


def time_improving_hub(db: Connection) -> None:
    traversals.compare_improving_hub(db, "cpu", 30_000)


def run_benchmark(db: Connection) -> None:
    time_improving_hub(db)
    measure.print_heading(
        f"Traversals, undirected, {os.cpu_count()} cores, whole statement ms; baseline: export to SciPy"
    )
    rmat = graphs.make_rmat_generator(20)(np.random.default_rng(1), np.arange(10_000_000))
    for graph, endpoints in {"R-MAT, 10 million": rmat, "grid 2048": graphs.generate_road_grid(2048)}.items():
        graphs.load_edges(db, *endpoints)
        source = int(endpoints[0][0]) if endpoints is rmat else traversals.find_corner_vertex(db, "edges")
        for name, statement in traversals.build_statements("edges", "edges", source).items():
            export_query = "TABLE edges" if name == "sssp" else "SELECT src, dst FROM edges"
            baseline, reached_count = export_to_scipy(name, export_query, source)
            assert int(db.run_sql(statement)) == reached_count, "the row count differs from SciPy's"
            measured = measure.time_statement(statement, "cpu", 3)
            note = f"{reached_count:,} rows; "
            note += f"compute {measured['compute_ms']:.0f} against {baseline['compute_ms']:.0f}; "
            note += ", ".join(
                f"{phase} {measured[f'{phase}_ms']:.0f}" for phase in ("read", "build", "output")
            )
            measure.print_comparison(f"{graph}, {name}", measured["total_ms"], baseline["total_ms"], note)

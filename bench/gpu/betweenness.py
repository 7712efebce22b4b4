"""Betweenness on the GPU, against the original kernel and graphrank on the CPU."""

from types import ModuleType

import numpy as np

from baseline_loader import load_baselines
from database import Connection
from lib import graphs, measure

UNWEIGHTED_ARGUMENTS = "'SELECT src, dst FROM edges', directed => false"


def build_query(arguments: str) -> str:
    return f"SELECT * FROM graphrank.betweenness({arguments}, top => 10)"


def time_original_kernel(baselines: ModuleType, src: graphs.Ids, dst: graphs.Ids) -> float:
    """Returns the milliseconds of Joisa and Gupta's kernel on the undirected graph (`src`, `dst`)."""
    import cupy

    vertex_count = int(max(src.max(), dst.max())) + 1
    seconds, _ = baselines.original_betweenness(
        *baselines.workloads.csr(cupy.array(src), cupy.array(dst), vertex_count, symmetric=True)
    )
    return float(seconds) * 1000


def print_result(
    name: str,
    measured: measure.Metrics,
    baseline_ms: float | None = None,
    target_speedup: float | None = None,
) -> None:
    """Prints the compute time of `measured`, and whether it reaches `target_speedup` over `baseline_ms`."""
    note = f"build {measured['build_ms']:.0f}, whole statement {measured['total_ms']:.0f}"
    if baseline_ms and target_speedup:
        note += "; " + measure.format_target(measured["compute_ms"], baseline_ms / target_speedup, "ms")
    measure.print_comparison(name, measured["compute_ms"], baseline_ms, note)


def run_benchmark(db: Connection) -> None:
    baselines = load_baselines()
    rmat = graphs.make_rmat_generator(16)(np.random.default_rng(1), np.arange(1 << 20))
    cases = {
        "R-MAT 16": (graphs.renumber_vertices(*rmat), 25),
        "ego-twitter": (graphs.read_public_graph("ego-twitter"), 25),
        "grid 256": (graphs.generate_road_grid(256), 3),
    }

    measure.print_heading(
        "betweenness, undirected, compute ms; baseline: the original kernel, or with costs the CPU"
    )
    for name, (endpoints, target_speedup) in cases.items():
        if endpoints is None:
            continue
        graphs.load_edges(db, *endpoints)
        print_result(
            f"{name}, exact",
            measure.time_statement(build_query(UNWEIGHTED_ARGUMENTS), "gpu", 3),
            time_original_kernel(baselines, *endpoints) if baselines else None,
            target_speedup,
        )
        weighted = build_query("'edges', directed => false, samples => 8192")
        print_result(
            f"{name}, costs, 8192 samples",
            measure.time_once(weighted, "gpu"),
            measure.time_once(weighted, "cpu")["compute_ms"],
            1,
        )

    graphs.load_links(db, "forest", graphs.generate_forest, 3_000_000)
    for directed in (False, True):
        query = build_query(f"'forest', directed => {directed}")
        print_result(
            f"forest, 3 million, {'' if directed else 'un'}directed", measure.time_statement(query, "gpu", 3)
        )
    db.run_sql("DROP TABLE forest")
    graphs.ensure_links_100m_loaded(db)
    print_result(
        "100 million rows, 256 samples",
        measure.time_statement(build_query("'links', directed => false, samples => 256"), "gpu", 3),
    )

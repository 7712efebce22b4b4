"""cyber_rank of 100 million rows on the GPU, against an export pipeline, cuSPARSE and the original kernel."""

from types import ModuleType

from baseline_loader import load_baselines
from database import Connection
from lib import graphs, measure

CALL = "cyber_rank('links', 'stakes', {})"
TOP_QUERY = "SELECT * FROM graphrank." + CALL.format("top => 10")
REORDERED_QUERY = "SELECT * FROM links WHERE dst % 2 = 1 UNION ALL SELECT * FROM links WHERE dst % 2 = 0"


def time_baselines(baselines: ModuleType) -> measure.Metrics:
    """Returns the export pipeline's metrics, and the iteration times of cuSPARSE and the original kernel.

    The pipeline has 16 connections and a warm GPU, and neither removes duplicates nor splits stakes.
    """
    import cupy

    runs = []
    for _ in range(4):
        stopwatch = measure.Stopwatch(cupy.cuda.Device().synchronize)
        src, dst, neurons = baselines.export("links", 3, 16)
        stake_neurons, amounts = baselines.export("stakes", 2, 1)
        stopwatch.record_phase("read")
        ids, dense_ids = cupy.unique(cupy.concatenate([src, dst]), return_inverse=True)
        src, dst = cupy.split(dense_ids.astype(cupy.int32), 2)
        stakes = amounts[cupy.argsort(stake_neurons)]
        matrix = baselines.transition_matrix(src, dst, stakes[neurons], ids.size)
        stopwatch.record_phase("build")
        ranks, _ = baselines.cusparse_cyber_rank(matrix)
        stopwatch.record_phase("compute")
        ids[cupy.argsort(ranks)[-10:]].get()
        stopwatch.record_phase("output")
        runs.append(stopwatch.metrics)

    original = baselines.original_cyber_rank(src, dst, neurons, stakes, ids.size)
    _, iteration_count = baselines.cusparse_cyber_rank(matrix, 1e-12, baselines.largest_change)
    seconds = baselines.seconds(lambda: original(1e-12), 1) - baselines.seconds(lambda: original(1.0), 1)
    return measure.select_median_run(runs[1:]) | {  # the first run compiles CuPy's kernels
        "original_iteration_ms": seconds / (iteration_count - 1) * 1000,
        "cusparse_iteration_ms": baselines.seconds(lambda: matrix @ ranks, 21) * 1000,
    }


def check_determinism(db: Connection) -> None:
    """Asserts that the ranks are bit-identical across devices, thread counts and row orders."""
    for call in ("cyber_rank('{}', 'stakes', NULL::bigint)", "pagerank('{}', NULL::bigint)"):
        digests = set()
        for device, threads, links in (
            ("gpu", 16, "links"),
            ("cpu", 16, "links"),
            ("gpu", 7, REORDERED_QUERY),
            ("cpu", 5, REORDERED_QUERY),
        ):
            db.run_sql(f"SET graphrank.device = {device}")
            db.run_sql(f"SET graphrank.threads = {threads}")
            digests.add(
                db.run_sql(f"SELECT sum(hashfloat8extended(rank, cid)) FROM graphrank.{call.format(links)}")
            )
        assert len(digests) == 1, f"the bits of {call} vary"
    db.run_sql("RESET ALL")
    print("  cyber_rank and pagerank: the same bits on both devices, 5 to 16 threads, rows reordered")


def time_on_gpu(db: Connection) -> measure.Metrics:
    """Returns the baseline's metrics. Uses pg_prewarm, because a large scan uses only a ring buffer."""
    graphs.ensure_links_100m_loaded(db)
    before_prewarm = measure.time_statement(TOP_QUERY)
    db.run_sql("CREATE EXTENSION IF NOT EXISTS pg_prewarm; SELECT pg_prewarm('links')")
    measured, iteration_ms = measure.time_statement(TOP_QUERY), measure.time_iteration(CALL, "gpu")
    baselines = load_baselines()
    baseline = time_baselines(baselines) if baselines else {}

    measure.print_heading(
        "cyber_rank, 100 million R-MAT rows; baseline: export over 16 connections to cuSPARSE"
    )
    measure.print_phase_comparison(measured, baseline, measure.format_target(measured["total_ms"], 700, "ms"))
    measure.print_comparison(
        "from the kernel's cache, ms",
        before_prewarm["total_ms"],
        note=f"read {before_prewarm['read_ms']:.0f}",
    )
    measure.print_comparison(
        "the solve, ms", measured["compute_ms"], note=measure.format_target(measured["compute_ms"], 70, "ms")
    )
    measure.print_comparison(
        "iteration against cuSPARSE, ms",
        iteration_ms,
        baseline.get("cusparse_iteration_ms"),
        measure.format_target(iteration_ms, 0.9, "ms"),
    )
    measure.print_comparison(
        "iteration against original, ms", iteration_ms, baseline.get("original_iteration_ms")
    )
    row_bytes = measured["device_bytes"] / measured["links"]
    measure.print_comparison(
        "peak GPU memory, bytes a row", row_bytes, note=measure.format_target(row_bytes, 48, "bytes")
    )
    return baseline


def run_benchmark(db: Connection) -> None:
    baseline = time_on_gpu(db)
    measure.print_heading("The same on the CPU")
    measure.print_phase_comparison(measure.time_statement(TOP_QUERY, "cpu", 3), baseline, "")
    check_determinism(db)

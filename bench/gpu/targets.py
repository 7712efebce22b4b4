"""cyber_rank on the GPU host with text ids, with all rows returned, and against power iteration."""

from database import Connection
from lib import graphs, measure

TOP_QUERY = "SELECT * FROM graphrank.cyber_rank('{}', 'stakes', top => 10)"
TEXT_CASES = {
    "R-MAT, 20 million links": (graphs.make_rmat_generator(21), 20_000_000, 1200),
    "forest, 2.7 million links": (graphs.generate_forest, 2_700_000, 500),
}
GENERATORS = {
    "R-MAT": graphs.make_rmat_generator(20),
    "grid": graphs.make_grid_generator(1600),
    "forest": graphs.generate_forest,
    "forest, reversed": graphs.make_reversed_generator(graphs.generate_forest),
    "star": graphs.generate_star,
    "uniform, 2 links a node": graphs.make_uniform_generator(5_000_000),
}


def time_text_ids(db: Connection) -> None:
    measure.print_heading("cyber_rank with 46-byte text ids, top 10, whole statement ms")
    for name, (generator, edge_count, target) in TEXT_CASES.items():
        graphs.load_links(db, "numbered", generator, edge_count, seed=5)
        graphs.copy_with_converted_ids(db, "numbered", "texts", graphs.format_text_id_sql)
        measured = measure.time_statement(TOP_QUERY.format("texts"), run_count=3)
        note = f"read {measured['read_ms']:.0f}; {measure.format_target(measured['total_ms'], target, 'ms')}"
        measure.print_comparison(name, measured["total_ms"], note=note)
        db.run_sql("DROP TABLE numbered, texts")


def time_all_rows(db: Connection) -> None:
    graphs.ensure_links_100m_loaded(db)
    measure.print_heading("cyber_rank of 100 million rows, all ranks counted in the server, ms beyond top 10")
    top_ms = measure.time_statement(TOP_QUERY.format("links"), run_count=3)["total_ms"]
    for id_type in ("bigint", "text"):
        query = f"SELECT count(*) FROM graphrank.cyber_rank('links', 'stakes', NULL::{id_type})"
        extra_ms = measure.time_statement(query, run_count=3)["total_ms"] - top_ms
        measure.print_comparison(
            id_type, extra_ms, note=measure.format_target(extra_ms, 500, "ms") * (id_type == "bigint")
        )


def count_power_iterations(db: Connection, call: str) -> int:
    """Returns the minimum iteration count for a residual of 1e-9, by bisection in the session `db`."""
    low, high = 0, 256
    while high - low > 1:
        middle = (low + high) // 2
        db.run_sql(call.format(f"tolerance => 0, max_iterations => {middle}"))
        low, high = (low, middle) if db.fetch_last_run()["residual"] <= 1e-9 else (middle, high)
    return high


def time_solve(db: Connection, query: str) -> measure.Metrics:
    """Returns the run of `query` with the median compute time, all in the session `db`."""
    runs = []
    for _ in range(measure.RUN_COUNT):
        db.run_sql(query)
        runs.append(db.fetch_last_run())
    return measure.select_median_run(runs, "compute_ms")


def time_solves(db: Connection) -> None:
    measure.print_heading(
        "The solve, 10 million links, compute ms; baseline: power iteration to the same residual"
    )
    call = "SELECT * FROM graphrank.cyber_rank('shaped', 'stakes', top => 1, {})"
    db.run_sql("SET graphrank.device = gpu")
    for name, generator in GENERATORS.items():
        graphs.load_links(db, "shaped", generator, 10_000_000, seed=5)
        iteration_count, runs = count_power_iterations(db, call), []
        for arguments in ("tolerance => 1e-9", f"tolerance => 0, max_iterations => {iteration_count}"):
            runs.append(time_solve(db, call.format(arguments)))
        note = f"{runs[0]['iterations']} iterations against {iteration_count}"
        measure.print_comparison(name, runs[0]["compute_ms"], runs[1]["compute_ms"], note)
        db.run_sql("DROP TABLE shaped")
    db.run_sql("RESET graphrank.device")


def run_benchmark(db: Connection) -> None:
    time_all_rows(db)
    time_text_ids(db)
    time_solves(db)

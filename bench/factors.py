"""Whole statements on each device and under auto, varying one factor at a time.

The base case is cyber_rank with top => 10, on a table of 10 million R-MAT links with bigint ids.
"""

import math
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from algorithms import ALGORITHMS
from database import Connection, quote_literal
from lib import calls, chart, graphs, measure

EDGE_COUNT = 10_000_000
SEED = 11
MAX_AUTO_SLOWDOWN = 1.2
COOLDOWN_SECONDS = 0.2  # makes a run independent of the previous run's device


def make_scaled_rmat_generator(edge_count: int) -> graphs.EdgeGenerator:
    """Returns an R-MAT generator whose scale gives 5 to 10 of `edge_count` edges per possible id."""
    return graphs.make_rmat_generator(int(math.log2(edge_count / 10)) + 1)


@contextmanager
def create_temporary_graph(
    db: Connection, edge_count: int = EDGE_COUNT, generator: graphs.EdgeGenerator | None = None
) -> Iterator[None]:
    """Loads the table varied for the block, and then drops it and the table derived."""
    graphs.load_links(db, "varied", generator or make_scaled_rmat_generator(edge_count), edge_count, SEED)
    yield
    db.run_sql("DROP TABLE IF EXISTS varied, derived")


def build_rank_query(links: str = "varied", stakes: str = "stakes") -> str:
    return f"SELECT * FROM graphrank.cyber_rank({quote_literal(links)}, {quote_literal(stakes)}, top => 10)"


def print_factor_heading(factor: str) -> None:
    print(f"\n{factor}: whole statement, ms (read, build, compute, output)")


def compare_devices(
    db: Connection, case: str, query: str, run_count: int = 3, setup_sql: str = ""
) -> dict[str, float]:
    """Prints and returns the median milliseconds of `query` by device. `setup_sql` precedes each run."""
    devices = [*db.list_usable_devices(), "auto"] if "gpu" in db.list_usable_devices() else ["cpu"]
    times, line = {}, f"  {case:27}"
    for device in devices:
        results = []
        for _ in range(run_count):
            if setup_sql:
                db.run_sql(setup_sql)
            time.sleep(COOLDOWN_SECONDS)
            results.append(measure.time_once(query, device))
        median = measure.select_median_run(results)
        times[device] = median["total_ms"]
        phases = " ".join(f"{median[f'{phase}_ms']:.0f}" for phase in measure.PHASES)
        line += f"{device} {median['total_ms']:5.0f} {f'({phases})' if device != 'auto' else '':21}"
    if "auto" in times:
        ratio = times["auto"] / min(times["cpu"], times["gpu"])
        line = (
            f"{line.rstrip()} on the {'GPU' if median['device_bytes'] else 'CPU'}, {ratio:.2f} of the better"
        )
        line += " MISSED" * (ratio > MAX_AUTO_SLOWDOWN)
    print(line.rstrip())
    return times


def vary_function(db: Connection) -> None:
    print_factor_heading("Functions, one run each")
    with create_temporary_graph(db):
        for algorithm in ALGORITHMS:
            name, query = algorithm.function, f"SELECT * FROM {calls.build_call(db, algorithm, 'varied')}"
            compare_devices(db, f"{name}, rows", f"SELECT count(*) FROM ({query}) r", 1)
            if algorithm.has_top:
                top_call = calls.build_call(db, algorithm, "varied", "top => 10")
                compare_devices(db, f"{name}, top", f"SELECT * FROM {top_call}", 1)
            materialize_query = f"SELECT graphrank.materialize('derived', {quote_literal(query)})"
            compare_devices(db, f"{name}, materialize", materialize_query, 1, "DROP TABLE IF EXISTS derived")


def vary_id_type(db: Connection) -> None:
    print_factor_heading("Ids")
    with create_temporary_graph(db):
        compare_devices(db, "bigint", build_rank_query())
        for name, format_id_sql in (
            ("uuid", graphs.format_uuid_id_sql),
            ("46-byte text", graphs.format_text_id_sql),
        ):
            graphs.copy_with_converted_ids(db, "varied", "derived", format_id_sql)
            compare_devices(db, name, build_rank_query("derived"))


def vary_input(db: Connection) -> None:
    print_factor_heading("Sources")
    with create_temporary_graph(db):
        compare_devices(
            db, "a filtered query", build_rank_query("SELECT * FROM varied WHERE neuron % 100 > 0")
        )
        compare_devices(
            db, "one neuron, by a query", build_rank_query("SELECT src, dst, 1 AS neuron FROM varied")
        )
        db.run_sql("CREATE TABLE derived (LIKE varied) PARTITION BY HASH (src)")
        for partition in range(32):
            db.run_sql(f"""CREATE UNLOGGED TABLE part_{partition} PARTITION OF derived
                       FOR VALUES WITH (MODULUS 32, REMAINDER {partition})""")
        db.run_sql("INSERT INTO derived TABLE varied")
        db.run_sql("VACUUM ANALYZE derived")
        compare_devices(db, "32 partitions", build_rank_query("derived"))
        with Connection() as snapshot_session:  # its snapshot prevents pruning
            snapshot_session.run_sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
            db.run_sql("UPDATE varied SET neuron = neuron")
            compare_devices(db, "as many dead rows", build_rank_query())


def vary_size(db: Connection) -> dict[int, dict[str, float]]:
    """Returns the milliseconds of the base case by edge count and device."""
    print_factor_heading("Sizes")
    times = {}
    for edge_count in (100, 100_000, 1_000_000, 3_000_000, EDGE_COUNT):
        with create_temporary_graph(db, edge_count):
            stakes = (
                f"SELECT * FROM stakes WHERE neuron < {edge_count}"
                if edge_count < graphs.NEURON_COUNT
                else "stakes"
            )
            times[edge_count] = compare_devices(db, f"{edge_count:,} links", build_rank_query(stakes=stakes))
    if "gpu" in db.list_usable_devices():
        graphs.ensure_links_100m_loaded(db)
        times[100_000_000] = compare_devices(db, "100,000,000 links", build_rank_query("links"), 1)
    return times


def plot_sizes(db: Connection) -> None:
    chart.draw_size_chart(vary_size(db), db.run_sql("SELECT string_agg(name, ', ') FROM graphrank.devices()"))


def vary_topology(db: Connection) -> None:
    print_factor_heading("Shapes")
    for edge_count in (1_000_000, EDGE_COUNT):
        grid = graphs.make_grid_generator(math.isqrt(edge_count) // 2)
        for name, generator in (
            ("grid", grid),
            ("forest", graphs.generate_forest),
            ("star", graphs.generate_star),
        ):
            with create_temporary_graph(db, edge_count, generator):
                compare_devices(db, f"{name}, {edge_count:,} links", build_rank_query())


def measure_scaling(db: Connection) -> None:
    print("\nTen times the links on the CPU: how many times the time and the memory grow")
    metrics = []
    for edge_count in (EDGE_COUNT // 10, EDGE_COUNT):
        with create_temporary_graph(db, edge_count):
            queries = calls.build_count_queries(db, "varied")
            metrics.append({name: measure.time_statement(query, "cpu", 3) for name, query in queries.items()})
    for name, small_metrics in metrics[0].items():
        times, memory = (
            metrics[1][name][metric] / small_metrics[metric] for metric in ("total_ms", "host_bytes")
        )
        print(f"  {name:27}{times:5.1f}{memory:6.1f}")


def vary_server_settings(db: Connection) -> None:
    """Repeats vary_size() on a temporary server with default settings."""
    print("\nOn a second server, with PostgreSQL's default settings:")
    subprocess.run(["scripts/with-server", sys.executable, "bench/main.py", "factors.vary_size"], check=True)


def run_benchmark(db: Connection) -> None:
    for factor in (
        vary_function,
        vary_id_type,
        vary_input,
        plot_sizes,
        vary_topology,
        measure_scaling,
        vary_server_settings,
    ):
        factor(db)

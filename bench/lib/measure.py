"""Times statements, and prints the results beside their baselines."""

import re
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from database import Connection

RUN_COUNT = 5
PHASES = ("read", "build", "compute", "output")

# The numeric columns of last_run(), and the statement's "total_ms" and "streamed_bytes".
Metrics = dict[str, float]


def time_call(function: Callable[[], object]) -> float:
    """Returns the wall time of function(), in milliseconds."""
    start = time.perf_counter()
    function()
    return (time.perf_counter() - start) * 1000


class Stopwatch:
    """Times a baseline's phases. `synchronize` waits for asynchronous work before each reading."""

    def __init__(self, synchronize: Callable[[], object] = lambda: None) -> None:
        self.synchronize = synchronize
        self.start = time.perf_counter()
        self.metrics: Metrics = {"total_ms": 0}

    def record_phase(self, phase: str) -> None:
        """Records the time since the previous phase ended as metrics[phase + "_ms"]."""
        self.synchronize()
        total_ms = (time.perf_counter() - self.start) * 1000
        self.metrics |= {f"{phase}_ms": total_ms - self.metrics["total_ms"], "total_ms": total_ms}


@contextmanager
def open_temporary_connection() -> Iterator[Connection]:
    """Yields a connection, and then waits for its backend to exit: CUDA's teardown slows the next start."""
    with Connection() as db:
        yield db
    while Path(f"/proc/{db.pid}").exists():
        time.sleep(0.005)


def time_once(query: str, device: str, gpu_limit_bytes: float | None = None) -> Metrics:
    """Runs `query` on `device` in a new session. streamed_bytes is measured only with `gpu_limit_bytes`."""
    with open_temporary_connection() as db:
        db.run_sql(f"SET graphrank.device = {device}")
        if gpu_limit_bytes is not None:
            db.run_sql(f"SET graphrank.gpu_memory_limit = {gpu_limit_bytes // 1024:.0f}")
            db.run_sql("SET client_min_messages = debug1")
        total_ms = time_call(lambda: db.run_sql(query))
        streamed_match = re.search(r"(\d+) bytes were streamed", db.notices)
        last_run = db.fetch_last_run()
    metrics = {name: value for name, value in last_run.items() if isinstance(value, int | float)}
    return metrics | {"total_ms": total_ms, "streamed_bytes": int(streamed_match[1]) if streamed_match else 0}


def select_median_run(runs: list[Metrics], sort_key: str = "total_ms") -> Metrics:
    return sorted(runs, key=lambda run: run[sort_key])[len(runs) // 2]


def time_statement(query: str, device: str = "auto", run_count: int = RUN_COUNT) -> Metrics:
    """Returns the median of `run_count` runs of `query` on `device`, each in a new session."""
    return select_median_run([time_once(query, device) for _ in range(run_count)])


def time_iteration(call: str, device: str, iteration_count: int = 100) -> float:
    """Returns the milliseconds per power iteration. `call` has a {} placeholder for further arguments."""
    query = "SELECT * FROM graphrank." + call.format(
        f"tolerance => 0, max_iterations => {iteration_count}, top => 1"
    )
    return statistics.median(time_once(query, device)["compute_ms"] for _ in range(3)) / iteration_count


def print_heading(title: str) -> None:
    print(f"\n{title}\n{'':36}{'graphrank':>12}{'baseline':>12}{'ratio':>8}")


def print_comparison(label: str, measured: float, baseline: float | None = None, note: str = "") -> None:
    """Prints one row under print_heading(): `measured`, and `baseline` with their ratio if it is given."""
    baseline_columns = f"{baseline:12.2f}{baseline / measured:7.1f}x" if baseline else " " * 20
    print(f"  {label:34}{measured:12.2f}{baseline_columns}  {note}".rstrip())


def format_target(value: float, maximum: float, unit: str) -> str:
    """Returns a note that states whether `value` is at most `maximum`."""
    return f"target {maximum:.4g} {unit}: {'met' if value <= maximum else 'MISSED'}"


def print_phase_comparison(measured: Metrics, baseline: Metrics, note: str) -> None:
    for phase in PHASES:
        print_comparison(f"{phase}, ms", measured[f"{phase}_ms"], baseline.get(f"{phase}_ms"))
    print_comparison("whole statement, ms", measured["total_ms"], baseline.get("total_ms"), note)
    print(
        f"  {measured['nodes']:,} nodes, {measured['iterations']} iterations, {measured['workers']} workers, "
        f"{measured['host_bytes'] / 1e6:,.0f} MB of host memory"
    )

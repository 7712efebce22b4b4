"""links-100M under a GPU memory limit that fits half of its edges."""

import re

import cupy

from database import Connection, SqlError
from lib import graphs, measure, traversals

ITERATION_COUNT = 20
RANK_QUERY = f"""SELECT * FROM graphrank.cyber_rank(
    'links', 'stakes', tolerance => 0, max_iterations => {ITERATION_COUNT}, top => 1)"""
# Bytes of GPU memory per table row.
ROW_BYTES = {"cyber_rank": 12, "bfs": 2 * 4, "sssp": 2 * 12, "components": 8}


def measure_pinned_upload_rate() -> float:
    """Returns the host-to-device bandwidth from pinned memory, in GB/s."""
    size = 1 << 29
    pinned, device_buffer = cupy.cuda.alloc_pinned_memory(size), cupy.cuda.alloc(size)
    times = [measure.time_call(lambda: device_buffer.copy_from_host(pinned.ptr, size)) for _ in range(5)]
    return size / min(times) / 1e6


def find_minimum_gpu_bytes(query: str) -> int:
    """Returns the GPU memory that `query` requires, parsed from its error under a limit of 0."""
    try:
        measure.time_once(query, "gpu", 0)
    except SqlError as error:
        if required := re.search(r"It needs (\d+)kB", str(error)):
            return int(required[1]) * 1024
        raise
    raise AssertionError("the query succeeded with gpu_memory_limit = 0")


def run_benchmark(db: Connection) -> None:
    graphs.ensure_links_100m_loaded(db)
    upload_rate = measure_pinned_upload_rate()
    measure.print_heading(
        f"Half of the links streamed, compute ms; a pinned upload moves {upload_rate:.1f} GB/s"
    )
    for name, query in ({"cyber_rank": RANK_QUERY} | traversals.build_rmat_statements(db, "links")).items():
        half_bytes = ROW_BYTES[name] * 100_000_000 / 2
        measured = measure.time_once(query, "gpu", find_minimum_gpu_bytes(query) + half_bytes)
        pass_count = ITERATION_COUNT if name == "cyber_rank" else 1
        bytes_per_pass = measured["streamed_bytes"] / pass_count
        throughput = measured["streamed_bytes"] / measured["compute_ms"] / 1e6
        note = f"{bytes_per_pass / 1e6:.0f} MB sent, {bytes_per_pass / half_bytes:.2f} of the half, "
        note += f"{throughput:.1f} GB/s; "
        note += f"build {measured['build_ms']:.0f}, whole statement {measured['total_ms']:.0f}"
        if name == "cyber_rank":
            target = 0.8 * upload_rate
            note += f"; target {target:.1f} GB/s: {'met' if throughput >= target else 'MISSED'}"
        measure.print_comparison(
            name + (", per iteration" if pass_count > 1 else ""),
            measured["compute_ms"] / pass_count,
            note=note,
        )

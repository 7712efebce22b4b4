"""The residency plan, which decides how many edges stay in GPU memory. It needs no GPU."""

import ctypes
import random

import pytest

from support.native import RESIDENCY_FUNCTION, RESIDENCY_SOURCE, build_native

EDGE_ALIGNMENT, HUGE_PAGE_BYTES = 1024, 2 << 20


class EdgeMemoryRequest(ctypes.Structure):
    _fields_ = (
        ("count", ctypes.c_size_t),
        ("item_bytes", ctypes.c_size_t * 2),
        ("needs_buffers", ctypes.c_bool),
    )


class Residency(ctypes.Structure):
    _fields_ = (("resident_edges", ctypes.c_size_t), ("buffer_edges", ctypes.c_size_t))


@pytest.fixture(scope="module")
def plan_residency(tmp_path_factory):
    library = tmp_path_factory.mktemp("residency") / "residency.so"
    build_native(library, RESIDENCY_SOURCE, is_shared=True)
    function = ctypes.CDLL(library)[RESIDENCY_FUNCTION]
    function.restype = Residency

    def call_planner(edge_count, item_bytes, needs_buffers, available_bytes):
        residency = function(
            ctypes.byref(EdgeMemoryRequest(edge_count, item_bytes, needs_buffers)),
            ctypes.c_size_t(available_bytes),
        )
        return residency.resident_edges, residency.buffer_edges

    return call_planner


def compute_allocated_bytes(edge_count, item_bytes):
    """Returns the size of the edge arrays, each rounded up as the allocator does."""
    sizes = [edge_count * size for size in item_bytes]
    return sum(size + -size % (HUGE_PAGE_BYTES if size >= HUGE_PAGE_BYTES else 64) for size in sizes)


def test_plans_fit_and_keep_the_maximum_resident(plan_residency):
    rng = random.Random(1)
    streamed_count = 0
    for _ in range(20000):
        edge_count, item_bytes = int(2 ** rng.uniform(0, 36)), rng.choice([(4, 0), (0, 8), (4, 8)])
        needs_buffers, total_bytes = rng.random() < 0.5, compute_allocated_bytes(edge_count, item_bytes)
        available_bytes = rng.choice(
            [0, total_bytes, total_bytes - 1, int(total_bytes * rng.uniform(0, 1.2))]
        )
        resident_count, buffer_capacity = plan_residency(
            edge_count, item_bytes, needs_buffers, available_bytes
        )
        buffer_bytes = 2 * compute_allocated_bytes(buffer_capacity, item_bytes)

        if resident_count == edge_count:
            assert buffer_capacity == 0 and (
                total_bytes <= available_bytes or (needs_buffers and edge_count <= 2 * EDGE_ALIGNMENT)
            )
            continue
        streamed_count += 1
        assert (
            total_bytes > available_bytes
            and resident_count % EDGE_ALIGNMENT == buffer_capacity % EDGE_ALIGNMENT == 0
            and (buffer_capacity > 0) == needs_buffers
        )
        assert (
            compute_allocated_bytes(resident_count + EDGE_ALIGNMENT, item_bytes) + buffer_bytes
            > available_bytes
        )
        if compute_allocated_bytes(resident_count, item_bytes) + buffer_bytes > available_bytes:
            assert (resident_count, buffer_capacity) == plan_residency(
                edge_count, item_bytes, needs_buffers, 0
            )
            assert resident_count == 0
    assert streamed_count > 10000


def test_buffers_use_a_small_fraction_of_a_large_gpu(plan_residency):
    resident_count, buffer_capacity = plan_residency(10**10, (4, 8), True, 70 << 30)
    assert (
        resident_count > 2**32
        and resident_count * 12 > 0.999 * (70 << 30)
        and buffer_capacity * 12 >= 16 << 20
    )

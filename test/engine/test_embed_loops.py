"""The CPU training loops, at each SIMD width that the processor supports."""

import ctypes
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from support.native import TRAINING_LOOPS, build_native

ROW_COUNT, DECAY = 64, 0.05


class Batch(ctypes.Structure):
    """Mirrors the batch structure in kernels/algorithms/embed/training.h."""

    _fields_ = (
        *((name, ctypes.c_size_t) for name in ("vertices", "contexts", "rows", "stride", "samples", "count")),
        ("negatives", ctypes.c_size_t),
        ("negatives_per_sample", ctypes.c_uint32),
        ("decay", ctypes.c_float),
        ("first_rate", ctypes.c_double),
        ("rate_decrement", ctypes.c_double),
    )


@pytest.fixture(scope="module")
def training_loops(tmp_path_factory):
    path = tmp_path_factory.mktemp("embed") / "kernels.so"
    flags = ["", *Path("/proc/cpuinfo").read_text().split()]
    names = [name for flag, name in TRAINING_LOOPS.items() if flag in flags]
    # From PostgreSQL 16 on, the objects are built with their symbols hidden.
    source = path.with_name("exports.c")
    exports = (f"void {name}(void); void (*address_of_{name})(void) = {name};" for name in names)
    source.write_text("".join(exports))
    build_native(path, source, is_shared=True, link_kernels=True)
    library, function_type = ctypes.CDLL(path), ctypes.CFUNCTYPE(None)
    return [function_type.in_dll(library, f"address_of_{name}") for name in names]


def run_training(loop, vectors, samples, negatives, rate):
    vectors, samples, negatives = (
        vectors.astype(np.float32),
        samples.astype(np.uint32),
        negatives.astype(np.uint32),
    )
    vertices, contexts = (array.ctypes.data for array in vectors)
    batch = Batch(vertices, contexts, ROW_COUNT, vectors.shape[2], samples.ctypes.data, len(samples))
    batch.negatives, batch.negatives_per_sample = negatives.ctypes.data, negatives.shape[1]
    batch.decay, batch.first_rate = DECAY, rate
    loop(ctypes.byref(batch), ctypes.c_size_t(0), ctypes.c_size_t(len(samples)), 0)
    return vectors


@pytest.mark.parametrize(("stride", "negative_count"), [(16, 1), (128, 1), (208, 3)])
def test_a_step_follows_the_gradient(training_loops, stride, negative_count):
    initial = np.random.default_rng(1).normal(0, stride**-0.25, (2, ROW_COUNT, stride))
    samples = np.column_stack([[3, 3, 3, 9, 4, 4], range(6)])
    negatives = np.arange(6, 6 + 6 * negative_count).reshape(6, negative_count)
    expected_update = np.zeros_like(initial)
    for (vertex, context), negative_row in zip(samples, negatives, strict=True):
        for target, label, weight in (
            (context, 1, 1),
            *((row, 0, 5 / negative_count) for row in negative_row),
        ):
            vertex_vector, context_vector = initial[0, vertex], initial[1, target]
            expected_update[0, vertex] += (
                0.025
                * weight
                * ((label - expit(vertex_vector @ context_vector)) * context_vector - DECAY * vertex_vector)
            )
            expected_update[1, target] += (
                0.025
                * weight
                * ((label - expit(vertex_vector @ context_vector)) * vertex_vector - DECAY * context_vector)
            )
    for loop in training_loops:
        error = run_training(loop, initial, samples, negatives, 0.025) - initial - expected_update
        assert np.linalg.norm(error) < 0.005 * np.linalg.norm(expected_update)


@pytest.mark.parametrize(("stride", "negative_count"), [(16, 1), (128, 1), (208, 3)])
def test_all_simd_widths_are_bit_identical(training_loops, stride, negative_count):
    rng = np.random.default_rng(1)
    initial = rng.normal(0, 0.1, (2, ROW_COUNT, stride))
    samples = np.column_stack(
        [rng.integers(ROW_COUNT, size=1000).repeat(3), rng.integers(ROW_COUNT, size=3000)]
    )
    negatives = rng.integers(ROW_COUNT, size=(3000, negative_count))
    assert (
        len({run_training(loop, initial, samples, negatives, 0.025).tobytes() for loop in training_loops})
        == 1
    )

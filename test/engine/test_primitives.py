"""Each array primitive agrees with NumPy on each device."""

import subprocess

import numpy as np
import pytest

from support.native import build_native


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("native") / "run_primitives"
    return build_native(path, "test/native/run_primitives.c", link_kernels=True)


def compute_expected_results(keys, values, k):
    """Yields the name and the elements of each result, in the order in which run_primitives.c writes them."""
    yield "prefix sum", np.cumsum(keys) - keys
    yield "stable select", np.flatnonzero(keys % 2)
    heads = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]][: len(keys)])
    order = np.argsort(keys, kind="stable")
    for with_values in (False, True):
        for name, result_keys, result_values in (
            ("segmented minimum", keys[heads], np.minimum.reduceat(values, heads)),
            ("segmented sum", keys[heads], np.add.reduceat(values, heads)),
            ("top-k", keys[order[:k]], values[order[:k]]),
            ("sort", keys[order], values[order]),
        ):
            yield f"{name} keys", result_keys
            if with_values:
                yield f"{name} values", result_values


# The large inputs span several CPU tasks, with segments that are shorter and longer than a task.
@pytest.mark.parametrize(
    ("count", "k", "mean_segment_length", "key_limit"),
    [
        (0, 3, 1, 2**64),
        (1, 1, 1, 2**64),
        (1000, 0, 3, 2**64),
        (1000, 2000, 1, 5),
        (2**16, 100, 1, 2**64),
        (600_001, 5000, 4, 2**64),
        (600_001, 250_000, 150_000, 2**64),
        (300_000, 7, 1, 1),
    ],
)
def test_primitives_match_numpy(program, device, count, k, mean_segment_length, key_limit):
    rng = np.random.default_rng([count, k])
    segment_indexes = np.cumsum(rng.random(count) < 1 / mean_segment_length)
    keys = rng.integers(key_limit, size=count + 1, dtype=np.uint64)[segment_indexes]
    values = rng.integers(2**64, size=count, dtype=np.uint64)
    output = subprocess.check_output(
        [program, device, str(count), str(k)], input=keys.tobytes() + values.tobytes()
    )
    words = np.frombuffer(output, np.uint64)
    for name, expected in compute_expected_results(keys, values, k):
        length = int(words[0])
        assert np.array_equal(words[1 : length + 1], expected), name
        words = words[length + 1 :]
    assert len(words) == 0

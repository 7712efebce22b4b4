"""A graph is immutable: every algorithm runs on it repeatedly, in any order, and in another process."""

import subprocess
from collections import Counter

import pytest

from support.calls import TEST_CALLS
from support.native import build_native


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("native") / "reuse_graph"
    return build_native(path, "test/native/reuse_graph.c", link_kernels=True)


@pytest.mark.parametrize(("id_kind", "seed"), [("integer", 1), ("text", 2), ("text", 3)])
def test_every_algorithm_runs_twice_on_one_graph(program, device, id_kind, seed):
    lines = subprocess.check_output([program, device, id_kind, str(seed)], text=True).splitlines()
    algorithms = {algorithm.function for algorithm in TEST_CALLS.values()}
    # Each algorithm has a directed and an undirected case, and no vertex differs.
    assert Counter(lines) == {f"{stage} {name} 0": 4 for stage in ("built", "mapped") for name in algorithms}

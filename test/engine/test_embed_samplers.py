"""embed's samples, which print_samples.c outputs, against the distributions that define them."""

import subprocess
from collections import Counter, defaultdict

import numpy as np
import pytest
import scipy.stats

from support.native import NVCC, build_native

METHODS = ["line", "deepwalk", "node2vec"]

# Triangles, a square, a hub, a leaf, a self-loop, duplicates in both directions, and an edge of weight 0.
ROWS = [(0, 1, 1), (1, 2, 3), (2, 0, 0.5), (2, 3, 2), (3, 4, 1), (4, 1, 4), (4, 5, 1), (2, 2, 1), (0, 1, 2)]
ROWS += [(1, 0, 0.25), (0, 3, 0), *((1, vertex, vertex / 4) for vertex in range(6, 12)), (6, 7, 1), (7, 8, 2)]


@pytest.fixture(scope="module")
def generate_samples(tmp_path_factory):
    """A function that runs print_samples.c."""
    program = tmp_path_factory.mktemp("embed") / "print_samples"
    build_native(program, "test/native/print_samples.c", link_kernels=True)

    def run_program(
        device,
        rows,
        method,
        run_count,
        directed=False,
        weighted=True,
        length=40,
        window=5,
        p=1,
        q=1,
        **options,
    ):
        numbers = [device == "gpu", options.get("threads", 2), METHODS.index(method), directed, weighted]
        numbers += [length, window, p, q, options.get("seed", 1), options.get("first_run", 0), run_count]
        text = "".join(f"{src} {dst} {weight}\n" for src, dst, weight in rows)
        output = subprocess.check_output([program, *(str(float(n)) for n in numbers)], input=text.encode())
        return np.frombuffer(output, np.uint32).reshape(-1, 2)

    return run_program


def build_adjacency_weights(rows, directed, weighted=True):
    adjacency = defaultdict(Counter)
    for src, dst, weight in rows:
        if weight > 0 or not weighted:
            for source, target in {(src, dst)} if directed else {(src, dst), (dst, src)}:
                adjacency[source][target] += weight if weighted else 1
    return dict(adjacency)


def compute_walk_probabilities(adjacency, length, p=1, q=1):
    """Returns {walk: probability} by node2vec's definition. A walk ends early at a dangling vertex."""
    probabilities = {(vertex,): 1 / len(adjacency) for vertex in adjacency}
    for _ in range(length):
        extended = {}
        for walk, probability in probabilities.items():
            next_weights = dict(adjacency.get(walk[-1], {}))
            for vertex in next_weights if len(walk) > 1 else ():
                next_weights[vertex] *= (
                    1 / p if vertex == walk[-2] else 1 if vertex in adjacency[walk[-2]] else 1 / q
                )
            total = sum(next_weights.values())
            extended |= {
                (*walk, vertex): probability * weight / total for vertex, weight in next_weights.items()
            } or {walk: probability}
        probabilities = extended
    return probabilities


def assert_distribution(outcomes, weights):
    """Pearson's chi-square test. Outcomes with an expected count below 5 are pooled."""
    counts = Counter(map(tuple, outcomes.tolist()))
    assert counts.keys() <= weights.keys()
    observed = np.array([counts[outcome] for outcome in weights])
    expected = np.array(list(weights.values())) / sum(weights.values()) * len(outcomes)
    is_rare = expected < 5
    if is_rare.any():
        observed, expected = (np.append(c[~is_rare], c[is_rare].sum()) for c in (observed, expected))
    assert scipy.stats.chisquare(observed, expected).pvalue > 1e-4


@pytest.mark.skipif(NVCC is None, reason="no CUDA toolkit")
def test_philox_equals_curand(tmp_path):
    program = build_native(tmp_path / "compare", "test/native/compare_philox.cu")
    numbers = subprocess.check_output(program, text=True).split()
    assert numbers[0::2] == numbers[1::2]
    assert len(set(numbers)) == 320


@pytest.mark.parametrize("scale", [1, 1e300, 1e-300])
def test_alias_tables_sample_edges_by_weight(generate_samples, device, scale):
    rng = np.random.default_rng(1)
    endpoints = (rng.random((2, 3000)) ** 3 * 200).astype(int).tolist()
    weights = rng.lognormal(0, 2, 3000) * (rng.random(3000) < 0.9)
    rows = list(zip(*endpoints, weights, strict=True))
    scaled = [(src, dst, weight * scale) for src, dst, weight in rows]
    adjacency = build_adjacency_weights(rows, True)
    assert_distribution(
        generate_samples(device, scaled, "line", 5000, directed=True),
        {(src, dst): weight for src in adjacency for dst, weight in adjacency[src].items()},
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_line_samples_undirected_edges_in_both_directions(generate_samples, device, weighted):
    samples, adjacency = (
        generate_samples(device, ROWS, "line", 2000, weighted=weighted),
        build_adjacency_weights(ROWS, False, weighted),
    )
    assert (samples[0::2] == samples[1::2, ::-1]).all()
    assert_distribution(
        samples[0::2], {(src, dst): adjacency[src][dst] for src in adjacency for dst in adjacency[src]}
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 4), (4, 0.25), (0.1, 0.5), (1000, 1000), (1000, 0.001)])
def test_walks_follow_p_and_q(generate_samples, device, weighted, p, q):
    # With a window of 1, the samples of a walk a b c d are ab, ba bc, cb cd, dc.
    samples = generate_samples(
        device, ROWS, "node2vec", 10000, weighted=weighted, length=3, window=1, p=p, q=q
    )
    walks = samples.reshape(-1, 6, 2)[:, [0, 1, 3, 5], 0]
    assert_distribution(
        walks, compute_walk_probabilities(build_adjacency_weights(ROWS, False, weighted), 3, p, q)
    )


def test_directed_walks_follow_p_and_q(generate_samples, device):
    rows = ROWS + [(vertex, 0, 1) for vertex in (5, 8, 9, 10, 11)]
    samples = generate_samples(device, rows, "node2vec", 10000, directed=True, length=3, window=1, p=0.2, q=3)
    walks = samples.reshape(-1, 6, 2)[:, [0, 1, 3, 5], 0]
    assert_distribution(walks, compute_walk_probabilities(build_adjacency_weights(rows, True), 3, 0.2, 3))


def test_context_frequency_decreases_with_distance(generate_samples):
    cycle = [(vertex, (vertex + 1) % 1000, 1) for vertex in range(1000)]
    samples = generate_samples("cpu", cycle, "deepwalk", 20, directed=True, length=1000).astype(int)
    offset_counts = Counter(((samples[:, 1] - samples[:, 0] + 500) % 1000 - 500).tolist())
    expected = {side * distance: (6 - distance) / 30 for side in (-1, 1) for distance in range(1, 6)}
    assert {offset: count / len(samples) for offset, count in offset_counts.items()} == pytest.approx(
        expected, rel=0.01
    )


def test_walks_stop_at_dangling_vertices(generate_samples, device):
    samples = generate_samples(device, [(0, 1, 1), (1, 2, 1), (4, 3, 1)], "deepwalk", 100, directed=True)
    pairs = {(0, 1), (0, 2), (1, 2), (4, 3)}
    assert set(map(tuple, samples.tolist())) == pairs | {pair[::-1] for pair in pairs}


@pytest.mark.parametrize("method", METHODS)
def test_samples_depend_only_on_the_rows_and_the_seed(generate_samples, device, method):
    biases = {"p": 0.3, "q": 2} if method == "node2vec" else {}
    expected = generate_samples("cpu", ROWS, method, 300, threads=1, **biases)
    in_two_batches = [
        generate_samples(device, ROWS[::-1], method, 150, first_run=first, **biases) for first in (0, 150)
    ]
    assert (np.concatenate(in_two_batches) == expected).all()
    assert (generate_samples(device, ROWS, method, 300, seed=2, **biases) != expected).mean() > 0.5

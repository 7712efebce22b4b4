"""Comparisons with published results and other programs, on the graphs in $GRAPHRANK_DATA."""

import json

import networkx as nx
import numpy as np
import pytest

from baseline_loader import load_baselines
from support.graphs import PUBLIC_GRAPHS, add_random_stakes, load_table, read_csv
from support.reference import compute_reference_cyber_rank, compute_relative_l1_error


@pytest.mark.parametrize("name", ["example-directed", "example-undirected", "pr-dir", "pr-undir"])
def test_graphalytics(db, compute_ranks, data_directory, name):
    directory = data_directory / "graphalytics" / name
    graph = json.loads((directory / "params.json").read_text())
    run = graph["algorithms"]["pr"]
    load_table(
        db, "edges", "src bigint, dst bigint", [edge[:2] for edge in read_csv(directory / "edges.csv")]
    )
    load_table(db, "vertices", "id bigint", read_csv(directory / "vertices.csv"))

    actual = compute_ranks(f"""pagerank('edges', nodes => 'vertices', directed => {graph["directed"]},
                     damping => {run["damping"]}, tolerance => 0, max_iterations => {run["iterations"]})""")
    expected = {node: float(rank) for node, rank in read_csv(directory / "expected_pr.csv")}
    assert actual == pytest.approx(expected, rel=run["epsilon"])


@pytest.mark.parametrize(("name", "directed"), PUBLIC_GRAPHS.items())
def test_pagerank_equals_networkx(db, compute_ranks, data_directory, name, directed):
    edges = [edge[:2] for edge in read_csv(data_directory / name / "edges.csv.gz")]
    load_table(db, "edges", "src text, dst text", edges)
    graph = (nx.MultiDiGraph if directed else nx.MultiGraph)(edges)
    expected = nx.pagerank(graph, tol=1e-13 / len(graph), max_iter=1000)
    assert (
        compute_relative_l1_error(compute_ranks(f"pagerank('edges', directed => {directed})"), expected)
        < 1e-9 / 0.15
    )


def test_weights_and_seeds_equal_networkx(db, compute_ranks, data_directory):
    edges = [
        (int(a), int(b), int(w)) for a, b, w in read_csv(data_directory / "bitcoin-otc" / "edges.csv.gz")
    ]
    load_table(db, "ratings", "src int, dst int, weight smallint", edges)
    graph = nx.MultiDiGraph((a, b, {"weight": max(w, 0)}) for a, b, w in edges)
    expected = nx.pagerank(graph, personalization={1: 3, 35: 1}, tol=1e-13 / len(graph), max_iter=1000)
    actual = compute_ranks("""pagerank('SELECT src, dst, greatest(weight, 0) AS weight FROM ratings',
                              NULL::int,
                              seeds => 'SELECT 1 AS id, 3 AS weight UNION SELECT 35, 1')""")
    assert compute_relative_l1_error(actual, expected) < 1e-9 / 0.15


def test_bostrom_sample_equals_the_model(db, compute_ranks, data_directory):
    rows = read_csv(data_directory / "bostrom-sample" / "edges.csv.gz")
    stakes = [(neuron, 7**i) for i, neuron in enumerate(sorted({row[2] for row in rows}))]
    load_table(
        db,
        "cyberlinks",
        "particle_from text, particle_to text, neuron text, height int, made timestamp",
        rows,
    )
    load_table(db, "stakes", "neuron text, stake numeric", stakes)
    expected = compute_reference_cyber_rank([tuple(row[:3]) for row in rows], stakes)

    assert (
        compute_relative_l1_error(compute_ranks("cyber_rank('cyberlinks', 'stakes')"), expected) < 1e-9 / 0.15
    )
    top_rows = db.fetch_rows("SELECT * FROM graphrank.cyber_rank('cyberlinks', 'stakes', top => 10)")
    assert [row["rank"] for row in top_rows] == pytest.approx(sorted(expected.values(), reverse=True)[:10])


@pytest.fixture(scope="session")
def baselines(devices):
    return ("gpu" in devices and load_baselines()) or pytest.skip(
        "the original kernel needs a GPU and the baselines"
    )


@pytest.mark.parametrize("name", PUBLIC_GRAPHS)
def test_chain_rules_equal_the_original_kernel(baselines, db, compute_ranks, data_directory, name):
    import cupy

    links, stakes = add_random_stakes(read_csv(data_directory / name / "edges.csv.gz"))
    load_table(db, "links", "src text, dst text, neuron int", links)
    load_table(db, "stakes", "neuron int, stake bigint", stakes)
    indexes = {node: i for i, node in enumerate({endpoint: None for link in links for endpoint in link[:2]})}
    columns = np.array([(indexes[src], indexes[dst], neuron) for src, dst, neuron in links], np.int32).T
    original = baselines.original_cyber_rank(
        *map(cupy.array, columns), cupy.array(stakes)[:, 1], len(indexes)
    )

    for tolerance in (0.001, 1e-9):
        options = f"chain_rules => true, split_stake => false, tolerance => {tolerance}"
        actual = compute_ranks(f"cyber_rank('links', 'stakes', {options})")
        difference = compute_relative_l1_error(actual, dict(zip(indexes, original(tolerance), strict=True)))
        print(f"{name}, tolerance {tolerance}: relative L1 error {difference:.1e}")
        assert difference <= 1e-12

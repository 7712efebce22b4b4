"""Seeded random multigraphs and degenerate shapes, compared with independent methods."""

import math
import random
from decimal import Decimal

import networkx as nx
import pytest

from database import SqlError
from support.graphs import ID_TYPES, generate_random_edges, load_table
from support.reference import compute_reference_cyber_rank, compute_relative_l1_error


@pytest.mark.parametrize("seed", range(60))
def test_cyber_rank_equals_the_model(db, compute_ranks, seed):
    rng = random.Random(seed)
    id_type, endpoints = generate_random_edges(rng)
    neuron_type = rng.choice(list(ID_TYPES))
    neurons = [None, *map(ID_TYPES[neuron_type], range(rng.choice([1, 5, 60])))]
    stake_type, stake = rng.choice(
        [
            ("bigint", lambda: rng.randrange(2 ** rng.choice([1, 8, 63]))),
            ("numeric", lambda: Decimal(rng.randrange(10**6)).scaleb(rng.choice([-6, -3, 0, 25]))),
        ]
    )
    links = [(src, dst, rng.choice(neurons)) for src, dst in endpoints]
    stakes = [(rng.choice(neurons), stake() if rng.random() < 0.9 else None) for _ in range(2 * len(neurons))]
    options = {
        "damping": rng.choice([0, 0.3, 0.85, 0.85, 0.99]),
        "split_stake": rng.random() < 0.7,
        "chain_rules": rng.random() < 0.4,
    }
    load_table(db, "links", f"src {id_type}, dst {id_type}, neuron {neuron_type}", links)
    load_table(db, "stakes", f"neuron {neuron_type}, stake {stake_type}", stakes)

    call = f"cyber_rank('links', 'stakes', {', '.join(f'{k} => {v}' for k, v in options.items())})"
    expected = compute_reference_cyber_rank(links, stakes, **options)
    if expected is None:
        with pytest.raises(SqlError, match="no link carries any stake"):
            compute_ranks(call)
        return
    max_error = 1e-13 if options["chain_rules"] else 1e-9 / (1 - options["damping"])
    assert compute_relative_l1_error(compute_ranks(call), expected) <= max_error


@pytest.mark.parametrize("seed", range(60))
def test_pagerank_equals_networkx(db, compute_ranks, seed):
    rng = random.Random(seed)
    id_type, endpoints = generate_random_edges(rng)
    directed, weighted, damping = rng.random() < 0.6, rng.random() < 0.5, rng.choice([0.5, 0.85, 0.85, 0.97])
    links = [(*pair, rng.choice([0, 1, 1e-9, 1e12]) * rng.random() if weighted else 1) for pair in endpoints]
    graph = nx.MultiDiGraph() if directed else nx.MultiGraph()
    graph.add_nodes_from(endpoint for pair in endpoints for endpoint in pair if endpoint is not None)
    graph.add_weighted_edges_from(link for link in links if None not in link)
    seeds = {node: rng.randint(1, 9) for node in rng.choices(list(graph), k=rng.choice([0, 0, 1, 5]))}
    load_table(
        db, "links", f"src {id_type}, dst {id_type}, {'weight' if weighted else 'other'} float8", links
    )
    load_table(db, "seeds", "id text, weight int", seeds.items())

    seeds_input = "'seeds'" if seeds else "NULL"
    actual = compute_ranks(
        f"pagerank('links', directed => {directed}, damping => {damping}, seeds => {seeds_input})"
    )
    expected = nx.pagerank(graph, damping, seeds or None, max_iter=10000, tol=1e-13 / len(graph))
    assert compute_relative_l1_error(actual, expected) <= 1e-9 / (1 - damping)
    assert math.fsum(actual.values()) == pytest.approx(1, abs=1e-14)
    assert min(actual.values()) >= 0


SHAPES = {
    "chain": nx.path_graph(3000, nx.DiGraph),
    "cycle with a tail": nx.DiGraph([(-1, 0), *nx.cycle_graph(101, nx.DiGraph).edges]),
    "star": nx.star_graph(20000).to_directed(),
    "grid": nx.convert_node_labels_to_integers(nx.grid_2d_graph(60, 60)).to_directed(),
    "small world": nx.scale_free_graph(5000, seed=1),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_extrapolation_meets_the_tolerance_without_extra_iterations(db, compute_ranks, shape):
    load_table(db, "links", "src int, dst int", SHAPES[shape].edges())
    actual = compute_ranks("pagerank('links', NULL::int)")
    iteration_count = db.fetch_last_run()["iterations"]

    next_iterate = nx.pagerank(SHAPES[shape], nstart=actual, tol=1)
    assert compute_relative_l1_error(actual, next_iterate) <= 1e-9
    compute_ranks(f"pagerank('links', tolerance => 0, max_iterations => {iteration_count - 1})")
    assert db.fetch_last_run()["residual"] > 1e-9


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("skew", [1, 6])
def test_extrapolation_does_not_delay_convergence_on_a_tree(db, compute_ranks, seed, skew):
    """The power iteration is exact after as many iterations as the tree is deep."""
    rng = random.Random(seed)
    tree = nx.DiGraph((n + 1, int(n * rng.random() ** skew)) for n in range(20000))
    load_table(db, "links", "src int, dst int, neuron int", [(*link, 1) for link in tree.edges])
    compute_ranks("cyber_rank('links', 'VALUES (1, 1)')")
    assert db.fetch_last_run()["iterations"] <= nx.dag_longest_path_length(tree) + 2


@pytest.mark.parametrize("length", range(2, 6))
def test_an_oscillating_rate_does_not_prevent_extrapolation(db, compute_ranks, length):
    """The power iteration needs over 100 iterations. One extrapolation solves so small a graph."""
    links = [(n, (n + 1) % length, 1) for n in range(length)]
    for exit_vertex in range(length):
        db.run_sql("DROP TABLE IF EXISTS links")
        load_table(db, "links", "src int, dst int, weight float8", [*links, (exit_vertex, 9, 0.03)])
        assert len(compute_ranks("pagerank('links', seeds => '{0}', max_iterations => 30)")) == length + 1


def test_a_tolerance_below_rounding_error_fails_early(db, device):
    load_table(db, "links", "src int, dst int", [(n, n % 11 + 1) for n in range(12)])
    db.run_sql(f"SET graphrank.device = {device}")
    with pytest.raises(SqlError, match=r"(?s)did not converge in \d{3} iterations.*Rounding"):
        db.run_sql("SELECT * FROM graphrank.pagerank('links', tolerance => 1e-30)")


def test_slow_convergence_is_not_reported_as_a_stall(db, compute_ranks):
    """At this damping the largest change stays above its early value for hundreds of iterations."""
    links = [(n, 0, 1) for n in range(1000, 2000)] + [(n + 1000, n, 1) for n in range(1000, 2000)]
    links += [(n, (n + 1) % 5, 1) for n in range(5)]
    load_table(db, "links", "src int, dst int, neuron int", links)
    actual = compute_ranks(
        "cyber_rank('links', 'VALUES (1, 1)', NULL::int, damping => 0.999, max_iterations => 99999)"
    )
    assert (
        compute_relative_l1_error(actual, compute_reference_cyber_rank(links, [(1, 1)], damping=0.999))
        <= 1e-9 / 0.001
    )


def test_shares_are_rounded_down_exactly(db, compute_ranks):
    """3 * 2^53 + 5 over three links is 2^53 + 1, which rounds to 2^53. Dividing doubles gives 2^53 + 2."""
    links = "VALUES (1, 2, 0), (1, 3, 1), (4, 5, 0), (4, 6, 0), (2, 1, 2)"

    def rank_with_stake(stake):
        stakes = f"VALUES (0, {stake}), (1, {2**53}), (2, 1)"
        return compute_ranks(
            f"cyber_rank('{links}', '{stakes}', chain_rules => true, tolerance => 0, max_iterations => 1)"
        )

    assert (
        rank_with_stake(3 * 2**53 + 5) == rank_with_stake(f"{3 * 2**53 + 5}.5") == rank_with_stake(3 * 2**53)
    )


def test_results_do_not_depend_on_row_order_or_thread_count(db, devices):
    """Enough rows for several blocks, tasks and hash table resizes."""
    db.run_sql("SELECT setseed(0.25)")
    db.run_sql("""CREATE TABLE links AS
                  SELECT (random() ^ 4 * 400000)::bigint AS src, (random() ^ 3 * 400000)::bigint AS dst,
                         (random() ^ 3 * 99)::int AS neuron, exp(random() * 60) AS weight
                  FROM generate_series(1, 1200000)""")
    db.run_sql("CREATE TABLE shuffled AS SELECT * FROM links ORDER BY random()")
    db.run_sql("""CREATE TABLE stakes AS
                  SELECT n % 90 AS neuron, exp(random() * 60) AS stake FROM generate_series(1, 500) n""")
    digest_prefix = "SELECT sum(hashfloat8extended(rank, cid::bigint)) FROM graphrank."

    for call in (
        "cyber_rank('{}', 'stakes', NULL::bigint)",
        "pagerank('{}', NULL::bigint, directed => false, seeds => '{{0,1,2}}')",
        "pagerank('SELECT src::text, dst::text FROM {}')",
    ):
        digests, worker_counts = set(), []
        for device in devices:
            db.run_sql(f"SET graphrank.device = {device}")
            for thread_count, table in ((1, "links"), (2, "shuffled"), (7, "links"), (16, "shuffled")):
                db.run_sql(f"SET graphrank.threads = {thread_count}")
                digests.add(db.run_sql(digest_prefix + call.format(table)))
                worker_counts.append(db.fetch_last_run()["workers"])
                assert worker_counts[-1] < thread_count
        assert len(digests) == 1
        assert max(worker_counts) > 0  # not in every run: the leader may finish before a worker starts

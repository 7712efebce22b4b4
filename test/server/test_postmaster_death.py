"""No process outlives a killed postmaster, whatever it is doing, so the server restarts."""

from contextlib import ExitStack

import pytest

from database import quote_literal
from support.calls import ENDLESS_QUERY, SMALL_QUERY, build_generation_query
from support.monitoring import wait_until

# Neither finishes within the test. The first produces rows, and the second never reaches the aggregate.
ENDLESS_INPUTS = {
    "with rows": "SELECT a.src, b.dst FROM links a, links b WHERE hashint4(a.src + b.dst) % 50 = 0",
    "without rows": "SELECT a.src, b.dst FROM links a, links b WHERE a.src + b.dst < 0",
}
ENDLESS_CALLS = [
    "pagerank('links', tolerance => 0, max_iterations => 1000000000000)",
    "betweenness('links')",
    "embed('links', dimensions => 16, epochs => 10000000)",
]


@pytest.fixture
def start_graph_cluster(start_cluster):
    def create_cluster(*settings):
        cluster = start_cluster(["graphrank.threads = 3", "parallel_setup_cost = 0", *settings])
        with cluster.connect() as db:
            db.run_sql("CREATE EXTENSION graphrank")
            db.run_sql(
                "CREATE TABLE links AS SELECT n src, n % 600000 + 1 dst FROM generate_series(1, 600000) n"
            )
            db.run_sql("ANALYZE links")
        return cluster

    return create_cluster


def kill_and_restart(cluster, statements, condition):
    """Runs each statement on its own connection, and kills the postmaster once `condition` is true."""
    with ExitStack() as stack:
        observer = stack.enter_context(cluster.connect())
        for statement in statements:
            stack.enter_context(cluster.connect()).send_query(statement)
        try:
            wait_until(lambda: observer.run_sql(f"SELECT {condition}") == "t")
        finally:
            cluster.kill_server(include_children=False)
    cluster.start_server()
    with cluster.connect() as db:
        assert db.run_sql(SMALL_QUERY) == "2"


def build_phase_count_query(phase):
    return f"(SELECT count(*) FROM graphrank.progress WHERE phase = '{phase}')"


@pytest.mark.parametrize("input_name", ENDLESS_INPUTS)
@pytest.mark.parametrize(
    ("worker_count", "leader_participation"), [(0, "on"), (2, "on"), (2, "off")], ids=str
)
def test_during_a_read(start_graph_cluster, device, input_name, worker_count, leader_participation):
    cluster = start_graph_cluster(
        f"graphrank.device = {device}",
        f"max_parallel_workers = {worker_count}",
        f"parallel_leader_participation = {leader_participation}",
    )
    active_workers = "pg_stat_activity WHERE leader_pid IS NOT NULL AND state = 'active'"
    kill_and_restart(
        cluster,
        [f"SELECT count(*) FROM graphrank.pagerank({quote_literal(ENDLESS_INPUTS[input_name])})"],
        f"{build_phase_count_query('read')} = 1 AND count(*) = {worker_count} FROM {active_workers}",
    )


def test_during_a_read_with_the_library_preloaded(start_graph_cluster):
    cluster = start_graph_cluster(
        "shared_preload_libraries = graphrank", "parallel_leader_participation = off"
    )
    statement = f"SELECT count(*) FROM graphrank.pagerank({quote_literal(ENDLESS_INPUTS['with rows'])})"
    kill_and_restart(cluster, [statement], "phase = 'read' AND done > 0 FROM graphrank.progress")


@pytest.mark.parametrize("preloaded_library", ["''", "graphrank"])
def test_during_computations(start_graph_cluster, device, preloaded_library):
    cluster = start_graph_cluster(
        f"shared_preload_libraries = {preloaded_library}",
        f"graphrank.device = {device}",
        f"graphrank.max_gpu_jobs = {len(ENDLESS_CALLS)}",
    )
    statements = [f"SELECT count(*) FROM graphrank.{call}" for call in ENDLESS_CALLS]
    kill_and_restart(cluster, statements, f"{build_phase_count_query('compute')} = {len(statements)}")


def test_while_waiting_for_a_gpu_slot(start_graph_cluster, gpu):
    cluster = start_graph_cluster("graphrank.device = gpu", "graphrank.max_gpu_jobs = 1")
    kill_and_restart(cluster, [ENDLESS_QUERY] * 3, f"{build_phase_count_query('wait')} = 2")


def test_during_a_refresh_with_index_workers(start_graph_cluster):
    """The second refresh waits for the first."""
    cluster = start_graph_cluster("min_parallel_index_scan_size = 0")
    first, second = (
        f"SELECT graphrank.materialize('ranks', {quote_literal(build_generation_query(n, 300_000))})"
        for n in (1, 2)
    )
    with cluster.connect() as db:
        db.run_sql(first)
    kill_and_restart(cluster, [second] * 2, "count(*) > 0 FROM pg_stat_activity WHERE leader_pid IS NOT NULL")

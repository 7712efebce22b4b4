"""Many connections, many calls, and adversarial inputs."""

import math
import os
import subprocess
from contextlib import ExitStack

import pytest

from database import Connection, SqlError
from support.calls import (
    ENDLESS_QUERY,
    SMALL_QUERY,
    TEST_CALLS,
    build_digest_query,
    build_random_edges_query,
    format_call,
)
from support.graphs import load_table
from support.monitoring import (
    assert_no_resources_leaked,
    count_gpu_locks,
    query_used_gpu_megabytes,
    read_proc_status,
    wait_for_lock_waiters,
    wait_until,
)

PARALLEL_SETTINGS = [
    "graphrank.threads = 16",
    "min_parallel_table_scan_size = 0",
    "parallel_setup_cost = 0",
]


def open_connections(stack, connection_count, settings, connect=Connection):
    connections = [stack.enter_context(connect()) for _ in range(connection_count)]
    for connection in connections:
        connection.run_sql("; ".join(f"SET {setting}" for setting in settings))
    return connections


def check_concurrent_calls(db, connections):
    db.run_sql(f"CREATE TABLE links AS {build_random_edges_query(50000, 5000)}")
    db.run_sql("ANALYZE links")
    queries = [build_digest_query(name) for name in TEST_CALLS]
    expected = [db.run_sql(query) for query in queries]
    for i, connection in enumerate(connections):
        connection.send_query(queries[i % len(queries)])
    for i, connection in enumerate(connections):
        assert connection.receive_result() == expected[i % len(queries)]
    assert any(connection.fetch_last_run()["workers"] for connection in connections)


def test_32_concurrent_calls_finish(db, device):
    settings = [f"graphrank.device = {device}", "search_path = scratch", *PARALLEL_SETTINGS]
    with ExitStack() as stack:
        check_concurrent_calls(
            db, open_connections(stack, 32, [*settings, "parallel_leader_participation = off"])
        )
    assert_no_resources_leaked(db)


def test_32_connections_fit_in_64_mb_of_shared_memory(start_cluster):
    """Each read blocks on a lock until all 32 have started."""
    if subprocess.run(["unshare", "--mount", "true"], stderr=subprocess.DEVNULL, check=False).returncode != 0:
        pytest.skip("needs the privilege to mount")
    cluster = start_cluster(["max_worker_processes = 24", "max_parallel_workers = 16"], shm_size="64m")
    with ExitStack() as stack, cluster.connect() as db:
        db.run_sql("CREATE EXTENSION graphrank")
        db.run_sql(f"CREATE TABLE links AS {build_random_edges_query(50000, 5000)}")
        db.run_sql("CREATE TABLE gate AS SELECT true AS is_open")
        db.run_sql("""CREATE FUNCTION is_gate_open() RETURNS boolean PARALLEL SAFE LANGUAGE plpgsql
                      AS 'BEGIN RETURN (SELECT is_open FROM gate); END'""")
        query = build_digest_query("components", "links WHERE src > 1 OR is_gate_open()")
        expected = db.run_sql(query)
        db.run_sql("BEGIN; LOCK gate")
        connections = open_connections(
            stack, 32, ["graphrank.device = cpu", *PARALLEL_SETTINGS], cluster.connect
        )
        for connection in connections:
            connection.send_query(query)
        wait_until(lambda: db.run_sql("SELECT count(*) FROM graphrank.progress WHERE phase = 'read'") == "32")
        db.run_sql("COMMIT")
        assert [connection.receive_result() for connection in connections] == [expected] * 32
        assert sum(connection.fetch_last_run()["workers"] for connection in connections) > 0


def test_the_memory_limit_is_server_wide(db):
    db.run_sql(f"CREATE TABLE links AS {build_random_edges_query(200000, 100000)}")
    db.run_sql("SET graphrank.device = cpu; SET graphrank.threads = 1")
    query = "SELECT count(*) FROM graphrank.pagerank('scratch.links', tolerance => 0, max_iterations => {})"
    db.run_sql(query.format(1))
    db.run_sql(f"SET graphrank.memory_limit = {db.fetch_last_run()['host_bytes'] // 1024 + 1}")
    with Connection() as other_db:
        other_db.send_query("SET graphrank.device = cpu; " + query.format(10**12))
        wait_until(lambda: db.run_sql("SELECT phase FROM graphrank.progress") == "compute")
        with pytest.raises(SqlError, match="memory_limit"):
            db.run_sql(query.format(1))
        db.run_sql(f"SELECT pg_cancel_backend({other_db.pid})")
        with pytest.raises(SqlError, match="57014"):
            other_db.receive_result()
    db.run_sql(query.format(1))


def test_100_connections_do_not_exhaust_gpu_memory(start_cluster, real_gpu):
    """Two contexts compute and two are idle. A few more may be in the process of being destroyed."""
    cluster = start_cluster(["max_connections = 110", "graphrank.device = gpu"])
    with ExitStack() as stack, cluster.connect() as db:
        db.run_sql("CREATE EXTENSION graphrank; SELECT pg_sleep(1)")
        idle_megabytes = query_used_gpu_megabytes()
        db.send_query(ENDLESS_QUERY)
        wait_until(lambda: query_used_gpu_megabytes() > idle_megabytes + 100)
        with cluster.connect() as monitor:
            wait_until(lambda: monitor.run_sql("SELECT phase FROM graphrank.progress") == "compute")
            context_megabytes = query_used_gpu_megabytes() - idle_megabytes
            monitor.run_sql(f"SELECT pg_cancel_backend({db.pid})")
        with pytest.raises(SqlError, match="57014"):
            db.receive_result()

        connections = [stack.enter_context(cluster.connect()) for _ in range(100)]
        for connection in connections:
            connection.send_query(SMALL_QUERY)
        for i, connection in enumerate(connections):
            assert connection.receive_result() == "2"
            assert i % 5 > 0 or query_used_gpu_megabytes() < idle_megabytes + 10 * context_megabytes
        wait_until(lambda: query_used_gpu_megabytes() < idle_megabytes + 50)
        assert count_gpu_locks(db) == "0|0"


@pytest.mark.skipif(bool(os.environ.get("SERVER_PRELOAD")), reason="sanitizers retain freed memory")
def test_repeated_calls_and_errors_do_not_leak_memory(db, device):
    db.run_sql(f"CREATE TABLE links AS {build_random_edges_query(30, 9)}")
    calls = "".join(f"PERFORM {format_call(name, id_cast='::text')};" for name in TEST_CALLS)
    iteration_count = math.ceil((10000 if device == "cpu" else 500) / len(TEST_CALLS))

    def run_calls(repetition_count):
        session.run_sql(f"""DO $do$ BEGIN FOR i IN 1..{repetition_count} LOOP {calls}
            BEGIN
                PERFORM graphrank.bfs('links', -1);
            EXCEPTION WHEN invalid_parameter_value THEN
            END;
        END LOOP; END $do$""")

    def measure_megabytes():
        """Returns host and GPU usage. The latter is read during a blocked call, which has a context."""
        db.run_sql("SELECT pg_advisory_lock(1)")
        session.send_query(
            "SELECT count(*) FROM graphrank.components('SELECT 1, 2 FROM pg_advisory_xact_lock(1)')"
        )
        wait_for_lock_waiters(db)
        gpu_usage = query_used_gpu_megabytes() if device == "gpu" and not os.environ.get("NO_GPU") else 0
        db.run_sql("SELECT pg_advisory_unlock(1)")
        session.receive_result()
        return int(read_proc_status(session.pid, "RssAnon")) / 1024, gpu_usage

    with Connection() as session:
        session.run_sql(
            f"SET graphrank.device = {device}; SET search_path = scratch; SET client_min_messages = warning"
        )
        db.run_sql("SELECT pg_sleep(0.5)")
        run_calls(20)
        before = measure_megabytes()
        run_calls(iteration_count)
        after = measure_megabytes()
    assert after[0] - before[0] < (1 if device == "cpu" else 8) and after[1] - before[1] < 4


@pytest.mark.parametrize("name", TEST_CALLS)
def test_memory_grows_no_faster_than_the_graph(db, device, name):
    db.run_sql(f"SET graphrank.device = {device}")
    # In a parallel read, the number of partly filled blocks depends on timing.
    db.run_sql("SET max_parallel_workers = 0")
    peak_bytes = []
    for size in (40_000, 400_000):
        db.run_sql(f"CREATE TABLE links_{size} AS {build_random_edges_query(size, size // 10)}")
        db.run_sql(build_digest_query(name, f"links_{size}"))
        peak_bytes.append(db.fetch_last_run()["host_bytes"] + db.fetch_last_run()["device_bytes"])
    assert peak_bytes[1] < 14 * peak_bytes[0]  # arrays are rounded up to huge pages


def invert_hash(bits):
    """Returns the key for which hash_uint64() returns `bits`."""
    for _ in range(2):
        bits = (bits ^ bits >> 32) * pow(0xD6E8FEB86659FD93, -1, 2**64) % 2**64
    return (bits ^ bits >> 32) - (bits >> 63 << 64)


@pytest.mark.parametrize("make_id", [invert_hash, lambda n: n << 40], ids=["one slot", "equal low bits"])
def test_adversarial_ids_do_not_collide(db, device, make_id):
    """Without its random seed, the hash table would need 10^11 probes, and the test would hang."""
    load_table(
        db, "links", "src bigint, dst bigint", ((make_id(n), make_id(n + 1)) for n in range(0, 500000, 2))
    )
    db.run_sql(f"SET graphrank.device = {device}")
    assert (
        db.run_sql("SELECT count(DISTINCT component) FROM graphrank.components('links', NULL::bigint)")
        == "250000"
    )

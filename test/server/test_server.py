"""Cancellation, resource release, snapshots, and GPU sharing between backends."""

import os
import signal
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from database import Connection, SqlError, quote_literal
from support.calls import SMALL_QUERY
from support.monitoring import (
    assert_no_resources_leaked,
    count_gpu_locks,
    query_used_gpu_megabytes,
    read_proc_status,
    wait_for_lock_waiters,
    wait_until,
)

ENDLESS_CALLS = {
    "read": "pagerank('SELECT src, dst FROM public.cycle_graph WHERE public.sleep_per_row(src)')",
    "compute": "pagerank('public.cycle_graph', tolerance => 0, max_iterations => 1000000000000)",
}


@pytest.fixture(scope="module", autouse=True)
def cycle_graph(connection):
    connection.run_sql(
        "CREATE TABLE cycle_graph AS SELECT n AS src, n % 600000 + 1 AS dst FROM generate_series(1, 600000) n"
    )
    connection.run_sql("ANALYZE cycle_graph")
    connection.run_sql("""CREATE FUNCTION sleep_per_row(n int) RETURNS boolean PARALLEL SAFE LANGUAGE sql
                          AS 'SELECT CASE WHEN n > 300000 THEN pg_sleep(1) IS NOT NULL ELSE true END'""")
    yield
    connection.run_sql("DROP TABLE cycle_graph")
    connection.run_sql("DROP FUNCTION sleep_per_row")


def open_session(device):
    db = Connection()
    db.run_sql(f"SET graphrank.device = {device}")
    db.run_sql("SET graphrank.threads = 4")
    return db


@pytest.mark.parametrize("phase", ENDLESS_CALLS)
def test_a_timeout_releases_everything_before_rollback(db, device, phase):
    with open_session(device) as session:
        session.run_sql("BEGIN")
        session.run_sql("SET LOCAL statement_timeout = '800ms'")
        with pytest.raises(SqlError, match="statement timeout"):
            session.run_sql(f"SELECT * FROM graphrank.{ENDLESS_CALLS[phase]}")
        assert_no_resources_leaked(db)
        has_other_threads = device == "gpu" or os.environ.get("SERVER_PRELOAD")
        assert has_other_threads or read_proc_status(session.pid, "Threads") == "1"
        session.run_sql("ROLLBACK")
        assert session.run_sql(SMALL_QUERY) == "2"


@pytest.mark.parametrize("phase", ENDLESS_CALLS)
@pytest.mark.parametrize("action", ["cancel", "terminate"])
def test_interruptions_release_everything(db, device, phase, action):
    with open_session(device) as session:
        session.send_query(f"SELECT * FROM graphrank.{ENDLESS_CALLS[phase]}")
        db.run_sql("SELECT pg_sleep(0.8)")
        for thread in Path(f"/proc/{session.pid}/task").iterdir():
            blocked_signals = int(read_proc_status(thread.name, "SigBlk"), 16)
            assert int(thread.name) == session.pid or blocked_signals >> (signal.SIGINT - 1) & 1
        db.run_sql(f"SELECT pg_{action}_backend({session.pid})")
        with pytest.raises(SqlError, match="57014" if action == "cancel" else "57P01"):
            session.receive_result()
    wait_until(lambda: not Path(f"/proc/{session.pid}").exists())
    assert_no_resources_leaked(db)


def test_a_backend_exits_when_its_client_disconnects_during_a_computation(db, device):
    with open_session(device) as session:
        session.run_sql("SET client_connection_check_interval = '50ms'")
        session.send_query("SELECT * FROM graphrank.betweenness('public.cycle_graph')")
        wait_until(lambda: db.run_sql("SELECT phase FROM graphrank.progress") == "compute")
        with socket.socket(fileno=os.dup(session.driver.fileno())) as client_socket:
            client_socket.shutdown(socket.SHUT_RDWR)
        wait_until(lambda: not Path(f"/proc/{session.pid}").exists())
    assert_no_resources_leaked(db)


def test_every_memory_limit_gives_the_result_or_a_limit_error(db, device):
    db.run_sql(f"SET graphrank.device = {device}")
    db.run_sql(
        "CREATE TABLE links AS SELECT md5(src::text) AS src, md5(dst::text) AS dst, src % 9 AS neuron "
        "FROM public.cycle_graph WHERE src < 4000"
    )
    for call in (
        "cyber_rank('links', 'VALUES (1, 0.5)', top => 3)",
        "pagerank('links', directed => false, seeds => 'SELECT src FROM links LIMIT 9', top => 3)",
    ):
        db.run_sql("RESET graphrank.memory_limit")
        expected = db.run_sql(f"SELECT * FROM graphrank.{call}")
        peak_kb, failure_count = db.fetch_last_run()["host_bytes"] // 1024, 0
        for limit in range(64, 2 * peak_kb, peak_kb // 50):
            db.run_sql(f"SET graphrank.memory_limit = {limit}")
            try:
                assert db.run_sql(f"SELECT * FROM graphrank.{call}") == expected
                assert db.fetch_last_run()["host_bytes"] <= limit * 1024
            except SqlError as error:
                assert "graphrank.memory_limit" in str(error)
                failure_count += 1
        assert 30 < failure_count < 70
    assert_no_resources_leaked(db)


def test_a_table_reloaded_during_the_wait_is_not_seen_empty(db):
    db.run_sql("CREATE TABLE links (src int, dst int)")
    with Connection() as reader:
        for statement in ("BEGIN", "TRUNCATE links", "INSERT INTO links VALUES (1, 2), (2, 3)"):
            db.run_sql(statement)
        reader.send_query("SELECT count(*) FROM graphrank.pagerank('scratch.links')")
        wait_for_lock_waiters(db)
        db.run_sql("COMMIT")
        assert reader.receive_result() == "3"


def test_all_inputs_are_read_in_one_snapshot(db):
    db.run_sql("CREATE TABLE nodes (id int)")
    db.run_sql("SELECT pg_advisory_lock(1)")
    with Connection() as reader:
        links = "SELECT 1, 2 FROM pg_advisory_xact_lock(1)"
        reader.send_query(f"SELECT count(*) FROM graphrank.pagerank('{links}', nodes => 'scratch.nodes')")
        wait_for_lock_waiters(db)
        db.run_sql("INSERT INTO nodes VALUES (3)")
        db.run_sql("SELECT pg_advisory_unlock(1)")
        assert reader.receive_result() == "2"


def test_a_foreign_server_that_has_graphrank_too(db):
    db.run_sql("CREATE EXTENSION postgres_fdw")
    options = f"host {quote_literal(os.environ['PGHOST'])}, dbname 'postgres', extensions 'graphrank'"
    db.run_sql(f"CREATE SERVER loopback FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({options})")
    db.run_sql("CREATE USER MAPPING FOR postgres SERVER loopback")
    db.run_sql("CREATE TABLE local_links AS SELECT 1 AS src, 2 AS dst")
    db.run_sql(
        "CREATE FOREIGN TABLE foreign_links (src int, dst int) "
        "SERVER loopback OPTIONS (table_name 'local_links')"
    )
    query = "SELECT * FROM graphrank.pagerank('{}', top => 2)"
    assert db.run_sql(query.format("foreign_links")) == db.run_sql(query.format("local_links"))


def test_requesting_an_unavailable_gpu_fails(db, devices):
    if "gpu" in devices:
        pytest.skip("there is a GPU")
    db.run_sql("SET graphrank.device = gpu")
    with pytest.raises(SqlError, match="no GPU is usable"):
        db.run_sql(SMALL_QUERY)


def test_jobs_wait_for_a_gpu_slot(db, gpu):
    with ExitStack() as stack:
        first, second, waiter, cancelled_waiter = (stack.enter_context(open_session("gpu")) for _ in range(4))
        for holder in (first, second):
            holder.send_query(f"SELECT * FROM graphrank.{ENDLESS_CALLS['compute']}")
        wait_until(lambda: count_gpu_locks(db) == "2|0")
        waiter.send_query(SMALL_QUERY)
        cancelled_waiter.send_query(SMALL_QUERY)
        wait_until(lambda: count_gpu_locks(db) == "2|2")
        assert db.run_sql("SELECT count(*) FROM graphrank.progress WHERE phase = 'wait'") == "2"

        for cancelled in (cancelled_waiter, second):
            db.run_sql(f"SELECT pg_cancel_backend({cancelled.pid})")
            with pytest.raises(SqlError, match="57014"):
                cancelled.receive_result()
        assert waiter.receive_result() == "2"
        assert waiter.fetch_last_run()["wait_ms"] > 0
        db.run_sql(f"SELECT pg_cancel_backend({first.pid})")


def test_an_idle_connection_releases_gpu_memory(db, real_gpu):
    db.run_sql("SELECT pg_sleep(1)")
    idle_megabytes = query_used_gpu_megabytes()
    with open_session("gpu") as session:
        for _ in range(2):
            assert session.run_sql(SMALL_QUERY) == "2"
            wait_until(lambda: query_used_gpu_megabytes() < idle_megabytes + 50)


def test_auto_selects_the_device_by_size(db, gpu):
    db.run_sql("SET graphrank.threads = 2")
    db.run_sql(SMALL_QUERY)
    assert db.fetch_last_run()["device"] == "cpu"
    links = "SELECT src, dst FROM public.cycle_graph, generate_series(1, 4)"
    db.run_sql(f"SELECT count(*) FROM graphrank.pagerank('{links}')")
    assert db.fetch_last_run()["device"] == "gpu"


def test_a_long_job_restarts_on_the_gpu_unless_it_is_busy(db, gpu):
    query = """SELECT sum(hashfloat8(rank)) FROM graphrank.pagerank('public.cycle_graph', seeds => '{1}',
                   tolerance => 0, max_iterations => 1000)"""
    with ExitStack() as stack:
        session, *holders = (stack.enter_context(open_session(device)) for device in ("auto", "gpu", "gpu"))
        expected = session.run_sql(query)
        assert session.fetch_last_run()["device"] == "gpu"
        for holder in holders:
            holder.send_query(f"SELECT * FROM graphrank.{ENDLESS_CALLS['compute']}")
        wait_until(lambda: count_gpu_locks(db) == "2|0")
        try:
            assert session.run_sql(query) == expected
            assert session.fetch_last_run()["device"] == "cpu"
        finally:
            for holder in holders:
                db.run_sql(f"SELECT pg_cancel_backend({holder.pid})")
    assert_no_resources_leaked(db)


def test_auto_fits_in_the_memory_limit_that_the_cpu_needs(db, gpu):
    query = "SELECT count(*) FROM graphrank.pagerank('SELECT src % 999, dst % 998 FROM public.cycle_graph')"
    db.run_sql(f"SET graphrank.threads = 1; SET graphrank.device = cpu; {query}")
    limit_kb = db.fetch_last_run()["host_bytes"] // 1024 + 1
    db.run_sql(f"RESET graphrank.device; SET graphrank.memory_limit = {limit_kb}")
    assert db.run_sql(query) == "999"

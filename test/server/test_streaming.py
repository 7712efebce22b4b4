"""Graphs that exceed the GPU's memory. These tests also run on test/native/mock_gpu.c."""

import re

import pytest

from database import Connection, SqlError
from support.monitoring import find_min_gpu_memory_kb, wait_until

CALLS = {
    "cyber_rank": "cyber_rank('public.skewed_graph', "
    "'SELECT n, n * n FROM generate_series(0, 40) n', NULL::int)",
    "pagerank": "pagerank('SELECT src, dst FROM public.skewed_graph', NULL::int, "
    "directed => false, seeds => '{1,7}')",
    "weighted pagerank": "pagerank('SELECT src::text, dst::text, cost AS weight FROM public.skewed_graph')",
    "bfs": "bfs('public.skewed_graph', 4001, NULL::int)",
    "undirected bfs": "bfs('public.skewed_graph', 4001, NULL::int, directed => false)",
    "sssp": "sssp('public.skewed_graph', 4001, NULL::int, directed => false)",
    "components": "components('public.skewed_graph', NULL::int)",
}


@pytest.fixture(scope="module", autouse=True)
def skewed_graph(connection):
    """Vertex 0 has more edges, in and out, than a transfer buffer holds. The graph is disconnected."""
    connection.run_sql("SELECT setseed(0.5)")
    connection.run_sql("""CREATE TABLE skewed_graph AS
        SELECT CASE WHEN i % 7 = 0 THEN 0 ELSE (random() ^ 3 * 5000)::int END + id_offset AS src,
               CASE WHEN i % 7 = 1 THEN 0 ELSE (random() ^ 2 * 5000)::int END + id_offset AS dst,
               i % 50 AS neuron, (random() * 20)::int AS cost
        FROM generate_series(1, 300001) i,
             LATERAL (SELECT CASE WHEN i % 100 = 0 THEN 10000 ELSE 0 END) a(id_offset)""")
    connection.run_sql("ANALYZE skewed_graph")
    yield
    connection.run_sql("DROP TABLE skewed_graph")


def compute_digest(db, call, device, limit_kb=-1):
    db.run_sql(f"SET graphrank.device = {device}")
    db.run_sql(f"SET graphrank.gpu_memory_limit = {limit_kb}")
    return db.run_sql(f"SELECT count(*), sum(hashtextextended(r::text, 0)) FROM graphrank.{call} r")


def find_call_min_kb(db, call):
    return find_min_gpu_memory_kb(db, f"SELECT count(*) FROM graphrank.{call}")


@pytest.mark.parametrize("name", CALLS)
def test_every_limit_gives_the_same_result(db, gpu, name):
    call = CALLS[name]
    expected = compute_digest(db, call, "cpu")
    assert compute_digest(db, call, "gpu") == expected
    assert (db.fetch_last_run()["streamed"], db.fetch_last_run()["fallback"]) == (False, None)
    peak_kb, min_kb = db.fetch_last_run()["device_bytes"] // 1024, find_call_min_kb(db, call)

    for limit in (peak_kb * 3 // 4, peak_kb // 2, peak_kb // 4, min_kb + 500, min_kb):
        assert compute_digest(db, call, "gpu", limit) == expected
        run = db.fetch_last_run()
        assert run["device"] == "gpu" and run["device_bytes"] <= limit * 1024
        if limit <= min_kb + 500:
            assert "too large to build" in run["fallback"]
            assert run["streamed"] and run["device_bytes"] > (limit - 13) * 1024
    with pytest.raises(SqlError, match="It needs"):
        compute_digest(db, call, "gpu", min_kb - 1)


@pytest.mark.parametrize("name", CALLS)
def test_every_limit_during_the_build_gives_the_same_result(db, gpu, name):
    db.run_sql("CREATE TABLE subset AS SELECT * FROM public.skewed_graph WHERE neuron = 1 OR src = 4001")
    call = CALLS[name].replace("public.skewed_graph", "subset").replace("{1,7}", "{4001}")
    min_kb, expected = find_call_min_kb(db, call), compute_digest(db, call, "gpu")
    peak_kb = db.fetch_last_run()["device_bytes"] // 1024
    for limit in range(min_kb, peak_kb, (peak_kb - min_kb) // 12):
        assert compute_digest(db, call, "gpu", limit) == expected


@pytest.mark.parametrize("name", ["bfs", "undirected bfs"])
def test_bfs_transfers_each_edge_about_once(db, gpu, name):
    min_kb = find_call_min_kb(db, CALLS[name])
    db.run_sql("SET client_min_messages = debug1")
    compute_digest(db, CALLS[name], "gpu", min_kb)
    streamed_bytes = int(re.search(r"(\d+) bytes were streamed", db.notices)[1])
    assert 0 < streamed_bytes < 1.2 * 4 * 300001 * (2 if "undirected" in name else 1)


def test_auto_streams_and_then_falls_back_to_the_cpu(db, gpu):
    links = "SELECT src * k % 99991, dst FROM public.skewed_graph, generate_series(1, 7) k"
    db.run_sql("SET graphrank.threads = 2")
    for call in (
        f"pagerank('{links}', NULL::int)",
        f"bfs('{links}', 0, NULL::int)",
        f"components('{links}')",
    ):
        expected = compute_digest(db, call, "auto")
        assert db.fetch_last_run()["device"] == "gpu"
        min_kb = find_call_min_kb(db, call)
        for limit, device in ((min_kb, "gpu"), (min_kb - 1, "cpu"), (0, "cpu")):
            assert compute_digest(db, call, "auto", limit) == expected
            run = db.fetch_last_run()
            assert (run["device"], run["streamed"]) == (device, device == "gpu")
            assert ("gpu_memory_limit" in run["fallback"]) == (device == "cpu")


def test_betweenness_falls_back_to_the_cpu(db, gpu):
    call = (
        "betweenness('SELECT src, dst FROM public.skewed_graph, generate_series(1, 7)', "
        "sources => '{1}', top => 1)"
    )
    db.run_sql("SET graphrank.threads = 2")
    assert compute_digest(db, call, "auto", 1024) == compute_digest(db, call, "cpu")
    compute_digest(db, call, "auto", 1024)
    assert db.fetch_last_run()["device"] == "cpu" and "gpu_memory_limit" in db.fetch_last_run()["fallback"]
    with pytest.raises(SqlError, match="gpu_memory_limit"):
        compute_digest(db, call, "gpu", 1024)


def test_a_streamed_job_can_be_cancelled(db, gpu):
    endless_call = "pagerank('public.skewed_graph', tolerance => 0, max_iterations => 1000000000000)"
    with Connection() as session:
        min_kb = find_call_min_kb(session, endless_call)
        session.run_sql(f"SET graphrank.gpu_memory_limit = {min_kb}")
        session.send_query(f"SELECT * FROM graphrank.{endless_call}")
        wait_until(
            lambda: db.run_sql("SELECT done > 2 FROM graphrank.progress WHERE phase = 'compute'") == "t"
        )
        db.run_sql(f"SELECT pg_cancel_backend({session.pid})")
        with pytest.raises(SqlError, match="57014"):
            session.receive_result()
        assert compute_digest(session, CALLS["components"], "gpu", min_kb) == compute_digest(
            db, CALLS["components"], "cpu"
        )

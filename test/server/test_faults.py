"""Fault injection at each allocation, CUDA call and interrupt poll. Needs a build with FAULTS=1."""

import os
import re

import pytest

from database import Connection, SqlError
from support.calls import STREAMABLE_CALLS, TEST_CALLS, build_digest_query, build_random_edges_query
from support.monitoring import assert_no_resources_leaked, find_min_gpu_memory_kb
from support.native import ILLEGAL_ACCESS_FAULT

pytestmark = pytest.mark.skipif(not os.environ.get("FAULTS"), reason="needs a build with FAULTS=1")
# Higher fault indexes belong to later loop iterations, and are sampled with a growing stride.
MAX_EXHAUSTIVE_FAULT_INDEX = 300
EXPECTED_ERRORS = {
    "allocation": "53200|53000",
    "cancel": "57014",
    "cuda": "53200|55000|58000",
    ILLEGAL_ACCESS_FAULT: "58000.*the GPU failed",
}


@pytest.fixture(autouse=True)
def links(db):
    db.run_sql(f"CREATE TABLE links AS {build_random_edges_query(3000, 200)}")


class FaultSession:
    """A connection that is reopened after a sticky CUDA error."""

    def __init__(self, *settings):
        self.settings = ["search_path = scratch", "client_min_messages = warning", *settings]
        self.open_connection()

    def open_connection(self):
        self.db = Connection()
        self.db.run_sql("LOAD 'graphrank'")
        for setting in self.settings:
            self.db.run_sql(f"SET {setting}")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.db.__exit__()

    def inject_fault(self, fault, fault_index, query):
        """Fails the `fault_index`th point of the kind `fault` in `query`, and asserts that nothing leaks.

        Returns the result or the SqlError, and whether `query` reached that point.
        """
        self.db.run_sql(f"SET graphrank.fault = {fault}; SET graphrank.fault_at = {fault_index}")
        try:
            outcome = self.db.run_sql(query)
        except SqlError as error:
            outcome = error
        self.notices = self.db.notices
        remaining_count, *allocated_bytes = self.db.run_sql(
            "SHOW graphrank.fault_at; SET graphrank.fault_at = 0"
        ).split()
        assert allocated_bytes == ["0", "0", "0"], f"{fault} {fault_index} leaks"
        return outcome, remaining_count == "0"

    def inject_each_fault(self, fault, query, expected):
        """Injects `fault` at successive indexes. Returns the number of calls that failed."""
        fault_index, failure_count, was_injected = 1, 0, True
        self.db.run_sql(query)  # CUB caches the result of its first device query.
        while was_injected:
            outcome, was_injected = self.inject_fault(fault, fault_index, query)
            if isinstance(outcome, SqlError):
                assert was_injected and re.search(f"ERROR:  ({EXPECTED_ERRORS[fault]})", str(outcome)), (
                    outcome
                )
                failure_count += 1
            else:
                assert outcome == expected, f"{fault} {fault_index}"
            if "no GPU is usable" in str(outcome) and "gpu" not in self.db.list_usable_devices():
                self.__exit__()
                self.open_connection()
                self.db.run_sql(query)
            fault_index += 1 + max(fault_index - MAX_EXHAUSTIVE_FAULT_INDEX, 0) // 20
        return failure_count


@pytest.mark.parametrize("fault", ["allocation", "cancel"])
@pytest.mark.parametrize("name", TEST_CALLS)
def test_host_faults(db, device, name, fault):
    query = build_digest_query(name, id_cast="::text" if fault == "allocation" and device == "cpu" else "")
    with FaultSession(f"graphrank.device = {device}") as session:
        assert session.inject_each_fault(fault, query, session.db.run_sql(query)) > 10
    assert_no_resources_leaked(db)


@pytest.mark.parametrize("fault", ["allocation", "cancel"])
def test_faults_with_workers_and_threads(db, fault):
    db.run_sql(f"CREATE TABLE large_graph AS {build_random_edges_query(70000, 20000)}")
    query = build_digest_query("components", "large_graph")
    with FaultSession(
        "graphrank.threads = 3",
        "min_parallel_table_scan_size = 0",
        "parallel_setup_cost = 0",
        "parallel_leader_participation = off",
    ) as session:
        assert session.inject_each_fault(fault, query, session.db.run_sql(query)) > 10
        assert session.db.fetch_last_run()["workers"] > 0
    assert_no_resources_leaked(db)


@pytest.mark.parametrize("fault", ["allocation", "cancel"])
@pytest.mark.parametrize("constraint", ["", "CHECK (rank >= 0)"])
def test_faults_in_a_refresh(db, fault, constraint):
    refresh_template = """SELECT * FROM graphrank.materialize('ranks',
                     $$SELECT * FROM graphrank.pagerank('{}', tolerance => 0.1)$$)"""
    db.run_sql(refresh_template.format("SELECT src + 50, dst + 50 FROM links"))
    if constraint:
        db.run_sql(f"ALTER TABLE ranks ADD {constraint}")
    before = db.run_sql("SELECT * FROM ranks ORDER BY cid")
    refresh = refresh_template.format("links").replace("SELECT", "PERFORM", 1)
    rolled_back_refresh = f"""DO $do$ BEGIN {refresh};
                              RAISE case_not_found; EXCEPTION WHEN case_not_found THEN END $do$"""
    with FaultSession() as session:
        assert session.inject_each_fault(fault, rolled_back_refresh, "") > 10
    assert db.run_sql("SELECT * FROM ranks ORDER BY cid") == before
    assert_no_resources_leaked(db)


@pytest.mark.parametrize(
    ("name", "is_streamed"),
    [*((name, False) for name in TEST_CALLS), *((name, True) for name in STREAMABLE_CALLS)],
)
def test_cuda_faults(db, gpu, name, is_streamed):
    query = build_digest_query(name)
    limit = find_min_gpu_memory_kb(db, query) if is_streamed else -1
    db.run_sql("RESET graphrank.gpu_memory_limit; SET graphrank.device = cpu")
    with FaultSession("graphrank.device = gpu", f"graphrank.gpu_memory_limit = {limit}") as session:
        assert session.inject_each_fault("cuda", query, db.run_sql(query)) > 3
    assert_no_resources_leaked(db)


@pytest.fixture
def large_query(db):
    """A query for which device = auto selects the GPU."""
    db.run_sql(f"CREATE TABLE large AS {build_random_edges_query(20000, 2000)}")
    db.run_sql("ANALYZE large")
    return build_digest_query("pagerank", "large, generate_series(1, 90)")


@pytest.mark.parametrize("is_streamed", [False, True])
def test_auto_falls_back_to_the_cpu(db, gpu, large_query, is_streamed):
    expected, limit = (
        db.run_sql(large_query),
        find_min_gpu_memory_kb(db, large_query) + 9000 if is_streamed else -1,
    )
    with FaultSession("graphrank.threads = 2", f"graphrank.gpu_memory_limit = {limit}") as session:
        session.db.run_sql("SET graphrank.fault = cuda; SET graphrank.fault_at = 1000000")
        session.db.run_sql(large_query)
        assert session.db.fetch_last_run()["streamed"] == is_streamed
        fault_point_count = 1000000 - int(session.db.run_sql("SHOW graphrank.fault_at").split()[0])
        for fault_index in (fault_point_count // 2, fault_point_count * 3 // 4):
            assert session.inject_fault("cuda", fault_index, large_query) == (expected, True)
            run = session.db.fetch_last_run()
            assert run["fallback"] is not None
            assert (run["device"] == "cpu") == ("the computation runs on the CPU" in session.notices)


@pytest.mark.parametrize("name", TEST_CALLS)
def test_an_illegal_access_fails_only_its_statement(db, real_gpu, name):
    query = build_digest_query(name)
    db.run_sql("SET graphrank.device = gpu")
    expected = db.run_sql(query)
    with FaultSession("graphrank.device = gpu") as session:
        outcome, _ = session.inject_fault(ILLEGAL_ACCESS_FAULT, 9, query)
        assert re.search(EXPECTED_ERRORS[ILLEGAL_ACCESS_FAULT], str(outcome))
        with pytest.raises(SqlError, match="an earlier GPU fault"):
            session.db.run_sql(query)
        session.db.run_sql("SET graphrank.device = auto")
        assert session.db.run_sql(query) == expected
    assert db.run_sql(query) == expected
    assert_no_resources_leaked(db)


def test_auto_falls_back_after_an_illegal_access(db, real_gpu, large_query):
    expected = db.run_sql(large_query)
    with FaultSession("graphrank.threads = 2") as session:
        assert session.inject_fault(ILLEGAL_ACCESS_FAULT, 30, large_query) == (expected, True)
        assert "illegal memory access" in session.notices
        assert session.db.run_sql(large_query) == expected
        assert session.db.fetch_last_run()["device"] == "cpu"


def test_the_limits_on_nodes_and_rows(db, device):
    """The FAULTS build lowers both limits. The second input is effectively unbounded."""
    db.run_sql(f"SET graphrank.device = {device}")
    with pytest.raises(SqlError, match=r"54000.*at most 1000000 nodes"):
        db.run_sql("SELECT graphrank.components('SELECT n, -n FROM generate_series(0, 500000) n')")
    with pytest.raises(SqlError, match=r"54000.*at most 4000000 rows"):
        db.run_sql("SELECT graphrank.components('SELECT 1, generate_series(1, 1000000000000) % 9')")

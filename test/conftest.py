"""Fixtures for the suites. They need the temporary server of scripts/with-server."""

import os
import re
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from database import Connection  # noqa: E402 - must follow register_assert_rewrite()
from support.clusters import Cluster  # noqa: E402


@pytest.fixture(scope="session")
def devices():
    with Connection() as db:
        return db.list_usable_devices()


@pytest.fixture(params=["cpu", "gpu"])
def device(request, devices):
    if request.param not in devices:
        pytest.skip("no usable GPU")
    return request.param


@pytest.fixture
def gpu(devices):
    if "gpu" not in devices:
        pytest.skip("no usable GPU")


@pytest.fixture
def real_gpu(gpu):
    if os.environ.get("NO_GPU"):
        pytest.skip("the GPU is a mock")


@pytest.fixture(scope="session")
def connection():
    """One connection for all tests, so that CUDA is seldom initialized."""
    with Connection() as db:
        yield db


@pytest.fixture
def db(connection):
    """The shared connection, in the schema scratch, which is dropped after the test."""
    connection.run_statements("CREATE SCHEMA scratch", "SET search_path = scratch")
    yield connection
    connection.run_statements("ROLLBACK", "RESET ALL", "DROP SCHEMA scratch CASCADE")


@pytest.fixture
def other_db(db):
    """A second connection in the schema scratch."""
    with Connection() as connection:
        connection.run_sql("SET search_path = scratch")
        yield connection


@pytest.fixture
def run_on_each_device(db, devices):
    """A function that runs a call on every device, and returns each ({cid: rank}, iterations, residual)."""

    def run_call(call):
        results = []
        for device in devices:
            db.run_sql(f"SET graphrank.device = {device}")
            rows = db.fetch_rows(f"SELECT * FROM graphrank.{call}")
            run = db.fetch_last_run()
            assert run["device"] == device
            results.append(({row["cid"]: row["rank"] for row in rows}, run["iterations"], run["residual"]))
            assert len(results[-1][0]) == len(rows) == run["nodes"]
        return results

    return run_call


@pytest.fixture
def compute_ranks(run_on_each_device):
    """A function that returns a call's {cid: rank}, and asserts that it is bit-identical on all devices."""

    def run_call(call):
        first, *others = run_on_each_device(call)
        assert all(other == first for other in others)
        return first[0]

    return run_call


@pytest.fixture
def data_directory():
    directory = Path(os.environ.get("GRAPHRANK_DATA", "../shared/data"))
    if not directory.is_dir():
        pytest.skip(f"{directory} does not exist")
    return directory


@pytest.fixture(scope="session", autouse=True)
def check_server_log():
    """Fails the session if the server logged a crash, a resource leak or a sanitizer report."""
    yield
    log = Path(os.environ["GRAPHRANK_SERVER_LOG"]).read_text(errors="replace")
    match = re.search("terminated by signal|reinitializing|leak:|not closed|Sanitizer|runtime error", log)
    assert not match, log[max(match.start() - 200, 0) : match.end() + 3000]


@pytest.fixture
def start_cluster():
    """A function that starts a Cluster, which is stopped after the test."""
    with ExitStack() as stack:

        def create_cluster(*arguments, **options):
            cluster = Cluster(*arguments, **options)
            stack.callback(cluster.stop_server)
            return cluster

        yield create_cluster

"""CUDA's effects on the backend process: its file descriptors, and other CUDA users' contexts."""

import os
import tempfile

import pytest

from database import Connection, quote_literal
from support.calls import SMALL_QUERY
from support.clusters import read_pg_config
from support.native import build_native

# Long enough for graphrank to release its idle context.
WAIT_FOR_CONTEXT_RELEASE = "SELECT pg_sleep(1.5)"


@pytest.fixture
def other_cuda_user(db, real_gpu):
    """Creates the functions of other_cuda_user.c in the schema scratch."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        library = f"{directory}/other_cuda_user.so"
        options = ["-isystem", read_pg_config("--includedir-server")]
        build_native(library, "test/native/other_cuda_user.c", *options, is_shared=True)
        for signature in ("store_on_gpu(int) RETURNS void", "load_from_gpu() RETURNS int"):
            db.run_sql(f"CREATE FUNCTION {signature} AS {quote_literal(library)} LANGUAGE C")
        yield


@pytest.mark.parametrize("graphrank_starts_first", [False, True])
def test_another_cuda_user_keeps_its_context(other_cuda_user, graphrank_starts_first):
    with Connection() as session:
        session.run_sql("SET graphrank.device = gpu")
        if graphrank_starts_first:
            assert session.run_sql(SMALL_QUERY) == "2"
        session.run_sql("SELECT scratch.store_on_gpu(42)")
        for _ in range(2):
            assert session.run_sql(SMALL_QUERY) == "2"
            assert session.run_sql("SELECT scratch.load_from_gpu()") == "42"
            session.run_sql(WAIT_FOR_CONTEXT_RELEASE)
            assert session.run_sql("SELECT scratch.load_from_gpu()") == "42"


def test_cuda_descriptors_count_against_max_files_per_process(start_cluster, real_gpu):
    max_file_count = 500
    with start_cluster(
        [f"max_files_per_process = {max_file_count}", "graphrank.device = gpu"]
    ).connect() as db:
        db.run_sql("CREATE EXTENSION graphrank")
        tables = [f"table_{index}" for index in range(max_file_count)]
        for table in tables:
            db.run_sql(f"CREATE TABLE {table} AS SELECT 1")
        for table in tables:  # fills PostgreSQL's cache of open files
            db.run_sql(f"TABLE {table}")
        open_file_count_query = f"SELECT count(*) FROM pg_ls_dir('/proc/{db.pid}/fd')"
        count_before = int(db.run_sql(open_file_count_query))
        assert count_before > max_file_count - 30
        assert int(db.run_sql(f"{open_file_count_query} WHERE ({SMALL_QUERY}) = 2")) <= count_before

"""Installing another build of the library while connections still run the previous one."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from database import SqlError, quote_literal
from support.calls import ENDLESS_QUERY, SMALL_QUERY, build_generation_query
from support.clusters import get_installation_root, use_installation_copy
from support.monitoring import wait_until
from support.native import RING_FIELD_PATTERN, RING_SOURCE

RELEASE_COMMITS = {"0.1": "d54e018", "0.2.1": "6730e26"}
RECONNECT_ERROR = "55000.*library was replaced.*reconnect"
LINK_COUNT = 300_000
SETTINGS = [
    "graphrank.device = cpu",
    "graphrank.threads = 3",
    "min_parallel_table_scan_size = 0",
    "min_parallel_index_scan_size = 0",
    "parallel_setup_cost = 0",
    "parallel_leader_participation = off",
    "dynamic_shared_memory_type = mmap",  # makes each segment a file in pg_dynshmem
]
TABLE_DIGEST = "SELECT count(*), sum(hashtext(r::text)) FROM ({}) r"


def run_make(source_directory, *arguments):
    options = ["NVCC=", "FAULTS=", "WERROR=", "COPT=-O0"]
    # Each version's Makefile has its own default for NO_GPU, which the suite's build must not override.
    environment = {name: value for name, value in os.environ.items() if name not in ("NO_GPU", "MAKEFLAGS")}
    command = ["make", "-s", f"-j{os.cpu_count()}", *options, *arguments]
    subprocess.run(command, cwd=source_directory, env=environment, check=True)


def read_object_times(source_directory):
    return {path.name: path.stat().st_mtime_ns for path in source_directory.glob("build/**/*.o")}


@pytest.fixture(scope="module", autouse=True)
def require_relocatable_server():
    suite_root = get_installation_root()
    pg_config = Path(os.environ["GRAPHRANK_SERVER_BIN"], "pg_config")
    if not subprocess.check_output([pg_config, "--pkglibdir"], text=True).startswith(str(suite_root)):
        pytest.skip("this PostgreSQL cannot run from a private copy")


@pytest.fixture(scope="module")
def current_source(tmp_path_factory):
    """A built copy of the working tree, which tests may edit."""
    directory = tmp_path_factory.mktemp("current")
    for name in ("src", "kernels", "sql"):
        shutil.copytree(name, directory / name)
    for name in ("Makefile", "graphrank.control"):
        shutil.copy(name, directory)
    run_make(directory)
    return directory


@pytest.fixture
def installation_root(monkeypatch):
    """The DESTDIR from which the test's clusters start."""
    with use_installation_copy(monkeypatch) as directory:
        yield directory


def install_build(source_directory, installation_root):
    run_make(source_directory, "install", f"DESTDIR={installation_root}")


def change_ring_layout(source_directory):
    """Moves every field of the structure that a leader shares with its readers."""
    path = source_directory / RING_SOURCE
    text, match_count = re.subn(f"(?m)(?={RING_FIELD_PATTERN})", "    long : 64;\n", path.read_text())
    assert match_count == 1
    path.write_text(text)


def create_links(db):
    """A path, so the graph has LINK_COUNT + 1 nodes."""
    db.run_sql("CREATE EXTENSION graphrank")
    db.run_sql(f"CREATE TABLE links AS SELECT n AS src, n + 1 AS dst FROM generate_series(1, {LINK_COUNT}) n")
    db.run_sql("ANALYZE links")


def check_parallel_read(db):
    assert db.run_sql("SELECT count(*) FROM graphrank.pagerank('links', tolerance => 1)") == str(
        LINK_COUNT + 1
    )
    run = db.fetch_last_run()
    assert run["links"] == LINK_COUNT
    assert run["workers"] > 0


def refresh_ranks(db, generation_number):
    query = build_generation_query(generation_number, 6000)
    db.run_sql(f"SELECT graphrank.materialize('ranks', {quote_literal(query)})")


def check_ranks(db, generation_number):
    assert db.run_sql(TABLE_DIGEST.format("TABLE ranks")) == db.run_sql(
        TABLE_DIGEST.format(build_generation_query(generation_number, 6000))
    )
    db.run_sql(
        "SELECT bt_index_parent_check(indexrelid, true) FROM pg_index WHERE indrelid = 'ranks'::regclass"
    )


def check_replacement(cluster, replace_library):
    with cluster.connect() as old, cluster.connect() as old_busy, cluster.connect() as old_unused:
        create_links(old)
        old.run_sql("CREATE EXTENSION amcheck")
        check_parallel_read(old)
        refresh_ranks(old, 1)
        old_unused.run_sql("LOAD 'graphrank'")
        old_busy.send_query(
            ENDLESS_QUERY.replace("VALUES (1, 2)", "SELECT n, 0 FROM generate_series(1, 9999) n")
        )
        wait_until(lambda: old.run_sql("SELECT phase FROM graphrank.progress") == "compute")

        try:
            replace_library()
            with cluster.connect() as new:
                check_parallel_read(new)
                for connection in (old, old_unused):
                    with pytest.raises(SqlError, match=RECONNECT_ERROR):
                        check_parallel_read(connection)
                    with pytest.raises(SqlError, match=RECONNECT_ERROR):
                        refresh_ranks(connection, 2)
                    assert connection.run_sql(SMALL_QUERY) == "2"
                    check_parallel_read(new)
                check_ranks(new, 1)
                refresh_ranks(new, 2)
                check_ranks(new, 2)

                # The memory of old_busy counts against the limit of the new build.
                new.run_sql("SET graphrank.memory_limit = '64kB'")
                with pytest.raises(SqlError, match="53400"):
                    new.run_sql(SMALL_QUERY)
                old.run_sql(f"SELECT pg_cancel_backend({old_busy.pid})")
                with pytest.raises(SqlError, match="57014"):
                    old_busy.receive_result()
                assert new.run_sql(SMALL_QUERY) == "2"
        finally:
            old.run_sql(f"SELECT pg_cancel_backend({old_busy.pid})")


@pytest.mark.parametrize("release", RELEASE_COMMITS)
def test_replacing_a_release(installation_root, current_source, start_cluster, tmp_path, release):
    has_history = Path(".git").exists() and shutil.which("git")
    archive = has_history and subprocess.run(
        ["git", "archive", RELEASE_COMMITS[release]], capture_output=True
    )
    if not archive or archive.returncode != 0:
        pytest.skip("needs the git history")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    install_build(tmp_path, installation_root)
    check_replacement(start_cluster(SETTINGS), lambda: install_build(current_source, installation_root))


def test_replacing_a_build_of_the_current_source(installation_root, current_source, start_cluster):
    install_build(current_source, installation_root)
    times_before = read_object_times(current_source)
    change_ring_layout(current_source)
    check_replacement(start_cluster(SETTINGS), lambda: install_build(current_source, installation_root))
    rebuilt = {name for name, time in read_object_times(current_source).items() if time != times_before[name]}
    assert rebuilt == {f"{Path(RING_SOURCE).name}.o", "build_id.o"}


def test_reinstalling_the_same_source_needs_no_reconnect(installation_root, current_source, start_cluster):
    install_build(current_source, installation_root)
    with start_cluster(SETTINGS).connect() as db:
        create_links(db)
        check_parallel_read(db)
        (current_source / RING_SOURCE).touch()
        install_build(current_source, installation_root)
        check_parallel_read(db)


def test_replaced_builds_leave_no_shared_memory(installation_root, current_source, start_cluster):
    install_build(current_source, installation_root)
    cluster = start_cluster(SETTINGS)

    def use_library():
        """Returns the segments that are left after a connection has computed and exited."""
        with cluster.connect() as db:
            db.run_sql("CREATE EXTENSION IF NOT EXISTS graphrank")
            assert db.run_sql(SMALL_QUERY) == "2"
        wait_until(lambda: not Path(f"/proc/{db.pid}").exists())
        return set((cluster.directory / "data" / "pg_dynshmem").iterdir())

    segments = use_library()
    for _ in range(2):
        change_ring_layout(current_source)
        install_build(current_source, installation_root)
        assert use_library() == segments

"""The defaults that come from the machine's limits, and changing a server-wide setting."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.documentation import read_sql_blocks
from support.monitoring import wait_until

MEMORY_BYTES = 512 << 20


@pytest.fixture
def cgroup_directory():
    """A directory that replaces /sys/fs/cgroup in a cluster's private mount namespace."""
    if subprocess.run(["unshare", "--mount", "true"], stderr=subprocess.DEVNULL, check=False).returncode != 0:
        pytest.skip("needs the privilege to mount")
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


def write_limits(cgroup_directory, version, controller, files):
    """Writes {name: text} to the root cgroup, which is this process's own or an ancestor of it."""
    line_pattern = "^0::" if version == 2 else rf"^\d+:(.*,)?{controller}[,:]"
    if not re.search(line_pattern, Path("/proc/self/cgroup").read_text(), re.MULTILINE):
        pytest.skip(f"this process is in no cgroup of version {version}")
    directory = cgroup_directory if version == 2 else cgroup_directory / controller
    directory.mkdir(exist_ok=True)
    for name, text in files.items():
        (directory / name).write_text(f"{text}\n")


def read_default(start_cluster, cgroup_directory, setting):
    with start_cluster(cgroup_directory=cgroup_directory).connect() as db:
        db.run_sql("LOAD 'graphrank'")
        return db.run_sql(f"SHOW {setting}")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("quota", "period", "core_limit"),
    [(20000, 100000, 1), (250000, 250000, 1), (75000, 50000, 2), (6400000, 100000, 64), (None, 100000, 64)],
)
def test_threads_follow_the_cpu_quota(start_cluster, cgroup_directory, version, quota, period, core_limit):
    files = {
        1: {"cpu.cfs_quota_us": quota or -1, "cpu.cfs_period_us": period},
        2: {"cpu.max": f"{quota or 'max'} {period}"},
    }
    write_limits(cgroup_directory, version, "cpu", files[version])
    expected = min(core_limit, len(os.sched_getaffinity(0)), 16)
    assert read_default(start_cluster, cgroup_directory, "graphrank.threads") == str(expected)


@pytest.mark.parametrize(("version", "file_name"), [(1, "memory.limit_in_bytes"), (2, "memory.max")])
def test_memory_limit_is_half_of_the_cgroup_limit(start_cluster, cgroup_directory, version, file_name):
    write_limits(cgroup_directory, version, "memory", {file_name: MEMORY_BYTES})
    assert read_default(start_cluster, cgroup_directory, "graphrank.memory_limit") == "256MB"


def test_the_documented_change_of_max_gpu_jobs(start_cluster):
    (block,) = (block for block in read_sql_blocks("docs/operating.md") if "ALTER SYSTEM" in block)
    cluster = start_cluster()
    with cluster.connect() as db:
        # ALTER SYSTEM must be sent by itself, as psql does.
        command = ["psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file=-", cluster.conninfo]
        subprocess.run(command, input=block, text=True, check=True)
        db.run_sql("LOAD 'graphrank'")
        wait_until(lambda: db.run_sql("SHOW graphrank.max_gpu_jobs") == "4")

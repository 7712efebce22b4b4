"""Observing a running server: its processes, locks and memory."""

import re
import subprocess
import time
from pathlib import Path

import pytest

from database import SqlError
from support.calls import SMALL_QUERY


def wait_until(condition, timeout_seconds=20):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"condition is still false after {timeout_seconds} s"
        time.sleep(0.01)


def wait_for_lock_waiters(db, waiter_count=1):
    wait_until(lambda: db.run_sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == str(waiter_count))


def read_proc_status(pid, field):
    """Returns the first word of `field` in /proc/`pid`/status."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return fields[field].split()[0]


def query_used_gpu_megabytes():
    command = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(subprocess.check_output(command).split()[0])


def count_gpu_locks(db):
    """Returns "holders|waiters" of the GPU slots."""
    return db.run_sql("""SELECT count(*) FILTER (WHERE objid > 0), count(*) FILTER (WHERE objid = 0)
                         FROM pg_locks WHERE locktype = 'advisory' AND database = 0""")


def assert_no_resources_leaked(db):
    """Asserts that no GPU slot is locked and no memory is reserved, which would exceed a limit of 64kB."""
    db.run_statements("SET graphrank.device = cpu", "SET graphrank.memory_limit = '64kB'")
    assert db.run_sql(SMALL_QUERY) == "2"
    db.run_sql("RESET graphrank.memory_limit")
    assert count_gpu_locks(db) == "0|0"


def find_min_gpu_memory_kb(db, query):
    """Returns the GPU memory that the error of `query` asks for. Leaves device = gpu, with a limit of 0."""
    db.run_sql("SET graphrank.device = gpu; SET graphrank.gpu_memory_limit = 0")
    with pytest.raises(SqlError, match=r"53400.*gpu_memory_limit") as error:
        db.run_sql(query)
    return int(re.search(r"The limit is 0\. It needs (\d+)kB", str(error.value))[1])

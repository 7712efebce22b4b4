"""materialize with pg_cron, replicas, crashes and dumps, each on separate servers."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from database import SqlError, quote_literal
from support.calls import build_generation_query
from support.documentation import read_sql_blocks
from support.monitoring import wait_until

DIGEST_QUERY = "SELECT count(*), sum(hashtext(ranks::text)) FROM ranks"


def build_refresh_call(generation_number, row_count=5000):
    query = build_generation_query(generation_number, row_count)
    return f"SELECT * FROM graphrank.materialize('ranks', {quote_literal(query)})"


def start_cron_cluster(db, start_cluster):
    """Configures a cluster as docs/refreshing.md does, with its own socket directory and system user."""
    if not db.run_sql("SELECT name FROM pg_available_extensions WHERE name = 'pg_cron'"):
        pytest.skip("pg_cron is not installed")
    blocks = re.findall(r"```(?:ini|text)\n# (\S+)\n(.*?)```", Path("docs/refreshing.md").read_text(), re.S)
    files = dict(blocks)
    settings = files["postgresql.conf"].replace("/var/run/postgresql", "{directory}")
    assert "cron.host = '{directory}'" in settings
    cluster = start_cluster(settings.splitlines())
    data_directory = cluster.directory / "data"
    (data_directory / "pg_hba.conf").write_text(files["pg_hba.conf"] + "local all postgres trust\n")
    (data_directory / "pg_ident.conf").write_text(
        files["pg_ident.conf"].replace("postgres", data_directory.owner())
    )
    return cluster


@contextmanager
def connect_as_ranker(cluster):
    """The documented pg_hba.conf lets only the server's system user log in as that role."""
    with cluster.connect() as ranker:
        ranker.run_sql("SET SESSION AUTHORIZATION ranker")
        yield ranker


def test_the_documented_schedule_runs_concurrently_with_long_jobs(db, start_cluster):
    cluster = start_cron_cluster(db, start_cluster)
    as_superuser, first_refresh, schedule, *queries, view = read_sql_blocks("docs/refreshing.md")

    with cluster.connect() as admin:
        admin.run_sql(
            "CREATE TABLE cyberlinks AS SELECT n % 99 AS src, n % 31 AS dst, n % 3 AS neuron "
            "FROM generate_series(1, 500) n"
        )
        admin.run_sql(
            "CREATE TABLE stakes AS SELECT n AS neuron, n + 1 AS stake FROM generate_series(0, 2) n"
        )
        admin.run_sql("CREATE ROLE api")
        admin.run_sql(as_superuser)
        with connect_as_ranker(cluster) as ranker:
            ranker.run_sql(first_refresh)
            admin.run_sql("INSERT INTO cyberlinks VALUES (1, 1000, 1)")
            # This pg_cron has no schedule shorter than a minute, but runs @reboot jobs when it starts.
            ranker.run_sql(schedule.replace("*/5 * * * *", "@reboot"))
            for name in ("long 1", "long 2", "long 3"):
                ranker.run_sql(f"SELECT cron.schedule('{name}', '@reboot', 'SELECT pg_sleep(600)')")
    cluster.run_program("pg_ctl", "-w", "-l", "log", "restart")

    with connect_as_ranker(cluster) as ranker:
        wait_until(lambda: ranker.run_sql("SELECT count(end_time) FROM cron.job_run_details") == "1")
        statuses = "SELECT username, status FROM cron.job_run_details ORDER BY status"
        wait_until(lambda: ranker.run_sql(statuses).split() == ["ranker|running"] * 3 + ["ranker|succeeded"])
        assert (
            ranker.run_sql("SELECT count(*), (SELECT total FROM graphrank.refreshes) FROM ranks") == "100|100"
        )
        for query in [*queries, view]:
            ranker.run_sql(query.replace("\\watch 1", ""))


def test_replicas_and_subscribers_get_the_same_rows(start_cluster):
    primary = start_cluster(["wal_level = logical", "wal_consistency_checking = all"])
    with (
        primary.connect() as db,
        start_cluster(standby_of=primary).connect() as replica,
        start_cluster().connect() as subscriber,
    ):
        db.run_sql("CREATE EXTENSION graphrank")
        db.run_sql("CREATE PUBLICATION everything FOR ALL TABLES")
        db.run_sql(build_refresh_call(1))
        subscriber.run_sql("CREATE TABLE ranks (cid int PRIMARY KEY, rank float8, generation int)")
        subscriber.run_sql(
            f"CREATE SUBSCRIPTION copy CONNECTION {quote_literal(primary.conninfo)} PUBLICATION everything"
        )
        first_digest = db.run_sql(DIGEST_QUERY)
        wait_until(
            lambda: (
                subscriber.run_sql(DIGEST_QUERY) == first_digest
                and replica.run_sql("SELECT to_regclass('ranks')")
            )
        )

        replica.run_sql("BEGIN ISOLATION LEVEL REPEATABLE READ")
        assert replica.run_sql(DIGEST_QUERY) == first_digest
        db.run_sql("SET graphrank.threads = 3")
        db.run_sql("SET min_parallel_index_scan_size = 0")
        db.run_sql(build_refresh_call(2, 6000))
        replay_query = f"SELECT pg_last_wal_replay_lsn() >= '{db.run_sql('SELECT pg_current_wal_lsn()')}'"
        wait_until(lambda: replica.run_sql(replay_query) == "t")
        assert replica.run_sql(DIGEST_QUERY) == first_digest
        replica.run_sql("COMMIT")

        for generation_number in (3, 50):
            db.run_sql(build_refresh_call(generation_number))
        wait_until(
            lambda: (
                db.run_sql(DIGEST_QUERY) == replica.run_sql(DIGEST_QUERY) == subscriber.run_sql(DIGEST_QUERY)
            )
        )
        assert replica.run_sql("TABLE graphrank.refreshes") == db.run_sql("TABLE graphrank.refreshes")
        with pytest.raises(SqlError, match="read-only"):
            replica.run_sql(build_refresh_call(4))


@pytest.mark.parametrize("phase", ["write", "index"])
def test_a_crash_during_a_write_leaves_the_old_rows(start_cluster, phase):
    cluster, row_count = start_cluster(["shared_buffers = 8MB"]), 300_000
    with cluster.connect() as db, cluster.connect() as session:
        db.run_sql("CREATE EXTENSION graphrank")
        db.run_sql("CREATE EXTENSION amcheck")
        db.run_sql(build_refresh_call(1, row_count))
        before = db.run_sql(DIGEST_QUERY), db.run_sql("TABLE graphrank.refreshes")
        session.send_query(build_refresh_call(2, row_count))
        wait_until(
            lambda: (
                db.run_sql(f"SELECT phase = '{phase}' AND done > total / 5 FROM graphrank.progress") == "t"
            )
        )
        cluster.kill_server()
    cluster.start_server()
    with cluster.connect() as db:
        assert (db.run_sql(DIGEST_QUERY), db.run_sql("TABLE graphrank.refreshes")) == before
        assert db.run_sql(build_refresh_call(2, row_count)) == f"{row_count}|1|{row_count - 1}|1"
        db.run_sql(
            "SELECT bt_index_parent_check(indexrelid, true) FROM pg_index WHERE indrelid = 'ranks'::regclass"
        )


def test_a_restored_table_stays_refreshable(start_cluster):
    source, destination = start_cluster(), start_cluster()
    with source.connect() as db, destination.connect() as restored:
        db.run_sql("CREATE EXTENSION graphrank")
        db.run_sql(build_refresh_call(1))
        dump = subprocess.check_output(["pg_dump", "--format=custom", source.conninfo])
        subprocess.run(["pg_restore", "--exit-on-error", "-d", destination.conninfo], input=dump, check=True)
        assert restored.run_sql("TABLE graphrank.refreshes") == db.run_sql("TABLE graphrank.refreshes")
        restored.run_sql("REINDEX TABLE CONCURRENTLY ranks")
        restored.run_sql("VACUUM FULL ranks")
        assert restored.run_sql(build_refresh_call(1)) == "5000|0|0|0"
        assert restored.run_sql(build_refresh_call(2)) == "5000|1|4999|1"

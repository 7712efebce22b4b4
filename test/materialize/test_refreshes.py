"""The view refreshes reports refreshed_at and total only while they describe the table."""

import subprocess

import pytest

from database import Connection, quote_literal
from support.monitoring import wait_until

STATUS_QUERY = (
    "SELECT refreshed_at IS NOT NULL, total FROM graphrank.refreshes WHERE target = 'ranks'::regclass"
)
OUTDATED = "f|"
ROW_COUNTS = [10, 30_000]  # below and above the number of pages that the view samples


def build_query(row_count):
    return f"SELECT n AS cid, n::float8 AS rank FROM generate_series(1, {row_count}) n"


def refresh_table(db, row_count):
    db.run_sql(f"SELECT graphrank.materialize('ranks', {quote_literal(build_query(row_count))})")


@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
def test_refreshed_at_is_not_later_than_the_snapshot(db, level):
    db.run_sql(f"BEGIN ISOLATION LEVEL {level}")
    after_snapshot = db.run_sql("SELECT clock_timestamp()")
    refresh_table(db, 10)
    db.run_sql("COMMIT")
    assert db.run_sql(f"SELECT refreshed_at <= '{after_snapshot}' FROM graphrank.refreshes") == "t"


@pytest.mark.parametrize("row_count", ROW_COUNTS)
@pytest.mark.parametrize(
    "statements",
    [
        ["TRUNCATE ranks"],
        ["DELETE FROM ranks"],
        ["TRUNCATE ranks", "INSERT INTO ranks VALUES (1, 1)"],
        ["TRUNCATE ranks", "INSERT INTO ranks {query}"],
        ["TRUNCATE ranks", "INSERT INTO ranks {query}", "VACUUM (FULL, FREEZE) ranks"],
    ],
)
def test_replaced_rows_have_no_statistics_until_the_next_refresh(db, statements, row_count):
    refresh_table(db, row_count)
    db.run_statements(*(statement.format(query=build_query(row_count)) for statement in statements))
    assert db.run_sql(STATUS_QUERY) == OUTDATED
    refresh_table(db, row_count)
    assert db.run_sql(STATUS_QUERY) == f"t|{row_count}"


@pytest.mark.parametrize("row_count", [0, *ROW_COUNTS])
def test_maintenance_keeps_the_statistics(db, row_count):
    refresh_table(db, 40_000)
    db.run_sql(
        f"SELECT graphrank.materialize('ranks', {quote_literal(build_query(row_count))}, allow_empty => true)"
    )
    for statement in (
        "ANALYZE ranks",
        "VACUUM FREEZE ranks",
        "VACUUM FULL ranks",
        "CLUSTER ranks USING ranks_pkey",
        "REINDEX TABLE CONCURRENTLY ranks",
        "ALTER TABLE ranks ADD note text DEFAULT 'a'",
    ):
        db.run_sql(statement)
        assert db.run_sql(STATUS_QUERY) == f"t|{row_count}", statement


def test_a_refresh_by_a_transaction_older_than_the_rows_keeps_the_statistics(db, other_db):
    db.run_sql("BEGIN")
    db.run_sql("SELECT pg_current_xact_id()")
    refresh_table(other_db, 10)
    refresh_table(db, 10)
    db.run_sql("COMMIT")
    assert db.run_sql(STATUS_QUERY) == "t|10"


def test_an_old_snapshot_sees_the_statistics_of_its_rows(db, other_db):
    refresh_table(db, 10)
    other_db.run_sql("BEGIN ISOLATION LEVEL REPEATABLE READ")
    other_db.run_sql("SELECT 1")
    refresh_table(db, 20)
    assert other_db.run_sql(STATUS_QUERY) == "t|10"


def test_the_view_neither_waits_for_a_lock_nor_keeps_one(db, other_db):
    refresh_table(db, 10)
    other_db.run_statements("SET lock_timeout = 1000", "BEGIN")
    assert other_db.run_sql(STATUS_QUERY) == "t|10"
    db.run_sql("BEGIN")
    db.run_sql("LOCK ranks NOWAIT")
    assert other_db.run_sql(STATUS_QUERY) == "t|10"


def test_the_view_reads_a_bounded_number_of_pages(db):
    refresh_table(db, 100_000)
    page_reads = "SELECT pg_stat_get_xact_blocks_fetched('ranks'::regclass)"
    db.run_sql("BEGIN")
    before = int(db.run_sql(page_reads))
    assert db.run_sql(STATUS_QUERY) == "t|100000"
    assert 0 < int(db.run_sql(page_reads)) - before <= 64


def test_a_role_without_privileges_sees_no_statistics(db):
    refresh_table(db, 10)
    table_oid = db.run_sql("SELECT 'ranks'::regclass::oid")
    query = f"SELECT graphrank.matches_last_refresh({table_oid}), (SELECT count(*) FROM graphrank.refreshes)"
    db.run_sql("BEGIN")
    db.run_sql("CREATE ROLE regress_reader")
    for grant, expected in (("UPDATE", "|0"), ("SELECT (cid)", "t|1")):
        db.run_sql(f"RESET ROLE; GRANT {grant} ON ranks TO regress_reader; SET ROLE regress_reader")
        assert db.run_sql(query) == expected
    assert (
        db.run_sql("SELECT graphrank.matches_last_refresh(0), graphrank.matches_last_refresh('pg_class')")
        == "|"
    )


def test_restores_standbys_and_subscribers(start_cluster):
    primary, secondary = start_cluster(["wal_level = logical"]), start_cluster()
    with primary.connect() as db, secondary.connect() as admin:
        db.run_sql("CREATE EXTENSION graphrank; CREATE PUBLICATION everything FOR ALL TABLES")
        refresh_table(db, 20_000)
        with start_cluster(standby_of=primary).connect() as standby:
            refresh_table(db, 30_000)
            wait_until(lambda: standby.run_sql(STATUS_QUERY) == "t|30000")
        dump = primary.directory / "dump"
        subprocess.run(["pg_dump", "--format=custom", "--file", dump, primary.conninfo], check=True)

        def restore_dump(database, option):
            admin.run_sql(f"CREATE DATABASE {database}")
            conninfo = f"{secondary.conninfo} dbname={database}"
            subprocess.run(["pg_restore", "--no-publications", option, "-d", conninfo, dump], check=True)
            return Connection(conninfo)

        for database, option in (("parallel", "--jobs=2"), ("atomic", "--single-transaction")):
            with restore_dump(database, option) as restored:
                assert restored.run_sql("TABLE graphrank.refreshes") == db.run_sql(
                    "TABLE graphrank.refreshes"
                )

        subscribe = (
            f"CREATE SUBSCRIPTION {{}} CONNECTION {quote_literal(primary.conninfo)} PUBLICATION everything"
        )
        with restore_dump("empty", "--schema-only") as restored:
            assert restored.run_sql(STATUS_QUERY) == OUTDATED
            restored.run_sql(subscribe.format("with_copy"))
            wait_until(lambda: restored.run_sql("SELECT count(*) FROM ranks") == "30000")
            assert restored.run_sql(STATUS_QUERY) == OUTDATED
        with restore_dump("filled", "--exit-on-error") as restored:
            restored.run_sql(subscribe.format("without_copy") + " WITH (copy_data = false)")
            assert restored.run_sql(STATUS_QUERY) == OUTDATED

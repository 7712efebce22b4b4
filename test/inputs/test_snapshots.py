"""A call reads the snapshot of the statement that contains it."""

import pytest

from database import Connection, SqlError
from support.graphs import load_table
from support.monitoring import wait_for_lock_waiters, wait_until


@pytest.fixture
def reader(db):
    load_table(
        db,
        "links",
        "src int, dst int, old boolean",
        [(1, 2, True), (2, 3, False), (3, 4, False), (1, 5, False)],
    )
    with Connection() as connection:
        connection.run_sql("SET search_path = scratch")
        yield connection


def test_a_call_does_not_see_its_statements_changes(db, reader):
    db.run_sql("DELETE FROM links WHERE old OR src NOT IN (SELECT cid::int FROM graphrank.bfs('links', 1))")
    assert db.run_sql("SELECT count(*) FROM links") == "3"
    insert_query = """WITH added AS (INSERT INTO links VALUES (1, 6) RETURNING src)
                   SELECT count(*) FROM added, graphrank.bfs('links', src)"""
    assert db.run_sql(insert_query) == "2"


def test_all_calls_of_a_statement_agree(db, reader):
    db.run_sql("SELECT pg_advisory_lock(1)")
    links = "'SELECT src, dst FROM links, pg_advisory_xact_lock(1)'"
    reader.send_query(f"""SELECT count(*), count(rank), count(component)
                    FROM graphrank.pagerank({links}) FULL JOIN graphrank.components({links}) USING (cid)""")
    wait_for_lock_waiters(db)
    db.run_statements("INSERT INTO links VALUES (8, 9)", "SELECT pg_advisory_unlock(1)")
    assert reader.receive_result() == "5|5|5"


def test_a_cursor_reads_the_snapshot_of_its_declaration(db, reader):
    reader.run_sql("BEGIN; DECLARE counting CURSOR FOR SELECT count(*) FROM graphrank.components('links')")
    reader.run_sql("INSERT INTO links VALUES (6, 7)")
    db.run_sql("INSERT INTO links VALUES (8, 9)")
    assert reader.run_sql("FETCH counting") == "5"


def run_during_reload(db, reader, statement, reload="TRUNCATE links"):
    """Returns the result of a statement that starts while `links` is being replaced with two new rows."""
    db.run_sql(f"BEGIN; {reload}; INSERT INTO links VALUES (1, 2), (2, 3)")
    reader.send_query(statement)
    wait_for_lock_waiters(db)
    db.run_sql("COMMIT")
    return reader.receive_result()


@pytest.mark.parametrize(
    "arguments",
    [
        "'links'",
        "'links', top => 10",
        "'links_view', top => 10",
        "'links'::regclass::text",
        "'SELECT dst, src FROM links_view', top => 10",
        "'VALUES (1, 2)', nodes => 'SELECT dst FROM links', top => 10",
    ],
)
@pytest.mark.parametrize("is_plan_cached", [False, True])
def test_a_constant_input_is_locked_before_the_snapshot(db, reader, arguments, is_plan_cached):
    db.run_sql("CREATE VIEW links_view AS TABLE links")
    statement = f"SELECT count(*) FROM graphrank.pagerank({arguments})"
    if is_plan_cached:
        reader.run_sql(
            f"CREATE FUNCTION count_nodes() RETURNS int LANGUAGE plpgsql"
            f" AS $$BEGIN RETURN ({statement}); END$$"
        )
        reader.run_sql(statement := "SELECT count_nodes()")
    assert run_during_reload(db, reader, statement) == "3"


@pytest.mark.parametrize(
    "reload",
    [
        "TRUNCATE links",
        "ALTER TABLE links ALTER src TYPE bigint",
        "ALTER TABLE links RENAME TO previous; CREATE TABLE links (LIKE previous)",
    ],
)
def test_a_table_replaced_after_the_snapshot_is_a_serialization_failure(db, reader, reload):
    with pytest.raises(SqlError, match='40001: could not serialize access to "links"'):
        run_during_reload(db, reader, "SELECT count(*) FROM graphrank.pagerank((SELECT 'links'))", reload)


def test_the_partitions_of_a_named_table_are_locked_before_the_snapshot(db, reader):
    db.run_sql("CREATE TABLE parent (LIKE links) PARTITION BY LIST (src)")
    db.run_sql("ALTER TABLE parent ATTACH PARTITION links DEFAULT")
    assert run_during_reload(db, reader, "SELECT count(*) FROM graphrank.pagerank('parent', top => 9)") == "3"


def test_a_refresh_without_stakes_keeps_the_ranks(db, reader):
    db.run_sql("CREATE TABLE stakes AS SELECT true::int AS neuron, 5 AS stake")
    query = "SELECT * FROM graphrank.cyber_rank('SELECT src, dst, old::int AS neuron FROM links', 'stakes')"
    refresh_call = f"SELECT graphrank.materialize('ranks', $${query}$$)"
    db.run_sql(refresh_call)
    before = db.run_sql("TABLE ranks").splitlines()
    db.run_sql("TRUNCATE stakes")
    with pytest.raises(SqlError, match="no link carries any stake"):
        db.run_sql(refresh_call)
    assert db.run_sql("TABLE ranks").splitlines() == before


def test_a_recovery_conflict_during_planning_keeps_the_connection(start_cluster):
    primary = start_cluster(["max_standby_streaming_delay = 0"])
    with primary.connect() as db:
        db.run_sql("CREATE EXTENSION graphrank; CREATE TABLE links AS SELECT 1 AS src, 2 AS dst")
        db.run_sql("""CREATE FUNCTION sleep_while_planning() RETURNS boolean IMMUTABLE LANGUAGE plpgsql
                      AS 'BEGIN PERFORM pg_sleep(60); RETURN true; END'""")
        standby = start_cluster(standby_of=primary)
        with standby.connect() as reader, standby.connect() as monitor:
            reader.send_query(
                "SELECT * FROM graphrank.pagerank('SELECT * FROM links WHERE sleep_while_planning()')"
            )
            sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
            wait_until(lambda: monitor.run_sql(sleeping) == "1")
            db.run_sql("TRUNCATE links")
            with pytest.raises(SqlError, match="ERROR:  40001: canceling statement due to conflict"):
                reader.receive_result()
            assert reader.run_sql("SELECT 1") == "1"

"""The planner's row estimates for graph functions, and the custom scan that returns their rows."""

import json

import pytest

from database import Connection, SqlError
from support.calls import TEST_CALLS, build_random_edges_query, format_call
from support.monitoring import assert_no_resources_leaked, wait_for_lock_waiters

PAGERANK_CALL = "graphrank.pagerank('links', NULL::int)"


@pytest.fixture(autouse=True)
def links(db):
    db.run_sql(
        "CREATE TABLE links AS SELECT n % 700 AS src, 700 + n % 300 AS dst FROM generate_series(1, 6000) n"
    )
    db.run_statements("INSERT INTO links SELECT src + 1000, dst + 1000 FROM links", "ANALYZE links")


def explain_query(db, query):
    return json.loads(db.run_sql(f"EXPLAIN (FORMAT json, VERBOSE) {query}"))[0]["Plan"]


def estimate_rows(db, call):
    return explain_query(db, f"SELECT * FROM graphrank.{call}")["Plan Rows"]


def test_estimates_equal_the_node_count_or_top(db):
    assert estimate_rows(db, "pagerank('links')") == 2000
    assert estimate_rows(db, "cyber_rank('SELECT dst, src, 1 FROM links', 'absent', NULL::int)") == 2000
    assert estimate_rows(db, "components('SELECT * FROM links WHERE dst = 701')") < 50
    assert estimate_rows(db, "betweenness('links', top => 3 + 4)") == 7
    assert estimate_rows(db, "betweenness('links', top => 2000000000)") == 2000
    assert db.notices == ""
    assert explain_query(db, f"SELECT DISTINCT cid FROM {PAGERANK_CALL}")["Plan Rows"] == 2000


@pytest.mark.parametrize(
    "links", ["'absent'", "'SELECT 1 / 0, 2'", "'DROP TABLE links'", "current_setting('absent')"]
)
def test_an_invalid_call_that_is_never_executed_is_no_error(db, links):
    assert estimate_rows(db, f"pagerank({links})") == 1000
    assert db.run_sql(f"SELECT * FROM graphrank.pagerank({links}) LIMIT 0") == ""


def test_no_estimate_of_what_the_role_may_not_read(db):
    db.run_sql("BEGIN; CREATE ROLE outsider; GRANT USAGE ON SCHEMA scratch TO outsider; SET ROLE outsider")
    assert estimate_rows(db, "pagerank('links')") == estimate_rows(db, "pagerank('TABLE links')") == 1000


def test_a_timeout_interrupts_an_estimate_that_waits_for_a_lock(db):
    with Connection() as other_db:
        other_db.run_sql("BEGIN; LOCK scratch.links")
        db.run_sql("SET statement_timeout = 50")
        with pytest.raises(SqlError, match="statement timeout"):
            estimate_rows(db, "pagerank('links')")


@pytest.mark.parametrize("name", TEST_CALLS)
def test_the_scan_returns_what_a_function_scan_does(db, name):
    db.run_sql(f"CREATE TABLE some_links AS {build_random_edges_query(900, 700)}; SET graphrank.threads = 1")
    query = f"SELECT * FROM {format_call(name, 'some_links', '::text')}"
    assert explain_query(db, query)["Node Type"] == "Custom Scan"
    assert explain_query(db, f"{query} WITH ORDINALITY")["Node Type"] == "Function Scan"
    numbered_rows = db.run_sql(f"{query} WITH ORDINALITY").split()
    assert sorted(db.run_sql(query).split()) == sorted(row.rpartition("|")[0] for row in numbered_rows)


@pytest.mark.parametrize("limit", ["1GB", "3MB"], ids=["from the arrays", "from a tuplestore"])
def test_a_cursor_scrolls_in_both_directions(db, limit):
    db.run_sql(f"SET graphrank.memory_limit = '{limit}'; SET graphrank.threads = 1")
    db.run_sql("INSERT INTO links SELECT -n, NULL FROM generate_series(1, 25000) n")
    db.run_sql("BEGIN; DECLARE reached CURSOR FOR SELECT cid FROM graphrank.bfs('links', 1, NULL::int)")
    directions = ["ALL", "BACKWARD 2", "BACKWARD ALL", "BACKWARD 1", "NEXT", "LAST", "ABSOLUTE 2"]
    fetched = [db.run_sql(f"FETCH {direction} FROM reached").split() for direction in directions]
    assert fetched == [["1", "701", "801", "901"], ["901", "801"], ["701", "1"], [], ["1"], ["901"], ["701"]]


def test_a_cursor_outlives_a_savepoint_and_its_transaction(db):
    db.run_sql(f"BEGIN; DECLARE held CURSOR WITH HOLD FOR SELECT cid FROM {PAGERANK_CALL}")
    first = db.run_sql(
        "SAVEPOINT start; FETCH 5 FROM held; ROLLBACK TO start; FETCH 5 FROM held; COMMIT"
    ).split()
    assert_no_resources_leaked(db)
    assert sorted(map(int, first + db.run_sql("FETCH ALL FROM held; CLOSE held").split())) == list(
        range(2000)
    )


def test_open_cursors_leave_most_of_the_memory_limit(db):
    db.run_sql("SET graphrank.device = cpu; SET graphrank.threads = 1")
    query = "SELECT * FROM graphrank.components('links')"
    db.run_sql(query)
    db.run_sql(
        f"BEGIN; SET LOCAL graphrank.memory_limit = {db.fetch_last_run()['host_bytes'] // 1024 * 7 // 6}"
    )
    for number in range(30):
        assert db.run_sql(f"DECLARE c{number} CURSOR FOR {query}; FETCH 1 FROM c{number}") == "0|0"
    assert db.run_sql("SELECT count(*) FROM graphrank.progress") == "0"


def test_a_failed_query_frees_its_result_before_rollback(db):
    with Connection() as other_db:
        other_db.run_statements("SET search_path = scratch", "BEGIN")
        large_call = "graphrank.components('SELECT n, -n FROM generate_series(1, 9000) n', NULL::int)"
        with pytest.raises(SqlError, match="division by zero"):
            other_db.run_sql(f"DO $$BEGIN PERFORM 1 / (cid - 5) FROM {large_call}; END$$")
        assert_no_resources_leaked(db)


def test_a_rescan_computes_again_only_if_an_argument_changed(db):
    db.run_sql("BEGIN; SET LOCAL track_functions = 'all'; SET LOCAL plan_cache_mode = force_generic_plan")
    calls = "SELECT sum(calls) FROM pg_stat_xact_user_functions WHERE funcname = 'bfs'"
    query = """SELECT (SELECT count(*) FROM graphrank.bfs($1, {}, NULL::int) WHERE cid >= n)
               FROM unnest('{{1, 701, 801}}'::int[]) n"""
    for source, counts, total in (("1", "4 3 2", "1"), ("n", "4 1 1", "4")):
        db.run_sql(f"PREPARE counts(text) AS {query.format(source)}")
        assert db.run_sql("EXECUTE counts('links'); DEALLOCATE counts").split() == counts.split()
        assert db.run_sql(calls) == total


def test_joins_unions_and_updates(db):
    db.run_sql(f"CREATE TABLE ranks AS SELECT * FROM {PAGERANK_CALL}")
    outer = f"""SELECT count(one) FROM ranks
                LEFT JOIN (SELECT 1 AS one, * FROM {PAGERANK_CALL}) r USING (cid, rank)"""
    both = f"""SELECT count(*)
               FROM (SELECT * FROM {PAGERANK_CALL} UNION ALL SELECT * FROM {PAGERANK_CALL}) u
               WHERE cid < 1000"""
    update = f"""WITH u AS (UPDATE ranks SET rank = 0 FROM {PAGERANK_CALL} r
                            WHERE r.cid = ranks.cid RETURNING 1)
                 SELECT count(*) FROM u"""
    assert [db.run_sql(query) for query in (outer, both, update)] == ["2000"] * 3


def test_the_execute_privilege_is_checked(db):
    db.run_sql("BEGIN; CREATE ROLE outsider; REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA graphrank FROM PUBLIC")
    with pytest.raises(SqlError, match="permission denied for function components"):
        db.run_sql("SET ROLE outsider; SELECT * FROM graphrank.components('VALUES (1, 2)')")


@pytest.mark.parametrize(
    "update",
    [
        f"SET rank = (SELECT rank FROM {PAGERANK_CALL} r WHERE r.cid = ranks.cid)",
        f"SET rank = 1 WHERE cid IN "
        f"(SELECT cid FROM {PAGERANK_CALL} UNION ALL SELECT cid FROM {PAGERANK_CALL})",
        f"SET rank = r.rank FROM {PAGERANK_CALL} r WHERE r.cid = ranks.cid",
    ],
)
def test_an_update_is_rechecked_after_a_concurrent_update(db, update):
    db.run_sql("CREATE TABLE ranks AS SELECT generate_series(1, 3) AS cid, NULL::float8 AS rank")
    with Connection() as other_db:
        db.run_sql("BEGIN; UPDATE ranks SET rank = NULL WHERE cid = 2")
        other_db.run_sql("SET search_path = scratch")
        other_db.send_query(f"UPDATE ranks {update}")
        wait_for_lock_waiters(db)
        db.run_sql("COMMIT")
        other_db.receive_result()
    assert db.run_sql("SELECT count(rank) FROM ranks") == "3"

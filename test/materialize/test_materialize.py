"""materialize with concurrent readers, refreshes and cancellation. test/specs has more such cases."""

import random
import subprocess

import pytest

from database import Connection, SqlError, quote_literal
from support.calls import build_generation_query
from support.monitoring import wait_for_lock_waiters, wait_until

STATE_QUERY = "SELECT count(*), min(generation), max(generation) FROM scratch.ranks"


def build_refresh_call(generation_number, row_count=1000):
    query = build_generation_query(generation_number, row_count)
    return f"SELECT * FROM graphrank.materialize('scratch.ranks', {quote_literal(query)})"


def fetch_phases(db):
    return db.run_sql("SELECT string_agg(phase, ' ' ORDER BY phase) FROM graphrank.progress")


def check_indexes(db):
    """Asserts that each B-tree of ranks is ordered and has an entry for every row."""
    db.run_sql("CREATE EXTENSION IF NOT EXISTS amcheck")
    db.run_sql("""SELECT bt_index_parent_check(indexrelid, heapallindexed => true)
                  FROM pg_index JOIN pg_class ON oid = indexrelid JOIN pg_am ON pg_am.oid = relam
                  WHERE indrelid = 'ranks'::regclass AND amname = 'btree'""")


KEYS = {
    "smallint": "(n - 1000)::smallint",
    "bigint": "hashint8extended(n, 0)",
    "float8": "(n - 1000) / 7::float8",
    "numeric": "n / 8.0",
    "date": "date '1999-01-01' + n",
    "uuid": "md5(n::text)::uuid",
    "text": "repeat('é', n % 3) || n",
    "url": "'https://example.org/' || repeat('long/', n % 5 * 20) || n",
    "compressed": "repeat('x', 9000) || n",
    "array": "ARRAY[n % 7, n]",
}
EXTRA_INDEXES = {
    "direct": "CREATE INDEX ON ranks (note DESC, rank) INCLUDE (vector)",
    "by SQL": "CREATE INDEX ON ranks (abs(rank)) WHERE note IS NULL",
}


@pytest.mark.parametrize("extra", EXTRA_INDEXES)
@pytest.mark.parametrize("key", KEYS)
def test_random_refreshes_equal_their_queries(db, key, extra):
    rng = random.Random(key)
    db.run_sql("SET graphrank.threads = 3")
    db.run_sql("SET min_parallel_index_scan_size = 0")  # the larger changes then go through index workers
    for round_index in range(5):
        first_key, salt = rng.randrange(1000), rng.randrange(9)
        db.run_sql(f"""CREATE TABLE expected AS
                   SELECT {KEYS[key]} AS id, (n % 17 - 8 + (n % 3 = 0)::int * {salt})::float8 AS rank,
                          nullif((n + (n % 5 = 0)::int * {salt}) % 4, 0)::text AS note,
                          array_fill(n::real, ARRAY[1 + (n % 100 = 0)::int * 5000]) AS vector,
                          (n % 11 = 0)::int * {salt} AS unindexed
                   FROM generate_series({first_key}, {first_key + rng.choice([0, 300, 3000, 3000])}) n
                   ORDER BY md5(n::text)""")
        counts = "SELECT count(*), count(*), 0, 0 FROM expected"
        if round_index > 0:
            counts = """SELECT count(w.id), count(*) FILTER (WHERE r.id IS NULL),
                               count(*) FILTER (WHERE w.id = r.id AND w::text <> r::text),
                               count(*) FILTER (WHERE w.id IS NULL)
                        FROM expected w FULL JOIN ranks r ON w.id = r.id"""
        assert db.run_sql(counts) == db.run_sql(
            "SELECT * FROM graphrank.materialize('ranks', 'TABLE expected')"
        )
        assert (
            db.run_sql(
                "(TABLE expected EXCEPT ALL TABLE ranks) UNION ALL (TABLE ranks EXCEPT ALL TABLE expected)"
            )
            == ""
        )
        db.run_sql("DROP TABLE expected")
        if round_index == 0:
            db.run_sql(EXTRA_INDEXES[extra])
    check_indexes(db)


@pytest.mark.parametrize("exists", [False, True])
def test_an_old_snapshot_cannot_undo_a_refresh(db, other_db, exists):
    if exists:
        db.run_sql(build_refresh_call(1))
    other_db.run_sql("BEGIN ISOLATION LEVEL REPEATABLE READ")
    other_db.run_sql("SELECT 1")
    db.run_sql(build_refresh_call(2))
    with pytest.raises(SqlError, match="40001"):
        other_db.run_sql(build_refresh_call(3))
    other_db.run_sql("ROLLBACK")
    other_db.run_sql("SET default_transaction_isolation = serializable")
    assert other_db.run_sql(build_refresh_call(3)) == "1000|1|999|1"


@pytest.mark.parametrize(
    "build",
    [
        "CREATE INDEX CONCURRENTLY ON scratch.ranks (cid, (rank * 2))",
        "REINDEX TABLE CONCURRENTLY scratch.ranks",
    ],
)
def test_an_index_may_be_built_during_a_write(db, other_db, build):
    db.run_sql(build_refresh_call(1))
    db.run_sql("BEGIN")
    db.run_sql("SELECT FROM ranks WHERE cid = 1 FOR SHARE")
    with Connection() as builder:
        other_db.send_query(build_refresh_call(2))
        wait_for_lock_waiters(db, 1)
        builder.send_query(build)
        wait_for_lock_waiters(db, 2)
        db.run_sql("COMMIT")
        assert other_db.receive_result() == "1000|1|999|1"
        builder.receive_result()
    check_indexes(db)


def test_another_writer_causes_a_serialization_failure(db, other_db):
    db.run_sql(build_refresh_call(1))
    db.run_sql("BEGIN")
    db.run_sql("UPDATE ranks SET rank = 0 WHERE cid = 5")
    other_db.send_query(build_refresh_call(2))
    wait_for_lock_waiters(db, 1)
    db.run_sql("COMMIT")
    with pytest.raises(SqlError, match="40001"):
        other_db.receive_result()


def test_a_new_table_with_the_same_name_is_not_modified(db, other_db):
    call = (
        "SELECT * FROM graphrank.materialize('live.ranks', 'SELECT {} AS cid FROM pg_advisory_xact_lock(1)')"
    )
    db.run_sql("CREATE SCHEMA live")
    db.run_sql(call.format(1))
    db.run_sql("ALTER TABLE live.ranks ADD CHECK (cid > 0)")
    db.run_sql("SELECT pg_advisory_lock(1)")
    other_db.send_query(call.format(2))
    wait_for_lock_waiters(db, 1)
    db.run_sql("ALTER SCHEMA live RENAME TO former")
    db.run_sql("CREATE SCHEMA live")
    db.run_sql("CREATE TABLE live.ranks AS SELECT 7 AS cid")
    db.run_sql("SELECT pg_advisory_unlock(1)")
    assert other_db.receive_result() == "1|1|0|1"
    assert db.run_sql("SELECT * FROM live.ranks, former.ranks") == "7|2"
    db.run_sql("DROP SCHEMA live, former CASCADE")


@pytest.mark.parametrize("phase", ["write", "index"])
def test_a_cancel_leaves_the_old_rows(db, other_db, phase):
    row_count = 400_000
    db.run_sql(build_refresh_call(1, row_count))
    before = db.run_sql("TABLE graphrank.refreshes")
    other_db.send_query(build_refresh_call(2, row_count))
    cancel = f"SELECT pg_cancel_backend(pid) FROM graphrank.progress WHERE phase = '{phase}' AND done > 1"
    wait_until(lambda: db.run_sql(cancel) == "t")
    with pytest.raises(SqlError, match="57014"):
        other_db.receive_result()
    assert (db.run_sql(STATE_QUERY), db.run_sql("TABLE graphrank.refreshes"), fetch_phases(db)) == (
        f"{row_count}|1|1",
        before,
        "",
    )
    assert other_db.run_sql(build_refresh_call(2, row_count)) == f"{row_count}|1|{row_count - 1}|1"
    check_indexes(db)


@pytest.mark.parametrize("workers", [0, 1, 8])
def test_index_workers_add_every_entry(db, workers):
    row_count = 100_000
    db.run_sql("SET graphrank.threads = 8")
    db.run_sql(f"SET max_parallel_workers = {workers}")
    db.run_sql(build_refresh_call(1, row_count))
    db.run_sql("BEGIN")
    for generation_number in (2, 30_000, 3):
        db.run_sql(build_refresh_call(generation_number, row_count))
    db.run_sql("COMMIT")
    db.run_sql("SET enable_seqscan = off")
    assert (
        db.run_sql(f"{STATE_QUERY} WHERE cid >= 0")
        == db.run_sql(f"{STATE_QUERY} WHERE rank >= 0")
        == f"{row_count}|3|3"
    )
    check_indexes(db)


def test_an_index_workers_error_leaves_the_old_rows(db):
    call = "SELECT graphrank.materialize('ranks', $$SELECT n, {} AS note FROM generate_series(1, 90000) n$$)"
    oversized_value = (
        "CASE n WHEN 7 THEN (SELECT string_agg(md5(k::text), '') FROM generate_series(1, 200) k) ELSE 'b' END"
    )
    db.run_sql("SET graphrank.threads = 4")
    db.run_sql(call.format("'a'"))
    db.run_sql("CREATE INDEX ON ranks (note)")
    with pytest.raises(SqlError, match="(?s)index row size.*parallel worker"):
        db.run_sql(call.format(oversized_value))
    assert db.run_sql("SELECT count(*) FROM ranks WHERE note = 'a'") == "90000"


def test_pgbench_readers_see_whole_generations(db, tmp_path):
    """A reader divides by zero, and so fails, if it sees a mixed or short table through either index."""
    db.run_sql(build_refresh_call(0))
    script = tmp_path / "reader.sql"
    script.write_text(
        "SET lock_timeout = 1; SET enable_seqscan = off;\n"
        + "".join(
            "SELECT 1 / (count(*) = 1000 AND min(generation) = max(generation))::int "
            f"FROM scratch.ranks WHERE {column} >= 0;\n"
            for column in ("cid", "rank")
        )
    )
    with subprocess.Popen(
        ["pgbench", "-n", "-c2", "-T2", "-f", script], stdout=subprocess.DEVNULL
    ) as readers:
        generation_number = 0
        while readers.poll() is None:
            db.run_sql(build_refresh_call(generation_number := generation_number + 1))
    assert (readers.returncode, generation_number > 10) == (0, True)


def test_progress_is_visible_to_its_own_role_and_to_monitors(db, other_db):
    for role in ("regress_ranker", "regress_unrelated", "regress_monitor IN ROLE pg_read_all_stats"):
        db.run_sql(f"CREATE ROLE {role}")
    other_db.run_sql("SET ROLE regress_ranker")
    other_db.send_query(
        "SELECT graphrank.pagerank('VALUES (1, 2)', tolerance => 0, max_iterations => 1000000000000)"
    )
    try:
        progress_query = "SELECT pid, algorithm, phase, total FROM graphrank.progress WHERE done > 1"
        expected = f"{other_db.pid}|pagerank|compute|1000000000000"
        wait_until(lambda: db.run_sql(progress_query) == expected)
        for role, expected_row in (("ranker", expected), ("unrelated", ""), ("monitor", expected)):
            db.run_sql(f"SET ROLE regress_{role}")
            assert db.run_sql(progress_query) == expected_row
    finally:
        db.run_sql("RESET ROLE")
        db.run_sql(f"SELECT pg_terminate_backend({other_db.pid}, 10000)")
        db.run_sql("DROP ROLE regress_ranker, regress_unrelated, regress_monitor")
    assert fetch_phases(db) == ""

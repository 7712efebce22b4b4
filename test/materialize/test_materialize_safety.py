"""materialize on tables that were altered, forged or changed concurrently, and on unique values that move."""

import pytest

from database import Connection, SqlError, quote_literal
from support.monitoring import wait_until

ROWS_QUERY = "SELECT * FROM ranks ORDER BY cid"


@pytest.fixture
def owner(db):
    """The session db, as a role that is not a superuser."""
    db.run_sql("CREATE ROLE regress_owner")
    db.run_sql("GRANT ALL ON SCHEMA scratch TO regress_owner")
    db.run_sql("SET ROLE regress_owner")
    yield db
    db.run_sql("RESET ROLE")
    db.run_sql("DROP OWNED BY regress_owner")
    db.run_sql("DROP ROLE regress_owner")


def build_call(query, target="ranks"):
    return f"SELECT * FROM graphrank.materialize('{target}', {quote_literal(query)})"


def build_positions_call(*positions):
    """Row i, counted from 1, gets positions[i - 1]."""
    array = f"ARRAY[{', '.join(map(quote_literal, positions))}]::int[]"
    return build_call(f"SELECT cid::int, pos FROM unnest({array}) WITH ORDINALITY p(pos, cid)")


def wait_until_blocked(db, session):
    wait_until(lambda: db.run_sql(f"SELECT pg_blocking_pids({session.pid})") != "{}")


@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
@pytest.mark.parametrize("new_row_count", [1000, 1999, 2000])
def test_two_visible_rows_with_one_key_are_a_serialization_failure(db, other_db, level, new_row_count):
    db.run_sql(build_call("SELECT generate_series(1, 1000) cid"))
    db.run_sql(f"BEGIN ISOLATION LEVEL {level}")
    db.run_sql("SELECT 1")
    other_db.run_sql("DELETE FROM ranks")
    db.run_sql("INSERT INTO ranks SELECT generate_series(1, 1000)")
    with pytest.raises(SqlError, match="40001"):
        db.run_sql(build_call(f"SELECT generate_series(1, {new_row_count}) cid"))


@pytest.mark.parametrize(
    "change", ["INSERT INTO ranks VALUES (9, 9)", "ALTER TABLE ranks ALTER pos TYPE int USING pos + 0"]
)
def test_rows_invisible_to_the_snapshot_are_a_serialization_failure(db, other_db, change):
    db.run_sql(build_positions_call(1, 2))
    db.run_sql("BEGIN ISOLATION LEVEL REPEATABLE READ")
    db.run_sql("SELECT 1")
    other_db.run_sql(change)
    with pytest.raises(SqlError, match="40001"):
        db.run_sql(build_call("SELECT 3 AS cid, 3 AS pos"))


@pytest.mark.parametrize("positions", [(3, 4), (2, 1)])
@pytest.mark.parametrize("constraint", ["CHECK (pos > 0)", "UNIQUE (pos), ADD CHECK (pos > 0)"])
def test_a_concurrent_update_is_a_serialization_failure_with_sql_writes(db, other_db, constraint, positions):
    db.run_sql(build_positions_call(1, 2))
    db.run_sql(f"ALTER TABLE ranks ADD {constraint}")
    db.run_sql("BEGIN")
    db.run_sql("UPDATE ranks SET pos = pos WHERE cid = 2")
    other_db.send_query(build_positions_call(*positions))
    wait_until_blocked(db, other_db)
    db.run_sql("COMMIT")
    with pytest.raises(SqlError, match="40001"):
        other_db.receive_result()


def test_duplicates_under_a_deferred_primary_key_are_deleted(db):
    db.run_sql("CREATE TABLE ranks (cid int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, pos int)")
    db.run_sql("COMMENT ON CONSTRAINT ranks_pkey ON ranks IS 'graphrank.materialize v1:'")
    db.run_sql("BEGIN")
    db.run_sql("INSERT INTO ranks VALUES (1, 1), (1, 1), (1, 7)")
    assert db.run_sql(build_positions_call(1, 2)) == "2|1|0|2"
    db.run_sql("COMMIT")
    assert db.run_sql(ROWS_QUERY) == "1|1\n2|2"


@pytest.mark.parametrize("stored_id", ["'a'", "NULL"])
@pytest.mark.parametrize("key", ["pos", "pos, doubled", "doubled"])
def test_a_marker_on_another_primary_key_is_rejected(db, key, stored_id):
    db.run_sql(f"""CREATE TABLE ranks (cid text, pos int, doubled int GENERATED ALWAYS AS (2 * pos) STORED,
                                   PRIMARY KEY ({key}))""")
    db.run_sql("COMMENT ON CONSTRAINT ranks_pkey ON ranks IS 'graphrank.materialize v1:'")
    db.run_sql(f"INSERT INTO ranks VALUES ({stored_id}, 1), ('b', 2)")
    expected = db.run_sql(ROWS_QUERY)
    with pytest.raises(SqlError, match="42P16.*primary key"):
        db.run_sql(build_call("SELECT * FROM (VALUES ('a', 2), ('b', 2)) v(cid, pos)"))
    assert db.run_sql(ROWS_QUERY) == expected


@pytest.fixture
def create_table_hook(db):
    """Returns a function that makes the next CREATE TABLE run a statement after it."""

    def install_hook(statement):
        db.run_sql(f"""CREATE FUNCTION scratch.run_hook() RETURNS event_trigger LANGUAGE plpgsql AS $$
                       BEGIN {statement}; END $$""")
        db.run_sql("""CREATE EVENT TRIGGER hook ON ddl_command_end WHEN TAG IN ('CREATE TABLE')
                      EXECUTE FUNCTION scratch.run_hook()""")

    return install_hook


@pytest.mark.parametrize(
    "columns", ["1 AS cid, 12345678 AS note", "1 AS cid", "1 AS cid, 'a' AS note, 2, 3 x"]
)
def test_a_query_that_is_analysed_again_to_other_columns_fails(db, create_table_hook, columns):
    db.run_sql("CREATE SCHEMA live CREATE VIEW source AS SELECT 1 AS cid, 'a' AS note")
    db.run_sql(f"CREATE SCHEMA staged CREATE VIEW source AS SELECT {columns}")
    create_table_hook("ALTER SCHEMA live RENAME TO former; ALTER SCHEMA staged RENAME TO live")
    db.run_sql("SET search_path = live")
    try:
        with pytest.raises(SqlError, match="40001.*columns changed"):
            db.run_sql(build_call("TABLE source", "scratch.ranks"))
    finally:
        db.run_sql("DROP SCHEMA live, staged CASCADE")


def test_an_existing_table_renamed_to_the_new_name_is_not_written(db, create_table_hook):
    db.run_sql("CREATE TABLE existing AS SELECT 7 AS cid, 7 AS pos")
    create_table_hook("ALTER TABLE ranks RENAME TO created; ALTER TABLE existing RENAME TO ranks")
    with pytest.raises(SqlError, match="40001"):
        db.run_sql(build_positions_call(1, 2))
    assert db.run_sql("TABLE existing") == "7|7"


def test_rows_that_an_event_trigger_inserted_are_replaced(db, create_table_hook):
    create_table_hook("INSERT INTO ranks VALUES (1, 7), (1, 8), (9, 9)")
    assert db.run_sql(build_positions_call(1, 2)) == "2|1|1|2"
    assert db.run_sql(ROWS_QUERY) == "1|1\n2|2"


def test_rolling_back_to_a_savepoint_undoes_a_refresh(db):
    db.run_sql("BEGIN")
    for positions in [(7, 8, 9), (5,)]:
        db.run_sql("SAVEPOINT before_refresh")
        db.run_sql(build_positions_call(*positions))
        db.run_sql("ROLLBACK TO before_refresh")
        db.run_sql(build_positions_call(1, 2))
    db.run_sql("COMMIT")
    assert (db.run_sql(ROWS_QUERY), db.run_sql("SELECT total FROM graphrank.refreshes")) == ("1|1\n2|2", "2")


@pytest.mark.parametrize(
    ("privilege", "positions"),
    [("SELECT", (1, 2)), ("INSERT", (1, 2, 3)), ("UPDATE", (1, 3)), ("UPDATE", (2, 1)), ("DELETE", (1,))],
)
def test_a_privilege_revoked_from_the_owner_is_enforced(owner, privilege, positions):
    owner.run_sql(build_positions_call(1, 2))
    owner.run_sql("CREATE UNIQUE INDEX ON ranks (pos)")
    owner.run_sql(f"REVOKE {privilege} ON ranks FROM regress_owner")
    with pytest.raises(SqlError, match="42501"):
        owner.run_sql(build_positions_call(*positions))


def test_a_column_privilege_suffices_for_updates(owner):
    owner.run_sql(build_positions_call(1, 2))
    owner.run_sql("REVOKE UPDATE ON ranks FROM regress_owner")
    owner.run_sql("GRANT UPDATE (pos) ON ranks TO regress_owner")
    assert owner.run_sql(build_positions_call(1, 3)) == "2|0|1|0"


@pytest.mark.parametrize("positions", [(1, 3), (1,)])
@pytest.mark.parametrize(
    ("definition", "state"),
    [
        ("CREATE PUBLICATION p FOR TABLE ranks WHERE (pos > 0)", "42P10"),
        ("CREATE PUBLICATION p FOR TABLE ranks (pos)", "42P10"),
        ("CREATE PUBLICATION p FOR TABLE ranks; ALTER TABLE ranks REPLICA IDENTITY NOTHING", "55000"),
    ],
)
def test_a_publication_needs_a_replica_identity(db, definition, state, positions):
    db.run_sql(build_positions_call(1, 2))
    db.run_sql(f"BEGIN; {definition}")
    with pytest.raises(SqlError, match=state):
        db.run_sql(build_positions_call(*positions))


def test_rows_that_the_query_wrote_to_a_temporary_target_are_replaced(db):
    db.run_sql(build_call("SELECT 1 AS cid", "pg_temp.keys"))
    db.run_sql(
        "CREATE FUNCTION add_key() RETURNS int LANGUAGE sql AS 'INSERT INTO keys VALUES (2), (3); SELECT 2'"
    )
    assert db.run_sql(build_call("SELECT add_key() AS cid", "pg_temp.keys")) == "1|0|0|2"
    assert db.run_sql("TABLE keys; DROP TABLE keys") == "2"


def test_the_snapshot_follows_the_locks_that_the_planner_takes(db, other_db):
    db.run_sql("CREATE TABLE source (cid int) PARTITION BY LIST (cid)")
    db.run_sql("CREATE TABLE source_default PARTITION OF source DEFAULT")
    db.run_sql("BEGIN; TRUNCATE source_default; INSERT INTO source_default VALUES (1), (2)")
    other_db.send_query(build_call("TABLE source"))
    wait_until_blocked(db, other_db)
    db.run_sql("COMMIT")
    assert other_db.receive_result() == "2|2|0|0"


def test_an_identity_column_that_is_generated_always_is_not_updated(db):
    db.run_sql(build_positions_call(1, 2))
    db.run_sql("ALTER TABLE ranks ALTER pos SET NOT NULL, ALTER pos ADD GENERATED ALWAYS AS IDENTITY")
    with pytest.raises(SqlError, match="428C9"):
        db.run_sql(build_positions_call(1, 3))


@pytest.mark.parametrize(
    "definition",
    [
        "CREATE UNIQUE INDEX ON ranks (pos) NULLS NOT DISTINCT",
        "CREATE UNIQUE INDEX ON ranks (abs(pos)) WHERE pos > 0",
        "ALTER TABLE ranks ADD EXCLUDE (pos WITH =)",
        "ALTER TABLE ranks ADD doubled int GENERATED ALWAYS AS (2 * pos) STORED UNIQUE",
        "ALTER TABLE ranks ADD UNIQUE (pos), ADD FOREIGN KEY (pos) REFERENCES positions",
    ],
)
def test_unique_values_may_move_between_rows(db, definition):
    db.run_sql("CREATE TABLE positions (pos int PRIMARY KEY); INSERT INTO positions VALUES (1), (2), (3)")
    db.run_sql(build_positions_call(1, 2, 3, None))
    db.run_sql(definition)
    assert db.run_sql(build_positions_call(2, 1, None, 3)) == "4|0|4|0"
    assert db.run_sql("SELECT array_agg(pos ORDER BY cid) FROM ranks") == "{2,1,NULL,3}"
    with pytest.raises(SqlError, match="23505|23P01"):
        db.run_sql(build_positions_call(1, 1, 2, 3))


@pytest.mark.parametrize(
    ("definition", "reason"),
    [
        ("CREATE TABLE children (cid int REFERENCES ranks ON DELETE CASCADE)", "a foreign key references"),
        (
            "CREATE TRIGGER t BEFORE UPDATE ON ranks FOR EACH ROW "
            "EXECUTE FUNCTION suppress_redundant_updates_trigger()",
            "has a trigger",
        ),
        ("CREATE RULE r AS ON DELETE TO ranks DO ALSO NOTIFY deleted", "has a rule"),
        (
            "CREATE PUBLICATION p FOR TABLES IN SCHEMA scratch WITH (publish = 'insert, update')",
            "publication",
        ),
    ],
)
def test_a_swap_that_needs_updates_fails_before_any_write(db, definition, reason):
    db.run_sql(build_positions_call(1, 2, 3))
    db.run_sql("CREATE UNIQUE INDEX ON ranks (pos)")
    db.run_sql("BEGIN")
    db.run_sql(definition)
    assert db.run_sql(build_positions_call(4, 1, 2)) == "3|0|3|0"  # each value is free when it is assigned
    write_count_query = (
        "SELECT n_tup_ins, n_tup_upd, n_tup_del FROM pg_stat_xact_user_tables WHERE relname = 'ranks'"
    )
    expected = db.run_sql(write_count_query)
    db.run_sql("SAVEPOINT before_refresh")
    with pytest.raises(SqlError, match=f"(?s)23505.*{reason}"):
        db.run_sql(build_positions_call(1, 4))
    db.run_sql("ROLLBACK TO before_refresh")
    assert db.run_sql(write_count_query) == expected


def test_a_brin_index_may_be_built_during_heap_only_updates(db, other_db):
    """Storing the second row's note locks the TOAST table, which makes the writer load the new index."""
    query = """SELECT n AS cid, {} AS pos,
                      (SELECT string_agg(md5(k::text), '') FROM generate_series(1, 400) k WHERE n = 2) AS note
               FROM generate_series(1, 1000) n"""
    db.run_sql(build_call(query.format(1)))
    db.run_sql("CREATE EXTENSION IF NOT EXISTS amcheck")
    db.run_sql("BEGIN")
    db.run_sql("SELECT FROM ranks WHERE cid = 1 FOR SHARE")
    with Connection() as builder:
        other_db.send_query(build_call(query.format(2)))
        wait_until_blocked(db, other_db)
        builder.send_query("CREATE INDEX CONCURRENTLY ON scratch.ranks USING brin (pos)")
        wait_until_blocked(db, builder)
        db.run_sql("COMMIT")
        assert other_db.receive_result() == "1000|0|1000|0"
        builder.receive_result()
    db.run_sql("SELECT bt_index_parent_check('ranks_pkey', heapallindexed => true)")
    db.run_sql("SET enable_seqscan = off; SET enable_bitmapscan = off")
    db.run_sql("VACUUM ranks")  # an index-only scan then returns a row for each index entry
    assert db.run_sql("SELECT count(*) FROM ranks WHERE cid > 0") == "1000"

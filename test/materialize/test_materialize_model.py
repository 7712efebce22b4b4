"""materialize on random tables, compared with plain DELETE, UPDATE and INSERT on a copy of each table.

The server publishes each table to a logical subscriber that has the same unique index. GRAPHRANK_MODEL_SEEDS
sets the number of tables.
"""

import os
import random
import re
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from database import SqlError, quote_literal
from support.clusters import Cluster
from support.monitoring import wait_until

SEED_COUNT = int(os.environ.get("GRAPHRANK_MODEL_SEEDS", "40"))
ROUND_COUNT = 10
KEY_RANGE = 30

KEY_EXPRESSIONS = [
    "n - 9",
    "hashint8extended(n, 0)",
    "n / 8.0",
    "md5(n::text)::uuid",
    "repeat('é', n % 3) || n",
    "repeat('x', 9000) || n",
    "ARRAY[n % 7, n]",
]
# The table's definition, and an equivalent for the model that is checked at the end of each statement.
UNIQUE_DEFINITIONS = [
    ("CREATE UNIQUE INDEX ON ranks (pos)", "UNIQUE (pos)"),
    ("CREATE UNIQUE INDEX ON ranks (pos) NULLS NOT DISTINCT", "UNIQUE NULLS NOT DISTINCT (pos)"),
    ("CREATE UNIQUE INDEX ON ranks ((-pos)) WHERE pos > 3", "EXCLUDE (pos WITH =) WHERE (pos > 3)"),
    ("ALTER TABLE ranks ADD UNIQUE (pos) DEFERRABLE", "UNIQUE (pos)"),
]
FEATURES = {
    "index": "CREATE INDEX ON ranks (rank, pos DESC) INCLUDE (category)",
    "brin": "CREATE INDEX ON ranks USING brin (category)",
    "not_null": "ALTER TABLE ranks ALTER category SET NOT NULL",
    "check": "ALTER TABLE ranks ADD CHECK (rank >= 0)",
    "generated": "ALTER TABLE ranks ADD doubled int GENERATED ALWAYS AS (2 * pos) STORED",
    "replica_identity": "ALTER TABLE ranks REPLICA IDENTITY FULL",
    "referencing": "ALTER TABLE ranks ADD FOREIGN KEY (category) REFERENCES categories",
    "referenced": "ALTER TABLE children ADD FOREIGN KEY (cid) REFERENCES ranks ON DELETE CASCADE",
    "trigger": "CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON ranks "
    "FOR EACH ROW EXECUTE FUNCTION public.log_change()",
    "policy": "ALTER TABLE ranks ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; "
    "CREATE POLICY valid_rank ON ranks USING (true) WITH CHECK (rank >= 0)",
}
# The statements of each change that another session makes.
CONCURRENT_CHANGES = [
    ["DELETE FROM ranks WHERE cid = {stored_key}"],
    ["UPDATE ranks SET rank = rank + 100 WHERE cid = {stored_key}"],
    ["INSERT INTO ranks (cid, rank, pos, category) VALUES ({new_key}, 1, {new_number}, 1)"],
    ["DELETE FROM ranks"],
    ["TRUNCATE ranks, children"],
    ["CREATE INDEX ON ranks (category)"],
    ["ALTER TABLE ranks ADD unused int", "ALTER TABLE ranks DROP unused"],
    ["ALTER TABLE ranks ADD unused float8 DEFAULT random()", "ALTER TABLE ranks DROP unused"],
    ["CLUSTER ranks USING ranks_pkey"],
]
# A result may have several faults, and the order in which they are found is unspecified.
REJECTION_STATES = {"23502", "23503", "23505", "23514", "23P01", "42501"}
SETUP = """
CREATE EXTENSION graphrank;
CREATE EXTENSION amcheck;
CREATE ROLE ranker;
CREATE PUBLICATION publication;
CREATE FUNCTION log_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO audit_log VALUES (concat_ws(' ', TG_OP, md5(OLD::text), md5(NEW::text)));
    RETURN NULL;
END $$"""


@pytest.fixture(scope="module")
def servers():
    with ExitStack() as stack:
        stack.callback((publisher := Cluster(["wal_level = logical", "wal_writer_delay = 1ms"])).stop_server)
        stack.callback((subscriber := Cluster(["wal_retrieve_retry_interval = 50ms"])).stop_server)
        names = ("actual", "model", "concurrent", "admin")
        sessions = SimpleNamespace(**{name: stack.enter_context(publisher.connect()) for name in names})
        sessions.subscriber = stack.enter_context(subscriber.connect())
        sessions.admin.run_sql(SETUP)
        sessions.subscriber.run_sql(
            f"CREATE SUBSCRIPTION subscription CONNECTION {quote_literal(publisher.conninfo)} "
            "PUBLICATION publication"
        )
        yield sessions
        assert not re.search(
            "Sanitizer|runtime error|leak:|not closed|by signal", (publisher.directory / "log").read_text()
        )


def capture_outcome(action):
    """Returns (None, the result of action), or (SQLSTATE, None) if it fails."""
    try:
        return None, action()
    except SqlError as error:
        return re.search(r"ERROR:  (\w{5})", str(error))[1], None


class Scenario:
    """A random table in the schemas actual_SEED and model_SEED, and on the subscriber."""

    def __init__(self, servers, seed):
        self.servers, self.rng = servers, random.Random(seed)
        self.schema = f"actual_{seed}"
        self.key = self.rng.choice(KEY_EXPRESSIONS)
        self.columns = ["cid", "rank", "pos", "category", "note"]
        self.features = self.rng.sample(list(FEATURES), self.rng.choice([0, 0, 1, 2, 4]))
        if {"generated", "replica_identity"} <= set(self.features):
            self.features.remove("generated")  # PostgreSQL 18 cannot publish such a table's updates
        self.unique = self.rng.choice(UNIQUE_DEFINITIONS) if self.rng.random() < 0.6 else None
        self.revoked_privilege = None

        for schema in (self.schema, f"model_{seed}"):
            servers.admin.run_sql(f"CREATE SCHEMA {schema} AUTHORIZATION ranker")
        servers.subscriber.run_sql(f"CREATE SCHEMA {self.schema}")
        for db in (servers.actual, servers.concurrent, servers.admin, servers.subscriber):
            db.run_statements("ROLLBACK", f"SET search_path = {self.schema}")
        servers.model.run_statements("ROLLBACK", f"SET search_path = model_{seed}")
        for db in (servers.actual, servers.model, servers.concurrent):
            db.run_sql("SET ROLE ranker")
        self.create_tables()

    def create_tables(self):
        servers = self.servers
        empty_query = self.build_query([(0, 0, 0, 0, "", 0)]) + " LIMIT 0"
        servers.actual.run_sql(f"SELECT graphrank.materialize('ranks', {quote_literal(empty_query)})")
        for db in (servers.model, servers.subscriber):
            db.run_statements(
                f"CREATE TABLE ranks AS {empty_query}", "ALTER TABLE ranks ADD PRIMARY KEY (cid)"
            )
        self.run_on_both(
            "CREATE TABLE categories (id int PRIMARY KEY); INSERT INTO categories VALUES (0), (1), (2); "
            "CREATE TABLE children AS SELECT cid FROM ranks; CREATE TABLE audit_log (entry text)"
        )
        for feature in self.features:
            self.run_on_both(FEATURES[feature])
        if self.unique:
            servers.actual.run_sql(self.unique[0])
            servers.subscriber.run_sql(self.unique[0])
            servers.model.run_sql(f"ALTER TABLE ranks ADD {self.unique[1]} DEFERRABLE")
        servers.admin.run_sql("ALTER PUBLICATION publication SET TABLE ranks")
        servers.subscriber.run_sql(
            "ALTER SUBSCRIPTION subscription REFRESH PUBLICATION WITH (copy_data = false)"
        )

    def run_on_both(self, sql):
        for db in (self.servers.actual, self.servers.model):
            db.run_sql(sql)

    def build_query(self, rows):
        values = ", ".join(f"({', '.join(map(quote_literal, row))})" for row in rows)
        return f"""SELECT {", ".join(self.columns)} FROM (
                       SELECT {self.key} AS cid, rank::float8, pos::int, category::int, note, extra
                       FROM (VALUES {values}) v(n, rank, pos, category, note, extra)) typed"""

    def generate_query(self, allow_faults):
        """Returns a query in which about half of the stored rows keep their values."""
        rng = self.rng
        rows = [
            [n, n + (rng.random() < 0.3), n, n % 3, None if n % 4 else "note", 5 + (rng.random() < 0.1)]
            for n in rng.sample(range(KEY_RANGE), rng.choice([3, 20, 28, KEY_RANGE]))
        ]
        if rng.random() < 0.5:
            moved = rows[: rng.choice([2, 3, len(rows)])]
            for row, position in zip(moved, [row[2] for row in moved[1:] + moved[:1]], strict=True):
                row[2] = position
        if rng.random() < 0.3:
            rows[0][2] = None
        if allow_faults and rng.random() < 0.4:
            column, value = rng.choice([(1, -1), (2, None), (2, rows[2][2]), (3, None), (3, 9)])
            rows[1][column] = value
        return self.build_query(rows)

    def alter_tables(self):
        """Randomly changes the columns and the owner's privileges, and adds referencing rows."""
        servers, rng = self.servers, self.rng
        self.run_on_both("GRANT ALL ON ranks TO ranker")
        self.run_on_both("INSERT INTO children SELECT cid FROM ranks ORDER BY cid LIMIT 2")
        statement = None
        if rng.random() < 0.1 and "note" in self.columns:
            statement = "ALTER TABLE ranks DROP note"
            self.columns.remove("note")
        elif rng.random() < 0.1 and "extra" not in self.columns:
            statement = "ALTER TABLE ranks ADD extra int DEFAULT 5"
            self.columns.append("extra")
        if statement:
            self.run_on_both(statement)
            servers.subscriber.run_sql(statement)

    def build_row_comparison(self):
        stored, new = (", ".join(f"{alias}.{name}" for name in self.columns) for alias in ("ranks", "new"))
        return f"ranks.cid = new.cid AND ({stored}) IS DISTINCT FROM ({new})"

    def refresh_model(self, query):
        """Runs those of the three statements that have rows to change. Returns materialize's counts."""
        db, is_changed = self.servers.model, self.build_row_comparison()
        is_removed = f"cid NOT IN (SELECT cid FROM ({query}) new)"
        added_rows = f"({query}) new WHERE cid NOT IN (SELECT cid FROM ranks)"
        counts = db.run_sql(f"""SELECT (SELECT count(*) FROM ({query}) new),
                                       (SELECT count(*) FROM {added_rows}),
                                       (SELECT count(*) FROM ranks JOIN ({query}) new ON {is_changed}),
                                       (SELECT count(*) FROM ranks WHERE {is_removed})""")
        _, inserted, updated, deleted = map(int, counts.split("|"))
        assignments = ", ".join(f"{name} = new.{name}" for name in self.columns[1:])
        if deleted:
            db.run_sql(f"DELETE FROM ranks WHERE {is_removed}")
        if updated:
            db.run_sql(f"UPDATE ranks SET {assignments} FROM ({query}) new WHERE {is_changed}")
        if inserted:
            db.run_sql(f"INSERT INTO ranks ({', '.join(self.columns)}) SELECT * FROM {added_rows}")
        return counts

    def may_reject_moved_value(self, query):
        """Returns true if a unique value moves between rows that cannot be deleted and inserted again."""
        is_restricted = self.revoked_privilege or {"trigger", "referenced"} & set(self.features)
        if not self.unique or "DEFERRABLE" in self.unique[0] or not is_restricted:
            return False
        moved_count = self.servers.model.run_sql(f"""
            SELECT count(*) FROM ranks JOIN ({query}) new ON ranks.pos IS NOT DISTINCT FROM new.pos
            WHERE ranks.cid <> new.cid AND new.cid IN (SELECT cid FROM ranks)""")
        return moved_count != "0"

    def generate_concurrent_change(self, round_number):
        new_number = KEY_RANGE + round_number
        new_key = f"(SELECT {self.key} FROM (VALUES ({new_number})) v(n))"
        stored_key = self.servers.model.run_sql(
            f"SELECT quote_literal(cid) FROM ranks ORDER BY md5(cid::text || {round_number}) LIMIT 1"
        )
        values = {"stored_key": stored_key or "NULL", "new_key": new_key, "new_number": new_number}
        return [template.format(**values) for template in self.rng.choice(CONCURRENT_CHANGES)]

    def refresh_actual(self, query, isolation_level, timing, change):
        """Runs materialize, and the statements of `change`, if any, in another session.

        Returns the outcome, and whether the other session committed before the call returned.
        """
        actual, concurrent, admin = self.servers.actual, self.servers.concurrent, self.servers.admin
        actual.run_statements(f"BEGIN ISOLATION LEVEL {isolation_level}", "SELECT 1")
        if timing == "committed":
            concurrent.run_statements(*change)
        elif timing == "in progress":
            concurrent.run_statements("BEGIN", *change)
        actual.send_query(f"SELECT * FROM graphrank.materialize('ranks', {quote_literal(query)})")
        is_first = timing == "committed"
        if timing == "in progress":
            state_query = f"""SELECT CASE WHEN pg_blocking_pids(pid) <> '{{}}' THEN 'blocked' ELSE state END
                              FROM pg_stat_activity WHERE pid = {actual.pid} AND query LIKE '%materialize%'"""
            wait_until(lambda: admin.run_sql(state_query).startswith(("blocked", "idle")))
            is_first = admin.run_sql(state_query) == "blocked"
            concurrent.run_sql("COMMIT")
        outcome = capture_outcome(actual.receive_result)
        actual.run_sql("COMMIT")
        return outcome, is_first

    def run_round(self, round_number):
        rng, model = self.rng, self.servers.model
        self.alter_tables()
        isolation_level = rng.choice(["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
        timing = rng.choice([None, None, None, "committed", "in progress"])
        change = timing and self.generate_concurrent_change(round_number)
        query = self.generate_query(allow_faults=timing != "in progress")
        if change == ["DELETE FROM ranks"] and timing == "in progress":
            timing = "committed"  # an overlapping DELETE would miss the new rows, which has no serial order
        self.revoked_privilege = None
        if not timing and rng.random() < 0.3:
            self.revoked_privilege = rng.choice(["INSERT", "UPDATE", "DELETE"])
            self.run_on_both(f"REVOKE {self.revoked_privilege} ON ranks FROM ranker")

        (state, counts), is_change_first = self.refresh_actual(query, isolation_level, timing, change)

        if is_change_first:
            model.run_statements(*change)
        allowed_states = {"23505"} if self.may_reject_moved_value(query) else set()
        is_conflict_possible = isolation_level != "READ COMMITTED" or timing == "in progress"
        if is_change_first and is_conflict_possible and "INDEX" not in change[0]:
            allowed_states.add("40001")
        if state not in allowed_states:
            model.run_sql("BEGIN")
            expected_state, expected_counts = capture_outcome(lambda: self.refresh_model(query))
            model.run_sql("COMMIT")
            context = (round_number, isolation_level, timing, change, self.features, self.unique)
            assert state == expected_state or {state, expected_state} <= REJECTION_STATES, context
            assert counts == expected_counts, context
        if change and not is_change_first:
            model.run_statements(*change)

    def assert_tables_equal(self):
        servers = self.servers
        for table in ("ranks", "children", "audit_log"):
            query = f"SELECT replace(t::text, repeat('x', 9000), '') FROM {table} t ORDER BY 1"
            assert servers.actual.run_sql(query) == servers.model.run_sql(query), table
        servers.admin.run_sql("""SELECT public.bt_index_parent_check(indexrelid, heapallindexed => true)
                             FROM pg_index JOIN pg_class ON oid = indexrelid JOIN pg_am ON pg_am.oid = relam
                             WHERE indrelid = 'ranks'::regclass AND amname = 'btree'""")
        digest_query = f"SELECT md5(({', '.join(self.columns)})::text) FROM ranks ORDER BY 1"
        expected_digests = servers.model.run_sql(digest_query)
        wait_until(lambda: servers.subscriber.run_sql(digest_query) == expected_digests)


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_materialize_equals_plain_statements(servers, seed):
    scenario = Scenario(servers, seed)
    for round_number in range(ROUND_COUNT):
        scenario.run_round(round_number)
        scenario.assert_tables_equal()

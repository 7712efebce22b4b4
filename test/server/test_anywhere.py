"""Every function returns the same result in any transaction mode, query context and server role."""

from contextlib import ExitStack

import pytest

from support.calls import TEST_CALLS, build_digest_query, build_random_edges_query
from support.documentation import read_sql_blocks
from support.graphs import copy_rows

SETTINGS = {
    "read-only": "SET TRANSACTION READ ONLY",
    "serializable": "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE",
    "no free worker": "SET LOCAL max_parallel_workers = 0",
    "one thread": "SET LOCAL graphrank.threads = 1",
}


@pytest.fixture(autouse=True)
def links(db):
    db.run_sql(f"CREATE TABLE links AS {build_random_edges_query(5000, 500)}")
    db.run_sql("SET graphrank.threads = 3; SET min_parallel_table_scan_size = 0; SET parallel_setup_cost = 0")


def compute_digests(db, links="links"):
    return [db.run_sql(build_digest_query(name, links)) for name in TEST_CALLS]


@pytest.mark.parametrize("setting", SETTINGS)
def test_in_a_transaction(db, device, setting):
    expected = compute_digests(db)
    db.run_sql(f"BEGIN; {SETTINGS[setting]}; SET LOCAL graphrank.device = {device}")
    assert compute_digests(db) == expected


@pytest.mark.parametrize("name", TEST_CALLS)
def test_twice_in_one_query_and_inside_its_own_input(db, device, name):
    query = build_digest_query(name)
    expected = db.run_sql(query)
    db.run_sql(f"SET graphrank.device = {device}")
    assert db.run_sql(f"SELECT * FROM ({query}) a(digest), ({query}) b(digest)") == f"{expected}|{expected}"
    db.run_sql(f"CREATE VIEW nested AS SELECT * FROM links WHERE ({query}) = '{expected}'")
    assert db.run_sql(build_digest_query(name, "nested")) == expected


def test_on_a_hot_standby(db, device, start_cluster):
    primary = start_cluster()
    with primary.connect() as writer:
        writer.run_sql("CREATE EXTENSION graphrank")
        writer.run_sql(f"CREATE TABLE links AS {build_random_edges_query(5000, 500)}")
    settings = ["min_parallel_table_scan_size = 0", "parallel_setup_cost = 0", f"graphrank.device = {device}"]
    with start_cluster(settings, standby_of=primary).connect() as reader:
        assert reader.run_sql("SELECT pg_is_in_recovery()") == "t"
        assert compute_digests(reader) == compute_digests(db)
        assert reader.fetch_last_run()["device"] == device


def test_links_sharded_over_three_servers(db, devices, start_cluster):
    """The recipe in docs/operating.md, with each shard's address filled in."""
    expected, rows = compute_digests(db), [tuple(row.values()) for row in db.fetch_rows("TABLE links")]
    db.run_sql("DROP TABLE links; CREATE EXTENSION postgres_fdw")
    parent_block, shard_block = (
        block for block in read_sql_blocks("docs/operating.md") if "PARTITION" in block
    )
    db.run_sql(parent_block.replace("neuron bigint", "n bigint"))
    with ExitStack() as stack:
        for shard_index in range(3):
            cluster = start_cluster()
            stack.enter_context(cluster.connect()).run_sql(
                "CREATE TABLE links (src bigint, dst bigint, n bigint)"
            )
            statements = shard_block.replace("shard0.internal", str(cluster.directory)).replace(
                "'app'", "'postgres'"
            )
            db.run_sql(
                statements.replace("shard0", f"shard{shard_index}").replace(
                    "REMAINDER 0", f"REMAINDER {shard_index}"
                )
            )
        copy_rows(db, "links", rows)
        assert db.run_sql("SELECT count(DISTINCT tableoid) FROM links") == "3"
        for device in devices:
            db.run_sql(f"SET graphrank.device = {device}")
            assert compute_digests(db) == expected

"""pagerank of links in three postgres_fdw partitions. Each shard is a backend of this same server."""

import os

from database import Connection, quote_literal
from lib import graphs, measure

EDGE_COUNT, SHARD_COUNT = 3_000_000, 3
QUERY = "SELECT * FROM graphrank.pagerank('{}', top => 10)"
# fetch_size and async_capable. The first are postgres_fdw's defaults.
SETTINGS = ((100, False), (10_000, False), (10_000, True))


def run_benchmark(db: Connection) -> None:
    graphs.load_links(db, "unsharded", graphs.make_rmat_generator(18), EDGE_COUNT)
    db.run_sql("CREATE EXTENSION postgres_fdw; CREATE TABLE sharded (LIKE unsharded) PARTITION BY HASH (src)")
    for shard in range(SHARD_COUNT):
        db.run_sql(f"""
            CREATE UNLOGGED TABLE shard{shard} AS SELECT * FROM unsharded
                WHERE satisfies_hash_partition('sharded'::regclass, {SHARD_COUNT}, {shard}, src);
            CREATE SERVER server{shard} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
                host {quote_literal(os.environ["PGHOST"])}, fetch_size '100', async_capable 'false');
            CREATE USER MAPPING FOR CURRENT_USER SERVER server{shard};
            CREATE FOREIGN TABLE foreign_shard{shard} PARTITION OF sharded
                FOR VALUES WITH (MODULUS {SHARD_COUNT}, REMAINDER {shard})
                SERVER server{shard} OPTIONS (table_name 'shard{shard}')""")
    assert db.run_sql(QUERY.format("sharded")) == db.run_sql(QUERY.format("unsharded"))

    measure.print_heading(f"pagerank of {EDGE_COUNT:,} links in {SHARD_COUNT} shards, whole statement ms")
    measure.print_comparison("one local table", measure.time_statement(QUERY.format("unsharded"))["total_ms"])
    for fetch_size, is_async in SETTINGS:
        for shard in range(SHARD_COUNT):
            options = f"SET fetch_size '{fetch_size}', SET async_capable '{is_async}'"
            db.run_sql(f"ALTER SERVER server{shard} OPTIONS ({options})")
        metrics = measure.time_statement(QUERY.format("sharded"), run_count=3)
        measure.print_comparison(f"fetch_size {fetch_size}{', async' * is_async}", metrics["total_ms"])
    db.run_sql("DROP EXTENSION postgres_fdw CASCADE")
    db.run_sql(f"DROP TABLE unsharded, sharded, {', '.join(f'shard{shard}' for shard in range(SHARD_COUNT))}")

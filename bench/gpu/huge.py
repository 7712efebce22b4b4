"""A search of more than 2^32 links, checked against its closed form. Requires 100 GB of host memory."""

from database import Connection
from lib import measure

NODE_COUNT, OUT_DEGREE = 2_200_000, 1000

# Each node of a ring links to its OUT_DEGREE successors. The query counts all rows and the incorrect ones.
# In the half that is reached backwards, the smallest parent is the smallest id of the previous level.
MISMATCH_QUERY = f"""
    SELECT count(*), count(*) FILTER (WHERE (depth, parent) IS DISTINCT FROM (steps, CASE
        WHEN steps = 0 THEN NULL WHEN steps = 1 THEN 0 WHEN cid <= {NODE_COUNT // 2} THEN cid - {OUT_DEGREE}
        ELSE {NODE_COUNT} - (steps - 1) * {OUT_DEGREE} END))
    FROM graphrank.bfs('ring_links', 0, NULL::int, directed => false),
    LATERAL (SELECT (least(cid, {NODE_COUNT} - cid) + {OUT_DEGREE - 1}) / {OUT_DEGREE}) expected(steps)"""


def run_benchmark(db: Connection) -> None:
    measure.print_heading(
        f"bfs of {NODE_COUNT * OUT_DEGREE:,} rows from a view, undirected, whole statement ms"
    )
    if int(db.run_sql("SELECT memory_bytes FROM graphrank.devices() WHERE device = 'cpu'")) < 120e9:
        print("  skipped: insufficient host memory")
        return
    db.run_sql(f"CREATE TABLE ring AS SELECT generate_series(0, {NODE_COUNT - 1}) AS node")
    db.run_sql("ALTER TABLE ring SET (parallel_workers = 15)")
    db.run_sql("ANALYZE ring")
    db.run_sql(f"""CREATE VIEW ring_links AS SELECT node AS src, (node + step) % {NODE_COUNT} AS dst
               FROM ring, generate_series(1, {OUT_DEGREE}) step""")
    db.run_sql("SET graphrank.memory_limit = '100GB'")
    db.run_sql("SET graphrank.device = gpu")

    def check_result() -> None:
        assert db.run_sql(MISMATCH_QUERY) == f"{NODE_COUNT}|0"

    for limit in ("-1", "8GB"):
        db.run_sql(f"SET graphrank.gpu_memory_limit = '{limit}'")
        total_ms, last_run = measure.time_call(check_result), db.fetch_last_run()
        assert last_run["links"] == NODE_COUNT * OUT_DEGREE
        note = ", ".join(f"{phase} {last_run[f'{phase}_ms']:.0f}" for phase in measure.PHASES)
        note += f"; {last_run['host_bytes'] / 1e9:.0f} GB on the host, "
        note += f"{last_run['device_bytes'] / 1e9:.0f} GB on the GPU"
        measure.print_comparison(
            "streamed" if last_run["streamed"] else "resident", total_ms, note=note + "; every row is correct"
        )
    db.run_sql("RESET ALL")
    db.run_sql("DROP TABLE ring CASCADE")

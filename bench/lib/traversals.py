"""The statements that the CPU and GPU benchmarks of bfs, sssp and components share."""

from database import Connection
from lib import measure

# links-100M has no costs, so they are computed from its other columns.
COSTS_QUERY = "SELECT src, dst, 1 + (src # dst # neuron) % 255 AS cost FROM {}"


def find_corner_vertex(db: Connection, table: str) -> int:
    """Returns the smallest id in the largest component of the grid in `table`."""
    return int(
        db.run_sql(f"""SELECT component FROM graphrank.components('{table}', NULL::bigint)
                          GROUP BY component ORDER BY count(*) DESC LIMIT 1""")
    )


def build_statements(links: str, links_with_costs: str, source: int) -> dict[str, str]:
    """Returns, by function name, an undirected traversal from `source` that counts its result rows."""
    calls = {
        "bfs": f"bfs('{links}', {source}, NULL::bigint, directed => false)",
        "sssp": f"sssp('{links_with_costs}', {source}, NULL::bigint, directed => false)",
        "components": f"components('{links}', NULL::bigint)",
    }
    return {name: f"SELECT count(*) FROM graphrank.{call}" for name, call in calls.items()}


def build_rmat_statements(db: Connection, table: str) -> dict[str, str]:
    """Starts at the first row's src. The smallest id is R-MAT's largest hub, so its search is shorter."""
    return build_statements(
        table, COSTS_QUERY.format(table), int(db.run_sql(f"SELECT src FROM {table} LIMIT 1"))
    )


def compare_improving_hub(db: Connection, device: str, chain_length: int) -> None:
    """Times a graph that makes unbounded delta-stepping quadratic, at chain_length and at ten times that.

    Each vertex of a chain lowers the distance of a hub that has as many leaves.
    """
    measure.print_heading(f"Improving hub, {device}, compute ms")
    calls = {"sssp": "sssp('hub', 1, NULL::int)", "betweenness": "betweenness('hub', sources => '{1}')"}
    previous_ms: dict[str, float] = {}
    for length in (chain_length, 10 * chain_length):
        db.run_sql(f"""CREATE TABLE hub AS SELECT edge.* FROM generate_series(1, {length}) i,
                   LATERAL (VALUES (i, i + 1, 1), (i, 0, 2 * ({length} - i) + 1), (0, -i, 1))
                   edge(src, dst, cost)""")
        db.run_sql("VACUUM ANALYZE hub")
        for name, call in calls.items():
            metrics = measure.time_statement(f"SELECT count(*) FROM graphrank.{call}", device, 3)
            compute_ms, note = metrics["compute_ms"], f"whole statement {metrics['total_ms']:.0f}"
            if name in previous_ms:
                growth = compute_ms / previous_ms[name]
                note += f"; {growth:.1f} times as long, {measure.format_target(growth, 15, 'times')}"
            measure.print_comparison(f"chain of {length:,}, {name}", compute_ms, note=note)
            previous_ms[name] = compute_ms
        db.run_sql("DROP TABLE hub")

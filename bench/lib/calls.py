"""Calls of every algorithm in scripts/algorithms.py, with work proportional to the edge count."""

from algorithms import ALGORITHMS, Algorithm
from database import Connection
from lib import traversals


def build_call(db: Connection, algorithm: Algorithm, table: str, *arguments: str) -> str:
    """Returns the SQL call of `algorithm` on `table`, with the named `arguments` appended."""
    source = db.run_sql(f"SELECT src FROM {table} LIMIT 1")
    return algorithm.format_benchmark_call(table, source, traversals.COSTS_QUERY.format(table), *arguments)


def build_count_queries(db: Connection, table: str) -> dict[str, str]:
    """Returns, by function name, a query that counts the result rows of each algorithm on `table`."""
    return {
        algorithm.function: f"SELECT count(*) FROM {build_call(db, algorithm, table)}"
        for algorithm in ALGORITHMS
    }

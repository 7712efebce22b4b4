"""SQL text for the suites: a call of each graph function, and generated inputs."""

from algorithms import ALGORITHMS

# The Algorithm of each test call, by test id.
TEST_CALLS = {name: algorithm for algorithm in ALGORITHMS for name in algorithm.test_calls}
STREAMABLE_CALLS = [name for name, algorithm in TEST_CALLS.items() if algorithm.can_stream]
SMALL_QUERY = "SELECT count(*) FROM graphrank.pagerank('VALUES (1, 2)')"
ENDLESS_QUERY = (
    "SELECT * FROM graphrank.pagerank('VALUES (1, 2)', tolerance => 0, max_iterations => 1000000000000)"
)


def format_call(name, links="links", id_cast=""):
    """Returns the test call `name` on the table `links`, with `id_cast` applied to its ids."""
    algorithm = TEST_CALLS[name]
    arguments = algorithm.test_calls[name].format(links=links, id_cast=id_cast)
    return f"graphrank.{algorithm.function}({arguments})"


def build_digest_query(name, links="links", id_cast=""):
    """Returns a query for the row count and an order-independent hash of format_call()'s result."""
    digest = f"count(*) || ' ' || sum(hashtextextended(ROW({TEST_CALLS[name].stable_columns})::text, 0))"
    return f"SELECT {digest} FROM {format_call(name, links, id_cast)} r"


def build_random_edges_query(edge_count, vertex_count):
    """Returns a deterministic query for the columns src, dst and n, with a skewed degree distribution."""
    endpoint = f"(abs(hashint8({{}})::float8 / 2 ^ 31) ^ 2 * {vertex_count})::int + 1"
    return f"""SELECT {endpoint.format("2 * i")} AS src, {endpoint.format("2 * i + 1")} AS dst,
                      i % 3 + 1 AS n
               FROM generate_series(1, {edge_count}) i"""


def build_generation_query(generation, row_count):
    """Returns a query whose rows all differ from those of `generation` - 1. One key is replaced."""
    return f"""SELECT n AS cid, abs(sin(n * {generation + 1}::float8)) AS rank, {generation} AS generation
               FROM generate_series({generation}, {generation + row_count - 1}) n"""

"""The list of graph functions. The fault, load and access suites and the benchmark run every entry."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Algorithm:
    """How to call one graph function.

    function: its name in the schema graphrank.
    test_calls: argument lists for the suites, by test id. {links} is a table with a node 1 and the columns
        src, dst and n, a small positive integer. {id_cast} is a cast of the ids, or empty.
    benchmark_arguments: arguments for which the work is proportional to the edge count. {table} is an edge
        table, {costs_query} a query of its edges with costs, and {source} one of its vertices.
    stable_columns: the part of a result row that is identical in every run.
    has_top: whether the function has the parameter top.
    can_stream: whether it runs on the GPU with its edges in host memory.
    """

    function: str
    test_calls: dict[str, str]
    benchmark_arguments: str
    stable_columns: str = "r.*"
    has_top: bool = False
    can_stream: bool = True

    def format_benchmark_call(self, table: str, source: str, costs_query: str, *arguments: str) -> str:
        """Returns the call for the benchmark, with the named `arguments` appended."""
        required = self.benchmark_arguments.format(table=table, source=source, costs_query=costs_query)
        return f"graphrank.{self.function}({', '.join([required, *arguments])})"


ALGORITHMS = [
    Algorithm(
        "cyber_rank",
        {
            "cyber_rank": "$l$SELECT src{id_cast}, dst{id_cast}, n AS neuron FROM {links}$l$, "
            "'VALUES (1, 2.5), (2, 7)', tolerance => 1e-4"
        },
        "'{table}', 'stakes', NULL::bigint",
        has_top=True,
    ),
    Algorithm(
        "pagerank",
        {
            "pagerank": "$l$SELECT src{id_cast}, dst{id_cast}, n AS weight FROM {links}$l$, "
            "seeds => '{{1}}', directed => false, tolerance => 1e-4"
        },
        "'{table}', NULL::bigint",
        has_top=True,
    ),
    Algorithm(
        "betweenness",
        {
            "betweenness": "$l$SELECT src{id_cast}, dst{id_cast} FROM {links}$l$, "
            "directed => false, samples => 9",
            "betweenness with costs": "$l$SELECT src{id_cast}, dst{id_cast}, n AS cost FROM {links}$l$, "
            "sources => '{{1}}'",
        },
        "'{table}', NULL::bigint, samples => 64",
        stable_columns="cid, rank::numeric(20, 3)",
        has_top=True,
        can_stream=False,
    ),
    Algorithm(
        "bfs",
        {"bfs": "$l$SELECT src{id_cast}, dst{id_cast} FROM {links}$l$, '1', directed => false"},
        "'{table}', {source}, NULL::bigint",
    ),
    Algorithm(
        "sssp",
        {
            "sssp": "$l$SELECT src{id_cast}, dst{id_cast}, n - 1 AS cost FROM {links}$l$, "
            "'1', directed => false"
        },
        "'{costs_query}', {source}, NULL::bigint",
    ),
    Algorithm(
        "components",
        {"components": "$l$SELECT src{id_cast}, dst{id_cast} FROM {links}$l$, nodes => '{{0}}'"},
        "'{table}', NULL::bigint",
    ),
    Algorithm(
        "embed",
        {
            "embed": "$l$SELECT src{id_cast}, dst{id_cast}, n AS weight FROM {links}$l$, "
            "method => 'node2vec', q => 2, dimensions => 8, epochs => 1"
        },
        "'{table}', NULL::bigint, dimensions => 32, epochs => 3",
        stable_columns="cid, cardinality(embedding), 0 = ALL (embedding)",
    ),
]

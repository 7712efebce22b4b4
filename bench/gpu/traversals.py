"""bfs, sssp and components on the GPU, against graphrank on the CPU."""

from database import Connection
from lib import graphs, measure, traversals


def compare_with_cpu(graph_name: str, statements: dict[str, str], targets: dict[str, float]) -> None:
    """Prints each statement's compute time on both devices. `targets` are milliseconds by function name."""
    for name, query in statements.items():
        on_gpu, on_cpu = measure.time_statement(query, "gpu", 3), measure.time_once(query, "cpu")
        note = f"whole statement {on_gpu['total_ms']:.0f} against {on_cpu['total_ms']:.0f} ("
        note += (
            ", ".join(f"{phase} {on_gpu[f'{phase}_ms']:.0f}" for phase in ("read", "build", "output")) + ")"
        )
        if name in targets:
            note += "; " + measure.format_target(on_gpu["compute_ms"], targets[name], "ms")
        measure.print_comparison(f"{graph_name}, {name}", on_gpu["compute_ms"], on_cpu["compute_ms"], note)


def time_improving_hub(db: Connection) -> None:
    traversals.compare_improving_hub(db, "gpu", 30_000)


def run_benchmark(db: Connection) -> None:
    time_improving_hub(db)
    measure.print_heading("Traversals, undirected, compute ms; baseline: the CPU")
    graphs.ensure_links_100m_loaded(db)
    compare_with_cpu(
        "100 million rows",
        traversals.build_rmat_statements(db, "links"),
        {"bfs": 2, "sssp": 10, "components": 5},
    )

    graphs.load_edges(db, *graphs.generate_road_grid(2048))
    compare_with_cpu(
        "grid 2048",
        traversals.build_statements("edges", "edges", traversals.find_corner_vertex(db, "edges")),
        {"bfs": 60, "sssp": 200},
    )

"""embed on the GPU: the sample rate on a million nodes, and F1 scores, resident and partitioned."""

from database import Connection
from lib import embed_scores, graphs, measure

EDGE_COUNT = 10_000_000
EPOCHS = 100
# By label: embed's arguments, and the target in millions of samples per second.
TARGET_RATES = {
    "deepwalk": ("method => 'deepwalk'", 560),
    "line": ("method => 'line'", 560),
    "node2vec, p 0.25, q 4": ("method => 'node2vec', p => 0.25, q => 4", 280),
    "node2vec, p 4, q 0.25": ("method => 'node2vec', p => 4, q => 0.25", 280),
}
MAX_PARTITIONED_F1_LOSS = 0.01


def build_query(arguments: str) -> str:
    return f"SELECT * FROM graphrank.embed('SELECT src, dst FROM million', NULL::bigint, {arguments})"


def print_sample_rate(label: str, metrics: measure.Metrics, target: int | None = None) -> None:
    rate = metrics["iterations"] * metrics["links"] / metrics["compute_ms"] / 1000
    note = f"target {target}: {'met' if rate >= target else 'MISSED'}" if target else ""
    measure.print_comparison(label, rate, note=note)


def time_methods(db: Connection, name: str, generator: graphs.EdgeGenerator) -> None:
    db.run_sql("DROP TABLE IF EXISTS million")
    graphs.load_links(db, "million", generator, EDGE_COUNT)
    measure.print_heading(f"embed of {name}, 128 dimensions, millions of samples a second of compute time")
    for label, (arguments, target) in TARGET_RATES.items():
        metrics = measure.time_once(f"{build_query(f'{arguments}, epochs => {EPOCHS}')} LIMIT 1", "gpu")
        print_sample_rate(label, metrics, target)
    print(f"  {metrics['nodes']:,} nodes, {metrics['device_bytes'] / 1e6:,.0f} MB of GPU memory")


def time_statements(db: Connection) -> None:
    measure.print_heading("embed of the last graph with the defaults, all rows counted")
    metrics = measure.time_once(f"SELECT count(*) FROM ({build_query('epochs => NULL')}) v", "gpu")
    measure.print_phase_comparison(metrics, {}, "")
    short_query = build_query(f"epochs => {EPOCHS}")
    metrics = measure.time_once(f"SELECT graphrank.materialize('million_vectors', $${short_query}$$)", "gpu")
    measure.print_comparison(f"{EPOCHS} epochs, materialized, ms", metrics["total_ms"])
    db.run_sql("DROP TABLE million_vectors")

    db.run_sql("SET graphrank.gpu_memory_limit = '400MB'")
    db.run_sql(f"{build_query(f'epochs => {2 * EPOCHS}')} LIMIT 1")
    print_sample_rate("in blocks, 400 MB, M samples/s", db.fetch_last_run())
    db.run_sql("RESET graphrank.gpu_memory_limit")


def score_blogcatalog(db: Connection) -> None:
    """Scores each method with resident vectors, and then under limits that force partitioning."""
    measure.print_heading("embed of blogcatalog into a table")
    if (graph := embed_scores.load_labelled_graph(db, "blogcatalog")) is None:
        return
    resident_scores = embed_scores.score_methods(db, graph, embed_scores.TARGET_SCORES)
    # The vectors take 10.6 MB. These limits give 4 and 16 partitions.
    for name, kilobytes in (*((name, 4000) for name in resident_scores), ("deepwalk", 1400)):
        db.run_sql(f"SET graphrank.gpu_memory_limit = {kilobytes}")
        vectors, metrics = graph.compute_embeddings(db, embed_scores.METHODS[name])
        assert metrics["streamed"]
        minimum = (
            resident_scores[name][0] - MAX_PARTITIONED_F1_LOSS,
            resident_scores[name][1] - MAX_PARTITIONED_F1_LOSS,
        )
        embed_scores.print_scores(
            f"{name} in {kilobytes} kB", metrics, graph.compute_f1_scores(vectors), minimum
        )
    db.run_sql("RESET graphrank.gpu_memory_limit")


def time_sample_rates(db: Connection) -> None:
    time_methods(db, "R-MAT 21", graphs.make_rmat_generator(21))
    # A graph without hubs minimizes cache hits.
    time_methods(db, "a uniform graph", graphs.make_uniform_generator(1_000_000))


def run_benchmark(db: Connection) -> None:
    db.run_sql("SET graphrank.device = gpu")
    time_sample_rates(db)
    time_statements(db)
    score_blogcatalog(db)
    db.run_sql("DROP TABLE million")
    db.run_sql("RESET graphrank.device")

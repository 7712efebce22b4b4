"""The quality of embed's vectors on the CPU, and the time to match gensim's scores."""

import os
import tempfile

import numpy as np
from gensim.models import Word2Vec

from database import Connection
from lib import embed_scores, measure
from lib.embed_scores import LabelledGraph, Vectors

# Walks per node, walk length and window size: graphrank's walks, and the two papers' settings.
GENSIM_RUNS = {"graphrank's": (30, 40, 5), "node2vec's": (10, 80, 10), "DeepWalk's": (80, 40, 10)}
EPOCHS = (100, 150, 200, 300, 400, 500, 700, 1000, 1500, 2000)


def embed_with_gensim(graph: LabelledGraph, walks_per_node: int, walk_length: int, window: int) -> Vectors:
    """Returns DeepWalk vectors of `graph`. gensim reads the walks from a file, its fastest input."""
    rng, node_count = np.random.default_rng(1), len(graph.labels)
    src, dst = np.concatenate([graph.src, graph.dst]), np.concatenate([graph.dst, graph.src])
    neighbors, degrees = dst[src.argsort()], np.bincount(src)
    offsets = degrees.cumsum() - degrees
    steps = [rng.permutation(node_count * walks_per_node) % node_count]
    while len(steps) < walk_length:
        steps.append(neighbors[offsets[steps[-1]] + rng.integers(degrees[steps[-1]])])
    tokens = np.array([str(node) for node in range(node_count)], object)
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(" ".join(walk) + "\n" for walk in tokens[np.column_stack(steps)].tolist())
        file.flush()
        model = Word2Vec(
            corpus_file=file.name,
            vector_size=128,
            window=window,
            min_count=0,
            sg=1,
            epochs=1,
            workers=os.cpu_count(),
        )
    vectors: Vectors = model.wv[tokens.tolist()]
    return vectors


def compare_with_gensim(db: Connection, graph: LabelledGraph) -> None:
    """For each of GENSIM_RUNS, prints the time of the smallest of EPOCHS that reaches gensim's scores."""
    measure.print_heading(
        "embed, the fewest epochs that reach both of gensim's scores; baseline: gensim with its walks"
    )
    results_by_epochs: dict[int, tuple[embed_scores.Scores, float]] = {}
    for name, settings in GENSIM_RUNS.items():
        stopwatch = measure.Stopwatch()
        vectors = embed_with_gensim(graph, *settings)
        stopwatch.record_phase("compute")
        gensim_scores, gensim_seconds = graph.compute_f1_scores(vectors), stopwatch.metrics["total_ms"] / 1000
        print(f"  gensim with {name} settings {settings}: {embed_scores.format_scores(gensim_scores)}")
        for epochs in EPOCHS:
            if epochs not in results_by_epochs:
                vectors, metrics = graph.compute_embeddings(db, f"epochs => {epochs}")
                results_by_epochs[epochs] = graph.compute_f1_scores(vectors), metrics["total_ms"] / 1000
            scores, graphrank_seconds = results_by_epochs[epochs]
            if embed_scores.meets_minimum(scores, gensim_scores):
                note = f"{scores[0]:.4f} and {scores[1]:.4f}; "
                note += measure.format_target(graphrank_seconds, gensim_seconds / 2, "s")
                measure.print_comparison(f"{epochs} epochs, s", graphrank_seconds, gensim_seconds, note)
                break
        else:
            print(f"  not reached in {EPOCHS[-1]} epochs: MISSED")


def run_benchmark(db: Connection) -> None:
    db.run_sql("SET graphrank.device = cpu")
    for name, target in (("wikispeedia", None), ("blogcatalog", embed_scores.TARGET_SCORES)):
        measure.print_heading(f"embed of {name} into a table, {os.cpu_count()} cores")
        if graph := embed_scores.load_labelled_graph(db, name):
            embed_scores.score_methods(db, graph, target)
    if graph:
        compare_with_gensim(db, graph)
    db.run_sql("RESET graphrank.device")

"""Scores embeddings by node classification on a public graph, with the protocol of the DeepWalk paper."""

import csv
import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits

from database import Connection
from lib import graphs, measure

SPLIT_COUNT = 5
TRAINING_FRACTION = 0.2
TARGET_SCORES = (0.385, 0.235)
METHODS = {
    "deepwalk": "method => 'deepwalk'",
    "line": "method => 'line'",
    "node2vec": "method => 'node2vec', p => 0.25, q => 0.25",
}

Vectors = NDArray[np.float32]
# Micro-F1 and macro-F1.
Scores = tuple[float, float]


@dataclass
class LabelledGraph:
    """A graph that is loaded into edges(src, dst)."""

    src: graphs.Ids
    dst: graphs.Ids
    labels: NDArray[np.bool_]  # by node and label

    def compute_embeddings(self, db: Connection, arguments: str) -> tuple[Vectors, measure.Metrics]:
        """Stores embed's result for `arguments` in a table. Returns the vectors and the run's metrics."""
        call = f"graphrank.embed('SELECT src, dst FROM edges', NULL::int, {arguments})"
        db.run_sql("DROP TABLE IF EXISTS vectors")
        total_ms = measure.time_call(lambda: db.run_sql(f"CREATE TABLE vectors AS SELECT * FROM {call}"))
        text = db.run_sql("SELECT embedding FROM vectors ORDER BY cid")
        vectors = np.loadtxt([line[1:-1] for line in text.splitlines()], np.float32, delimiter=",")
        return vectors, db.fetch_last_run() | {"total_ms": total_ms}

    def compute_f1_scores(self, vectors: Vectors) -> Scores:
        """Returns the mean scores of one-vs-rest logistic regression, given each node's label count."""
        scores = []
        for split in range(SPLIT_COUNT):
            nodes = np.random.default_rng(split).permutation(np.flatnonzero(self.labels.any(axis=1)))
            training_nodes, test_nodes = np.split(nodes, [int(TRAINING_FRACTION * nodes.size)])
            true_labels = self.labels[test_nodes]
            logits = np.full(true_labels.shape, -np.inf)
            with threadpool_limits(1):
                for label in np.flatnonzero(self.labels[training_nodes].any(axis=0)):
                    model = LogisticRegression(max_iter=1000).fit(
                        vectors[training_nodes], self.labels[training_nodes, label]
                    )
                    logits[:, label] = model.decision_function(vectors[test_nodes])
            predicted_labels = (-logits).argsort(axis=1).argsort(axis=1) < true_labels.sum(
                axis=1, keepdims=True
            )
            scores.append(
                [
                    f1_score(true_labels, predicted_labels, average=average, zero_division=0)
                    for average in ("micro", "macro")
                ]
            )
        micro, macro = np.mean(scores, axis=0)
        return float(micro), float(macro)


def read_pairs(path: Path) -> NDArray[np.str_]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return np.array(list(csv.reader(file))[1:])


def load_labelled_graph(db: Connection, name: str) -> LabelledGraph | None:
    """Loads the data set `name` into the table edges, with dense ids. Returns None if it is missing."""
    if (edge_file := graphs.find_public_edge_file(name)) is None:
        return None
    ids, endpoints = np.unique(read_pairs(edge_file).T, return_inverse=True)
    src, dst = endpoints.reshape(2, -1)
    pairs = read_pairs(edge_file.with_name("labels.csv.gz"))
    pairs = pairs[np.isin(pairs[:, 0], ids)]
    names, columns = np.unique(pairs[:, 1], return_inverse=True)
    labels = np.zeros((ids.size, names.size), bool)
    labels[np.searchsorted(ids, pairs[:, 0]), columns] = True
    graphs.load_edges(db, src, dst)
    return LabelledGraph(src, dst, labels)


def meets_minimum(scores: Scores, minimum: Scores) -> bool:
    return scores[0] >= minimum[0] and scores[1] >= minimum[1]


def format_scores(scores: Scores) -> str:
    return f"micro-F1 {scores[0]:.4f}, macro-F1 {scores[1]:.4f}"


def print_scores(
    row_label: str, metrics: measure.Metrics, scores: Scores, minimum: Scores | None = None
) -> None:
    note = f"{format_scores(scores)}, {metrics['iterations']} epochs"
    if minimum:
        note += f"; target {minimum[0]:.3f} and {minimum[1]:.3f}: "
        note += "met" if meets_minimum(scores, minimum) else "MISSED"
    measure.print_comparison(f"{row_label}, s", metrics["total_ms"] / 1000, note=note)


def score_methods(db: Connection, graph: LabelledGraph, minimum: Scores | None) -> dict[str, Scores]:
    """Prints and returns the scores of each of METHODS, with the default epoch count."""
    scores = {}
    for name, arguments in METHODS.items():
        vectors, metrics = graph.compute_embeddings(db, arguments)
        scores[name] = graph.compute_f1_scores(vectors)
        print_scores(name, metrics, scores[name], minimum)
    return scores

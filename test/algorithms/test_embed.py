"""embed: the quality and determinism of its vectors, and its limits, progress and cancellation."""

import random

import numpy as np
import pytest

from database import Connection, SqlError
from support.documentation import read_sql_blocks
from support.graphs import load_table
from support.monitoring import wait_until

METHOD_ARGUMENTS = ["method => 'line'", "method => 'deepwalk'", "method => 'node2vec', p => 0.5, q => 2"]
GROUP_COUNT = 8


def generate_planted_partition(vertex_count, edge_count, intra_group_probability=0.7):
    """Returns edges. The group of a vertex is its id modulo GROUP_COUNT."""
    rng = np.random.default_rng(1)
    src, dst = rng.integers(vertex_count, size=(2, edge_count))
    dst = np.where(
        rng.random(edge_count) < intra_group_probability, dst - dst % GROUP_COUNT + src % GROUP_COUNT, dst
    )
    return list(zip(src.tolist(), dst.tolist(), strict=True))


def generate_forest(vertex_count):
    """Returns the edges of one tree for each group, with hubs near its root."""
    rng = random.Random(1)
    return [
        (int(n // GROUP_COUNT * rng.random() ** 3) * GROUP_COUNT + n % GROUP_COUNT, n)
        for n in range(GROUP_COUNT, vertex_count)
    ]


def compute_embeddings(db, arguments="", links="links"):
    rows = db.fetch_rows(
        f"SELECT * FROM graphrank.embed($${links}$$, NULL::int{arguments and ', '}{arguments})"
    )
    assert len(rows) == db.fetch_last_run()["nodes"]
    return {row["cid"]: row["embedding"] for row in rows}


def compute_neighbor_accuracy(embeddings):
    """Returns the fraction of the vertices whose nearest neighbor by cosine is in the same group."""
    groups, points = np.array(list(embeddings)) % GROUP_COUNT, np.array(list(embeddings.values()), np.float32)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    similarity = points @ points.T
    np.fill_diagonal(similarity, -1)
    return (groups[similarity.argmax(axis=1)] == groups).mean()


@pytest.fixture
def device_db(db, device):
    db.run_sql(f"SET graphrank.device = {device}")
    return db


@pytest.mark.parametrize("call", METHOD_ARGUMENTS)
@pytest.mark.parametrize(
    "rows",
    [generate_planted_partition(400, 4000), generate_planted_partition(48, 400, 0.9), generate_forest(1200)],
    ids=len,
)
def test_defaults_recover_planted_groups(device_db, device, call, rows):
    load_table(device_db, "links", "src int, dst int", rows)
    assert compute_neighbor_accuracy(compute_embeddings(device_db, call)) > 0.95
    run = device_db.fetch_last_run()
    assert (run["device"], run["streamed"]) == (device, False)
    assert run["iterations"] >= 500


@pytest.mark.parametrize(("dimensions", "negatives"), [(17, 1), (50, 5), (200, 2), (300, 30), (1024, 1)])
def test_other_dimensions_recover_planted_groups(device_db, dimensions, negatives):
    load_table(device_db, "links", "src int, dst int", generate_planted_partition(160, 1600, 0.8))
    embeddings = compute_embeddings(
        device_db, f"dimensions => {dimensions}, negatives => {negatives}, epochs => 300"
    )
    assert {len(vector) for vector in embeddings.values()} == {dimensions}
    assert compute_neighbor_accuracy(embeddings) > 0.95


@pytest.mark.parametrize("call", METHOD_ARGUMENTS)
def test_weights_alone_separate_groups(device_db, call):
    rows = [(a, b, 30 if a % GROUP_COUNT == b % GROUP_COUNT else 1) for a in range(80) for b in range(a)]
    load_table(device_db, "links", "src int, dst int, weight int", rows)
    assert compute_neighbor_accuracy(compute_embeddings(device_db, call)) > 0.95


@pytest.mark.parametrize("call", METHOD_ARGUMENTS)
def test_dangling_vertices_get_trained_vectors(device_db, call):
    load_table(device_db, "links", "src int, dst int", generate_forest(400))
    assert compute_neighbor_accuracy(compute_embeddings(device_db, f"{call}, directed => true")) > 0.95


def test_initial_vectors_are_equal_on_all_devices(db, devices):
    load_table(db, "links", "src int, dst int", generate_planted_partition(400, 4000))
    initial_vectors = []
    for device in devices:
        db.run_sql(f"SET graphrank.device = {device}")
        embeddings = compute_embeddings(db, "epochs => 1, learning_rate => 1e-6, dimensions => 50")
        initial_vectors.append(np.array([embeddings[vertex] for vertex in range(400)]) * 50)
        assert initial_vectors[-1] == pytest.approx(initial_vectors[0], abs=1e-4)
    assert np.quantile(initial_vectors[0], [0, 0.25, 0.5, 1]) == pytest.approx(
        [-0.5, -0.25, 0, 0.5], abs=0.01
    )


@pytest.mark.parametrize("call", METHOD_ARGUMENTS)
@pytest.mark.parametrize("ids", ["int", "text"])
def test_one_thread_is_deterministic(db, call, ids):
    rng = random.Random(1)
    rows = [(*endpoints, rng.random()) for endpoints in generate_planted_partition(104, 3000)]
    db.run_sql("SET graphrank.device = cpu")
    db.run_sql("SET graphrank.threads = 1")
    results = []
    for seed in (5, 5, 6):
        rng.shuffle(rows)
        load_table(db, "links", f"src {ids}, dst {ids}, weight float8", rows)
        arguments = f"{call}, epochs => 10, dimensions => 20, random_seed => {seed}"
        results.append(db.run_sql(f"SELECT * FROM graphrank.embed('links', {arguments}) ORDER BY cid"))
    assert results[0] == results[1] != results[2]


@pytest.mark.parametrize("call", [*METHOD_ARGUMENTS[:2], "method => 'node2vec', p => 1000, q => 1000"])
@pytest.mark.parametrize("rate", [0.025, 1])
def test_vectors_stay_finite(device_db, call, rate):
    star = "SELECT 0, n FROM generate_series(1, 300) n"
    weighted = """SELECT * FROM (VALUES (1, 2, 1.7e308), (1, 2, 1.7e308), (2, 3, 1), (4, 5, 5e-324))
                  l(src, dst, weight)"""
    for links in ("VALUES (1, 1)", "VALUES (1, 2)", star, weighted):
        embeddings = compute_embeddings(device_db, f"{call}, learning_rate => {rate}, epochs => 300", links)
        norms = np.linalg.norm(np.array(list(embeddings.values()), float), axis=1)
        assert 0 < norms.min() <= norms.max() < (20 if rate < 1 else 1e7)


@pytest.mark.parametrize("call", METHOD_ARGUMENTS)
def test_training_in_blocks(db, gpu, call):
    load_table(db, "links", "src int, dst int", [*generate_planted_partition(2000, 20000), (-1, None)])
    db.run_sql("SET graphrank.device = gpu")
    # The vectors take 2 MB, and the GPU's scratch memory up to 256 kB.
    for kilobytes in (3000, 1800, 750):
        db.run_sql(f"SET graphrank.gpu_memory_limit = {kilobytes}")
        embeddings = compute_embeddings(db, f"{call}, epochs => 300")
        run = db.fetch_last_run()
        assert (run["device"], run["streamed"]) == ("gpu", True)
        assert run["device_bytes"] <= kilobytes * 1024
        assert not any(embeddings.pop(-1))
        assert compute_neighbor_accuracy(embeddings) > 0.95


def test_insufficient_gpu_memory_for_blocks_falls_back_to_the_cpu(db, gpu):
    load_table(db, "links", "src int, dst int", generate_planted_partition(8000, 160000))
    db.run_sql("SET graphrank.threads = 1")
    db.run_sql("SET graphrank.gpu_memory_limit = 100")
    assert compute_neighbor_accuracy(compute_embeddings(db, "epochs => 140, dimensions => 64")) > 0.95
    assert db.fetch_last_run()["device"] == "cpu"
    assert "gpu_memory_limit" in db.fetch_last_run()["fallback"]
    db.run_sql("SET graphrank.device = gpu")
    with pytest.raises(SqlError, match="gpu_memory_limit"):
        compute_embeddings(db)


@pytest.mark.parametrize("limit", [-1, 1000])
def test_training_shows_progress_and_can_be_cancelled(db, device, limit):
    load_table(db, "links", "src int, dst int", generate_planted_partition(2000, 10000))
    with Connection() as session:
        session.run_sql(f"SET graphrank.device = {device}")
        session.run_sql(f"SET graphrank.gpu_memory_limit = {limit}")
        session.send_query("SELECT * FROM graphrank.embed('scratch.links', epochs => 100000)")
        progress = "SELECT algorithm, phase, total FROM graphrank.progress WHERE done > 0"
        wait_until(lambda: db.run_sql(progress) == "embed|compute|1000000000")
        db.run_sql(f"SELECT pg_cancel_backend({session.pid})")
        with pytest.raises(SqlError, match="57014"):
            session.receive_result()
        session.run_sql("SET graphrank.device = cpu")
        session.run_sql("SET graphrank.memory_limit = '256kB'")
        assert len(compute_embeddings(session, "epochs => 1", "VALUES (1, 2)")) == 2


@pytest.mark.parametrize("gpu_limit", [-1, 600])
def test_every_memory_limit_gives_the_result_or_a_limit_error(device_db, gpu_limit):
    load_table(
        device_db,
        "links",
        "src int, dst int, weight int",
        [(*e, 1) for e in generate_planted_partition(2000, 8000)],
    )
    device_db.run_sql(f"SET graphrank.gpu_memory_limit = {gpu_limit}")
    query = (
        "SELECT count(*) FROM graphrank.embed('links', method => 'node2vec', epochs => 2, dimensions => 32)"
    )
    expected = device_db.run_sql(query)
    peak_kb, outcomes = device_db.fetch_last_run()["host_bytes"] // 1024, set()
    for limit in range(64, peak_kb * 5 // 4, peak_kb // 60):
        device_db.run_sql(f"SET graphrank.memory_limit = {limit}")
        try:
            outcomes.add(device_db.run_sql(query))
        except SqlError as error:
            outcomes.add("limit error" if "graphrank.memory_limit" in str(error) else str(error))
    assert outcomes == {expected, "limit error"}


def test_pgvector_recipe(db):
    if db.run_sql("SELECT count(*) FROM pg_available_extensions WHERE name = 'vector'") == "0":
        pytest.skip("pgvector is not installed")
    item_count = 400
    load_table(db, "bought_together", "src bigint, dst bigint", generate_planted_partition(item_count, 4000))
    _, refresh, index, setting, search = read_sql_blocks("docs/embeddings.md")
    with Connection() as snapshot_holder:  # keeps the dead rows from being vacuumed or pruned
        snapshot_holder.run_sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        for block in (refresh, index):
            db.run_sql(block)
        for refresh_index in range(5):
            db.run_sql(f"INSERT INTO bought_together VALUES ({refresh_index}, {refresh_index + GROUP_COUNT})")
            db.run_sql(refresh)

        def search_all_items():
            return [db.run_sql(search.replace("42", str(item))).split() for item in range(item_count)]

        db.run_sql("SET enable_indexscan = off")
        exact_results = search_all_items()
        db.run_sql(f"{setting} RESET enable_indexscan; SET enable_seqscan = off; SET enable_sort = off")
        assert "item_vectors_embedding_idx" in db.run_sql(f"EXPLAIN {search}")
        results = search_all_items()
    assert {len(result) for result in results} == {10}
    match_counts = [len(set(a) & set(b)) for a, b in zip(results, exact_results, strict=True)]
    assert np.mean(match_counts) > 9
    assert [int(item) % GROUP_COUNT for item in results[42]] == [42 % GROUP_COUNT] * 10


def test_first_example_of_the_docs(db):
    load_table(db, "bought_together", "src bigint, dst bigint", generate_planted_partition(48, 400))
    rows = db.fetch_rows(read_sql_blocks("docs/embeddings.md")[0].rstrip(";\n"))
    assert [len(row["embedding"]) for row in rows] == [64] * 48

"""Generates seeded graphs, and loads them into tables."""

import os
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from database import Connection

Ids = NDArray[np.int64]
# Returns the (src, dst) arrays of the edges with the given indexes.
EdgeGenerator = Callable[[np.random.Generator, Ids], tuple[Ids, Ids]]

NEURON_COUNT = 100_000
BATCH_ROW_COUNT = 1 << 20
LOADER_COUNT = min(os.cpu_count() or 1, 8)
COPY_SIGNATURE = b"PGCOPY\n\xff\r\n\0"


def make_rmat_generator(scale: int) -> EdgeGenerator:
    """Graph500's R-MAT on 2^`scale` vertices, with quadrant probabilities .57, .19, .19 and .05."""

    def generate_edges(rng: np.random.Generator, indexes: Ids) -> tuple[Ids, Ids]:
        src, dst = np.zeros((2, indexes.size), np.int32)
        for bit in range(scale):
            percent = rng.integers(100, size=indexes.size, dtype=np.uint8)
            src |= (percent < 24).astype(np.int32) << bit
            dst |= ((percent >= 19) & (percent < 43)).astype(np.int32) << bit
        return src.astype(np.int64), dst.astype(np.int64)

    return generate_edges


def generate_forest(rng: np.random.Generator, indexes: Ids) -> tuple[Ids, Ids]:
    """Like the Bostrom network: each edge leads to a new vertex, usually from one of the oldest."""
    return (indexes * rng.random(indexes.size) ** 6).astype(np.int64), indexes + 1


def make_uniform_generator(vertex_count: int) -> EdgeGenerator:
    def generate_edges(rng: np.random.Generator, indexes: Ids) -> tuple[Ids, Ids]:
        src, dst = rng.integers(vertex_count, size=(2, indexes.size))
        return src, dst

    return generate_edges


def make_reversed_generator(generator: EdgeGenerator) -> EdgeGenerator:
    return lambda rng, indexes: generator(rng, indexes)[::-1]


def make_grid_generator(side_length: int) -> EdgeGenerator:
    """Edges from random cells of a square torus of `side_length` to one of their four neighbors."""

    def generate_edges(rng: np.random.Generator, indexes: Ids) -> tuple[Ids, Ids]:
        cells = rng.integers(side_length * side_length, size=indexes.size)
        return cells, (cells + rng.choice([-side_length, -1, 1, side_length], indexes.size)) % (
            side_length * side_length
        )

    return generate_edges


def generate_star(rng: np.random.Generator, indexes: Ids) -> tuple[Ids, Ids]:
    """Edges from vertex 0 to each leaf, and their reverses."""
    leaves, outward = indexes // 2 + 1, indexes % 2
    return leaves * (1 - outward), leaves * outward


def generate_road_grid(side_length: int) -> tuple[Ids, Ids]:
    """Returns a random 70% of the edges of a square lattice of `side_length`."""
    cells = np.arange(side_length * side_length)
    horizontal, vertical = cells[cells % side_length < side_length - 1], cells[:-side_length]
    src, dst = (
        np.concatenate([horizontal, vertical]),
        np.concatenate([horizontal + 1, vertical + side_length]),
    )
    is_retained = np.random.default_rng(1).random(src.size) < 0.7
    return src[is_retained], dst[is_retained]


def renumber_vertices(src: Ids, dst: Ids) -> tuple[Ids, Ids]:
    """Returns the edges with consecutive vertex ids, in pseudorandom order."""
    dense_ids = np.unique(scatter_ids(np.concatenate([src, dst])), return_inverse=True)[1]
    return dense_ids[: src.size], dense_ids[src.size :]


def find_public_edge_file(name: str) -> Path | None:
    """Returns the edge file of the data set `name`, or prints a notice and returns None if it is missing."""
    path = Path(os.environ.get("GRAPHRANK_DATA", "../shared/data"), name, "edges.csv.gz")
    if not path.exists():
        print(f"  {name} skipped: {path} is absent")
        return None
    return path


def read_public_graph(name: str) -> tuple[Ids, Ids] | None:
    if (path := find_public_edge_file(name)) is None:
        return None
    src, dst = np.loadtxt(path, np.int64, delimiter=",", skiprows=1, unpack=True)
    return src, dst


def scatter_ids(vertices: Ids) -> Ids:
    """Maps `vertices` injectively to 63-bit ids that are uncorrelated with the graph's structure."""
    return (vertices * 0x2545F4914F6CDD1D) & np.iinfo(np.int64).max


def get_binary_row_type(column_count: int) -> np.dtype[np.void]:
    """Returns the layout of a row of `column_count` bigints in COPY's binary format."""
    return np.dtype([("count", ">i2"), ("fields", [("length", ">i4"), ("value", ">i8")], (column_count,))])


def copy_in(table: str, *columns: Ids) -> None:
    """Appends `columns` to the bigint columns of `table`, in a new session, so that threads can call it."""
    rows = np.empty(columns[0].size, get_binary_row_type(len(columns)))
    rows["count"] = len(columns)
    rows["fields"]["length"] = 8
    rows["fields"]["value"] = np.column_stack(columns)
    data = b"".join([COPY_SIGNATURE, bytes(8), rows.tobytes(), b"\xff\xff"])
    with Connection() as db:
        db.copy_in(f"COPY {table} FROM STDIN (FORMAT binary)", data)


def copy_out(query: str, column_count: int) -> Ids:
    """Returns the bigint result of `query`, with the shape (column_count, row count).

    The baselines time this export, so it uses psql: psycopg receives a COPY row by row, in Python.
    """
    data = subprocess.check_output(["psql", "-Xq", "-c", f"COPY ({query}) TO STDOUT (FORMAT binary)"])
    rows = np.frombuffer(memoryview(data)[len(COPY_SIGNATURE) + 8 : -2], get_binary_row_type(column_count))
    return np.array(rows["fields"]["value"].T, np.int64, order="C")


def insert_links(table: str, generator: EdgeGenerator, edge_count: int, seed: int) -> None:
    """Appends `edge_count` rows from `generator` to `table`, in parallel, with a skewed neuron column."""

    def load_batch(first_index: int) -> None:
        rng = np.random.default_rng([seed, first_index])
        src, dst = generator(rng, np.arange(first_index, min(first_index + BATCH_ROW_COUNT, edge_count)))
        neurons = (rng.random(src.size) ** 3 * NEURON_COUNT).astype(np.int64)
        copy_in(table, scatter_ids(src), scatter_ids(dst), neurons)

    with ThreadPoolExecutor(LOADER_COUNT) as pool:
        list(pool.map(load_batch, range(0, edge_count, BATCH_ROW_COUNT)))


def load_links(db: Connection, table: str, generator: EdgeGenerator, edge_count: int, seed: int = 1) -> None:
    """Creates the unlogged `table`(src, dst, neuron) with `edge_count` rows from `generator`."""
    db.run_sql(
        f"CREATE UNLOGGED TABLE {table} (src bigint NOT NULL, dst bigint NOT NULL, neuron bigint NOT NULL)"
    )
    insert_links(table, generator, edge_count, seed)
    db.run_sql(f"VACUUM ANALYZE {table}")
    os.sync()  # prevents writeback of the table while statements are timed


def ensure_links_100m_loaded(db: Connection) -> None:
    """Creates the table links with 100 million R-MAT rows, unless it exists."""
    if db.run_sql("SELECT to_regclass('links') IS NULL") == "t":
        load_links(db, "links", make_rmat_generator(23), 100_000_000)


def load_edges(db: Connection, src: Ids, dst: Ids) -> Ids:
    """Replaces the table edges(src, dst, cost), and returns its random costs, from 1 to 255."""
    costs = np.random.default_rng(3).integers(1, 256, src.size)
    db.run_sql("DROP TABLE IF EXISTS edges")
    db.run_sql("CREATE TABLE edges (src bigint, dst bigint, cost bigint)")
    copy_in("edges", src, dst, costs)
    db.run_sql("VACUUM ANALYZE edges")
    return costs


def load_stakes(db: Connection, seed: int = 2) -> None:
    """Creates stakes(neuron, stake), with stakes log-uniform over nine orders of magnitude."""
    db.run_sql("CREATE TABLE stakes (neuron bigint PRIMARY KEY, stake bigint NOT NULL)")
    stakes = 10 ** np.random.default_rng(seed).uniform(0, 9, NEURON_COUNT)
    copy_in("stakes", np.arange(NEURON_COUNT), stakes.astype(np.int64))
    db.run_sql("VACUUM ANALYZE stakes")


def format_text_id_sql(column: str) -> str:
    """Returns SQL that converts `column` to a 46-byte id, the length of an IPFS CID."""
    return f"'Qm' || encode(sha256(int8send({column})), 'base64')"


def format_uuid_id_sql(column: str) -> str:
    return f"md5(int8send({column}))::uuid"


def copy_with_converted_ids(
    db: Connection, table: str, new_table: str, format_id_sql: Callable[[str], str]
) -> None:
    """Replaces `new_table` with a copy of `table`, whose ids are the expression format_id_sql(column)."""
    db.run_sql(f"DROP TABLE IF EXISTS {new_table}")
    rows = f"SELECT {format_id_sql('src')} AS src, {format_id_sql('dst')} AS dst, neuron FROM {table}"
    db.run_sql(f"CREATE UNLOGGED TABLE {new_table} AS {rows} LIMIT 0")

    def copy_partition(partition: int) -> None:
        insert = f"INSERT INTO {new_table} {rows} WHERE neuron % {LOADER_COUNT} = {partition}"
        with Connection() as loader:
            loader.run_sql(insert)

    with ThreadPoolExecutor(LOADER_COUNT) as pool:
        list(pool.map(copy_partition, range(LOADER_COUNT)))
    db.run_sql(f"VACUUM ANALYZE {new_table}")

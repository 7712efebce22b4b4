"""Generating, reading and loading test graphs."""

import csv
import gzip
import io
import random
import uuid

# Whether each graph in $GRAPHRANK_DATA is directed.
PUBLIC_GRAPHS = {
    "bitcoin-otc": True,
    "blogcatalog": False,
    "bostrom-sample": True,
    "ego-twitter": False,
    "power-grid": False,
    "slashdot": True,
    "wiki-vote": True,
    "wikispeedia": True,
}

# For each SQL type, a function from a vertex index to an id in PostgreSQL's output format.
ID_TYPES = {
    "bigint": lambda n: str((n * 0x9E3779B97F4A7C15 + 2**63) % 2**64 - 2**63),
    "integer": str,
    "text": lambda n: "é" * (n % 40) + f"n{n}",
    "uuid": lambda n: str(uuid.UUID(int=n << 64)),
    "bytea": lambda n: "\\x" + "00" * (n % 3) + f"{n // 3:06x}",
}


def generate_random_edges(rng):
    """Returns an id type, and (src, dst) pairs with hubs, duplicates, self-loops and NULL endpoints.

    The edge counts lie on both sides of the sizes of a warp and of a tile. The first pair has no NULL.
    """
    id_type = rng.choice(list(ID_TYPES))
    vertex_count = rng.choice([2, 9, 70, 900])
    edge_count = rng.choice([1, 31, 33, 1024, 1025, 6000])
    skew = rng.choice([1, 4])

    def generate_endpoint(is_nullable):
        if is_nullable and rng.random() < 0.02:
            return None
        return ID_TYPES[id_type](int(rng.random() ** skew * vertex_count))

    return id_type, [(generate_endpoint(i > 0), generate_endpoint(i > 0)) for i in range(edge_count)]


def add_random_stakes(edges, neuron_count=200):
    """Returns `edges` as distinct (src, dst, neuron) rows, and (neuron, stake) rows of up to 12 digits."""
    rng = random.Random(1)
    links = {(edge[0], edge[1], int(rng.random() ** 2 * neuron_count)) for edge in edges}
    return sorted(links), [(neuron, int(10 ** rng.uniform(0, 12))) for neuron in range(neuron_count)]


def read_csv(path):
    """Returns the rows after the header. `path` may be gzipped."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return list(csv.reader(file))[1:]


def copy_rows(db, table, rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    db.copy_in(f"COPY {table} FROM STDIN (FORMAT csv)", text.getvalue())


def load_table(db, table, columns, rows):
    """Creates or replaces `table` with the column definitions `columns`, and fills it with `rows`."""
    db.run_statements(f"DROP TABLE IF EXISTS {table}", f"CREATE TABLE {table} ({columns})")
    copy_rows(db, table, rows)

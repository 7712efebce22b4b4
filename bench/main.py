"""Runs the named benchmarks, or all those for this machine's device: make bench ARGS=gpu/embed.

A name such as factors.vary_id_type runs one function of a benchmark.
"""

import argparse
import importlib

from database import Connection
from lib import graphs

BENCHMARKS = (
    "gpu/cyber_rank",
    "gpu/betweenness",
    "gpu/traversals",
    "gpu/embed",
    "gpu/streaming",
    "gpu/huge",
    "cpu/pagerank",
    "cpu/betweenness",
    "cpu/embed",
    "cpu/traversals",
    "gpu/targets",
    "factors",
    "cancelling",
    "shards",
    "refresh",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(BENCHMARKS))
    names = parser.parse_args().names
    if unknown_names := {name.partition(".")[0] for name in names} - set(BENCHMARKS):
        parser.error(f"unknown benchmark: {unknown_names.pop()}")

    with Connection() as db:
        print(db.run_sql("SELECT string_agg(name, ', ') FROM graphrank.devices()"))
        graphs.load_stakes(db)
        skipped_prefix = "cpu/" if "gpu" in db.list_usable_devices() else "gpu/"
        for name in names or [name for name in BENCHMARKS if not name.startswith(skipped_prefix)]:
            benchmark, _, function_name = name.partition(".")
            module = importlib.import_module(benchmark.replace("/", "."))
            getattr(module, function_name or "run_benchmark")(db)


if __name__ == "__main__":
    main()

"""materialize against REFRESH MATERIALIZED VIEW, while pgbench reads the table."""

import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from database import Connection, quote_literal
from lib import graphs, measure

# lock_timeout turns any wait for a lock into a failure.
READER_SCRIPT = r"""\set id random(0, 9000000000000000000)
SET lock_timeout = 1;
SELECT rank FROM ranks WHERE cid >= :id ORDER BY cid LIMIT 1;
SELECT 1 / (count(*) = 20)::int FROM (SELECT FROM ranks ORDER BY rank DESC LIMIT 20) page;
"""


def build_rank_query(links: str, damping: float = 0.85) -> str:
    return f"SELECT * FROM graphrank.cyber_rank('{links}', 'stakes', NULL::bigint, damping => {damping})"


def build_materialize_query(table: str, query: str, min_change: float = 0) -> str:
    call = f"graphrank.materialize('{table}', {quote_literal(query)}, {min_change})"
    return f"SELECT inserted + updated + deleted FROM {call}"


def time_excluding_ranking(statement: str) -> tuple[float, str]:
    """Returns the milliseconds of `statement` without the ranking, and a note of the rows and WAL written."""
    with Connection() as db:
        db.run_sql("CHECKPOINT")
        start_lsn = db.run_sql("SELECT pg_current_wal_insert_lsn()")
        stopwatch = measure.Stopwatch()
        row_count = db.run_sql(statement)
        stopwatch.record_phase("all")
        wal_bytes = float(db.run_sql(f"SELECT pg_current_wal_insert_lsn() - '{start_lsn}'"))
        ranking_ms = sum(db.fetch_last_run()[f"{phase}_ms"] for phase in ("read", "build", "compute"))
    note = f"{wal_bytes / 1e6:,.1f} MB of WAL"
    return stopwatch.metrics[
        "total_ms"
    ] - ranking_ms, f"{int(row_count):,} rows, {note}" if row_count else note


@contextmanager
def run_concurrent_readers() -> Iterator[None]:
    """Runs READER_SCRIPT in pgbench during the block, and asserts that no transaction failed."""
    with tempfile.NamedTemporaryFile("w") as script:
        script.write(READER_SCRIPT)
        script.flush()
        command = [
            "pgbench",
            "--no-vacuum",
            "--client=2",
            "--rate=200",
            "--time=9999",
            f"--file={script.name}",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as pgbench:
            try:
                yield
            finally:
                pgbench.send_signal(signal.SIGALRM)  # pgbench's --time expires with this signal
            report = pgbench.communicate()[0]
    assert pgbench.returncode == 0, "a reader failed or waited for a lock"
    transaction_count = next(line for line in report.splitlines() if "actually processed" in line).split()[-1]
    print(
        f"  pgbench read {int(transaction_count):,} times concurrently, with no error and no wait for a lock"
    )


def time_refreshes(db: Connection, links: str, scale: int, show_targets: bool) -> None:
    """Times the first fill and four refreshes of the ranks of `links`, an R-MAT table of `scale`."""

    def time_refresh(label: str, statement: str, baseline: float, target: float) -> None:
        elapsed_ms, note = time_excluding_ranking(statement)
        measure.print_comparison(
            label,
            elapsed_ms,
            baseline,
            note + f"; {measure.format_target(elapsed_ms, target, 'ms')}" * show_targets,
        )

    db.run_sql(f"CREATE MATERIALIZED VIEW rank_view AS {build_rank_query(links)} WITH NO DATA")
    db.run_sql("CREATE UNIQUE INDEX ON rank_view (cid)")
    db.run_sql("CREATE INDEX ON rank_view (rank DESC)")
    blocking_refresh_ms, note = time_excluding_ranking("REFRESH MATERIALIZED VIEW rank_view")
    db.run_sql("DROP MATERIALIZED VIEW rank_view")

    measure.print_heading(f"materialize, ms beyond ranking {links}; baseline: the blocking REFRESH ({note})")
    time_refresh(
        "first fill", build_materialize_query("ranks", build_rank_query(links)), blocking_refresh_ms, 3100
    )
    with run_concurrent_readers():
        time_refresh(
            "nothing changed",
            build_materialize_query("ranks", build_rank_query(links)),
            blocking_refresh_ms,
            1500,
        )
        graphs.insert_links(
            links,
            graphs.make_rmat_generator(scale),
            int(db.run_sql(f"SELECT count(*) FROM {links}")) // 1000,
            seed=9,
        )
        time_refresh(
            "0.1% new links, min_change 0.01",
            build_materialize_query("ranks", build_rank_query(links), 0.01),
            blocking_refresh_ms,
            3000,
        )
        db.run_sql("VACUUM ranks")
        time_refresh(
            "every row changed",
            build_materialize_query("ranks", build_rank_query(links, 0.84)),
            blocking_refresh_ms,
            16000,
        )
        db.run_sql("VACUUM ranks")
        time_refresh(
            "every row changed again",
            build_materialize_query("ranks", build_rank_query(links)),
            blocking_refresh_ms,
            16000,
        )
    db.run_sql("DROP TABLE ranks")


def measure_growth(db: Connection) -> None:
    """Prints the growth of a table and its indexes over 100 refreshes that update every row."""
    graphs.load_links(db, "few_links", graphs.make_rmat_generator(16), 300_000)
    size_query = "SELECT pg_table_size('small') AS table, pg_indexes_size('small') AS indexes"
    db.run_sql(build_materialize_query("small", build_rank_query("few_links")))
    (initial_sizes,) = db.fetch_rows(size_query)
    for refresh_index in range(100):
        db.run_sql(
            build_materialize_query(
                "small", build_rank_query("few_links", 0.80 + refresh_index * 37 % 100 / 1100)
            )
        )
        db.run_sql("VACUUM small")
    (final_sizes,) = db.fetch_rows(size_query)
    growth_by_relation = ", ".join(
        f"{name} {final_sizes[name] / initial_sizes[name]:.2f}" for name in initial_sizes
    )
    growth = sum(final_sizes.values()) / sum(initial_sizes.values())
    measure.print_comparison(
        "growth in 100 full refreshes",
        growth,
        note=f"{growth_by_relation}; {measure.format_target(growth, 3, 'times')}",
    )
    db.run_sql("DROP TABLE small, few_links")


def run_benchmark(db: Connection) -> None:
    """The targets apply to 4.3 million ranks, which are computed only on a GPU host."""
    if "gpu" in db.list_usable_devices():
        graphs.ensure_links_100m_loaded(db)
        time_refreshes(db, "links", 23, show_targets=True)
        db.run_sql("DROP TABLE links")  # time_refreshes() inserted rows
    else:
        graphs.load_links(db, "links_10m", graphs.make_rmat_generator(22), 10_000_000)
        time_refreshes(db, "links_10m", 22, show_targets=False)
        db.run_sql("DROP TABLE links_10m")
    measure_growth(db)

"""The latency of pg_cancel_backend and pg_terminate_backend in each phase of a call."""

import random
import time

from database import Connection, SqlError
from lib import calls, graphs, measure

TARGET_MS = 200
PHASES = ("read", "build", "compute")


def time_interrupt(
    db: Connection, query: str, device: str, phase: str, action: str, delay_seconds: float
) -> float | None:
    """Returns the milliseconds from the signal to the error, or None if `query` finished first.

    Calls pg_<action>_backend() `delay_seconds` after `query`, on `device`, enters `phase`.
    """
    with measure.open_temporary_connection() as session:
        session.run_sql(f"SET graphrank.device = {device}")
        session.send_query(query)
        is_finished_query = (
            f"SELECT state = 'idle' AND query ~ 'count' FROM pg_stat_activity WHERE pid = {session.pid}"
        )
        while (current_phase := db.run_sql("SELECT phase FROM graphrank.progress")) not in (phase, "output"):
            if not current_phase and db.run_sql(is_finished_query) == "t":
                break
        time.sleep(delay_seconds)
        start = time.perf_counter()
        db.run_sql(f"SELECT pg_{action}_backend({session.pid})")
        try:
            session.receive_result()
        except SqlError:
            return (time.perf_counter() - start) * 1000
    return None


def run_benchmark(db: Connection) -> None:
    table = "links" if "gpu" in db.list_usable_devices() else "links_10m"
    if table == "links":
        graphs.ensure_links_100m_loaded(db)
    else:
        graphs.load_links(db, table, graphs.make_rmat_generator(20), 10_000_000)
    print(f"\nMilliseconds from the signal to the error, on {table}, in the phases {', '.join(PHASES)}")
    rng, max_latency_ms = random.Random(1), 0.0
    for name, query in calls.build_count_queries(db, table).items():
        for device in db.list_usable_devices():
            line = f"  {name:14}{device}"
            for phase in PHASES:
                action, delay_seconds = rng.choice(["cancel", "terminate"]), rng.random() * 0.01
                if (table, device, phase) == ("links", "cpu", "build"):
                    delay_seconds *= 80
                latency_ms = time_interrupt(db, query, device, phase, action, delay_seconds)
                line += f"{action:>12} {'-' if latency_ms is None else f'{latency_ms:.0f}':>4}"
                max_latency_ms = max(max_latency_ms, latency_ms or 0)
            print(line)
    print(f"  maximum {max_latency_ms:.0f} ms; {measure.format_target(max_latency_ms, TARGET_MS, 'ms')}")
    db.run_sql("DROP TABLE IF EXISTS links_10m")

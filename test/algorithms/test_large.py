"""Arrays of tens of megabytes use other transfer paths to and from the GPU, and give the CPU's results."""

import pytest

from support.calls import TEST_CALLS, build_digest_query, build_random_edges_query, format_call


@pytest.fixture(scope="module")
def large_graph(connection, devices):
    if "gpu" in devices:
        connection.run_sql(
            f"CREATE TABLE public.large_graph AS {build_random_edges_query(3_000_000, 2_500_000)}"
        )
    yield "public.large_graph"
    connection.run_sql("DROP TABLE IF EXISTS public.large_graph")


@pytest.mark.parametrize("id_cast", ["", "::text"])
@pytest.mark.parametrize("name", TEST_CALLS)
def test_both_devices_agree(db, real_gpu, large_graph, name, id_cast):
    def compute_summary(device):
        db.run_sql(f"SET graphrank.device = {device}")
        if "betweenness" in name:  # Some of so many scores would round differently in a digest.
            total = db.run_sql(
                f"SELECT sum(rank * length(cid)) FROM {format_call(name, large_graph, id_cast)}"
            )
            return pytest.approx(float(total), rel=1e-9) if device == "cpu" else float(total)
        return db.run_sql(build_digest_query(name, large_graph, id_cast))

    assert compute_summary("cpu") == compute_summary("gpu")
    assert db.fetch_last_run()["device"] == "gpu"

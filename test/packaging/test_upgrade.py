"""A database created with each released version is updated, dumped and restored."""

import re
import subprocess
from contextlib import contextmanager

import pytest

from database import Connection, SqlError
from support.documentation import read_sql_blocks

RELEASED_VERSIONS = ["0.1", "0.2"]
REFRESH_CALL = "SELECT * FROM graphrank.materialize('ranks', $$SELECT * FROM graphrank.pagerank('links')$$)"
STORED_CALLS = {
    "0.1": [
        "pagerank('public.links')",
        "pagerank('public.links', id_type => NULL::account, seeds => '{1}', top => 2)",
        "pagerank('public.links', seeds => (SELECT array_agg(src) FROM links WHERE false)::text)",
        "cyber_rank('SELECT src, dst, 1 FROM public.links', 'VALUES (1, 1)', NULL::bigint)",
        "betweenness('public.links', sources => nullif('', ''))",
    ],
    "0.2": [
        "bfs('public.links', 1, NULL::int)",
        "sssp('SELECT src, dst, 2 FROM public.links', '1', directed => false)",
        "components('public.links', nodes => '{9}')",
        "embed('public.links', dimensions => 2, epochs => 1)",
    ],
}


@contextmanager
def create_database(db, name):
    db.run_statements(f"CREATE DATABASE {name}", f"ALTER DATABASE {name} SET graphrank.threads = 1")
    db.run_sql(f"ALTER DATABASE {name} SET graphrank.device = cpu")
    try:
        with Connection(f"dbname={name}") as connection:
            yield connection
    finally:
        db.run_sql(f"DROP DATABASE {name} WITH (FORCE)")


def copy_database(source, destination):
    dump = subprocess.check_output(["pg_dump", "--format=custom", source])
    subprocess.run(["pg_restore", "--exit-on-error", "-d", destination], input=dump, check=True)


@pytest.mark.parametrize("version", RELEASED_VERSIONS)
def test_stored_tables_and_views_survive(db, version):
    calls = [
        call for first_version, calls in STORED_CALLS.items() if first_version <= version for call in calls
    ]
    with create_database(db, "old") as old, create_database(db, "restored") as restored:
        old.run_sql(f"CREATE EXTENSION graphrank VERSION '{version}'; CREATE DOMAIN account AS bigint")
        old.run_sql("CREATE TABLE links AS SELECT n AS src, n + 1 AS dst FROM generate_series(1, 2) n")
        old.run_sql("CREATE VIEW runs AS SELECT * FROM graphrank.last_run()")
        old.run_sql("CREATE VIEW totals AS SELECT target, total FROM graphrank.refreshes")
        for index, call in enumerate(calls):
            old.run_sql(f"CREATE VIEW view_{index} AS SELECT * FROM graphrank.{call}")
            old.run_sql(f"CREATE MATERIALIZED VIEW materialized_{index} AS SELECT * FROM graphrank.{call}")
        assert old.run_sql(REFRESH_CALL) == "3|3|0|0"
        views = [f"{kind}_{index}" for index in range(len(calls)) for kind in ("view", "materialized")]
        query = ";".join(f"SELECT pg_typeof(cid), * FROM {view} ORDER BY cid" for view in views)
        expected = old.run_sql(query)

        old.run_sql("ALTER EXTENSION graphrank UPDATE")
        copy_database("old", "restored")
        for database in (old, restored):
            database.run_sql(
                ";".join(f"REFRESH MATERIALIZED VIEW materialized_{i}" for i in range(len(calls)))
            )
            assert database.run_sql(query) == expected
            assert database.run_sql("TABLE totals") == "ranks|3"
            assert database.run_sql(REFRESH_CALL) == "3|0|0|0"
            assert database.run_sql("SELECT count(*) FROM graphrank.bfs('links', 1)") == "3"
            assert database.run_sql("SELECT algorithm FROM runs") == "bfs"


def dump_extension_members(database):
    """Returns the definition, comment and privileges of each member, without OIDs."""
    dump = subprocess.check_output(["pg_dump", "--schema-only", "--binary-upgrade", database], text=True)
    return [line for line in dump.splitlines() if not re.search(r"^--|^\\|binary_upgrade_set", line)]


@pytest.mark.parametrize("version", RELEASED_VERSIONS)
def test_the_install_and_upgrade_scripts_give_the_same_catalog(db, version):
    with create_database(db, "old") as old, create_database(db, "installed") as installed:
        old.run_statements(
            f"CREATE EXTENSION graphrank VERSION '{version}'", "ALTER EXTENSION graphrank UPDATE"
        )
        installed.run_sql("CREATE EXTENSION graphrank")
        expected = dump_extension_members("installed")
        assert any("CREATE FUNCTION graphrank.pagerank(" in line for line in expected)
        assert dump_extension_members("old") == expected


def test_revoked_functions_stay_revoked(db):
    with create_database(db, "old") as old, create_database(db, "restored") as restored:
        old.run_sql("CREATE EXTENSION graphrank VERSION '0.2'")
        for signature in ("components(text, text)", "components(text, anyelement, text)"):
            old.run_sql(f"REVOKE ALL ON FUNCTION graphrank.{signature} FROM PUBLIC")
            old.run_sql(f"GRANT EXECUTE ON FUNCTION graphrank.{signature} TO pg_monitor")
        old.run_sql("ALTER EXTENSION graphrank UPDATE")
        copy_database("old", "restored")
        for database in (old, restored):
            for arguments in ("", ", id_type => NULL::int", ", nodes => '{1}'"):
                query = f"SELECT count(*) FROM graphrank.components('VALUES (1, 2)'{arguments})"
                assert database.run_sql(f"SET ROLE pg_monitor; {query}") == "2"
                with pytest.raises(SqlError, match="permission denied for function components"):
                    database.run_sql(f"SET ROLE pg_signal_backend; {query}")


def test_the_documented_materialized_view_restores_after_its_inputs(db):
    with create_database(db, "old") as old, create_database(db, "restored") as restored:
        old.run_sql("CREATE EXTENSION graphrank")
        old.run_sql("CREATE MATERIALIZED VIEW cyberlinks AS SELECT 1 AS src, 2 AS dst, 3 AS neuron")
        old.run_sql("CREATE MATERIALIZED VIEW stakes AS SELECT 3 AS neuron, 1 AS stake")
        old.run_sql(read_sql_blocks("docs/refreshing.md")[-1])
        old.run_sql("CREATE VIEW new_signature AS SELECT * FROM graphrank.pagerank('cyberlinks', seeds => 1)")
        copy_database("old", "restored")
        for view in ("rank_view", "new_signature"):
            assert (
                restored.run_sql(f"TABLE {view} ORDER BY cid")
                == old.run_sql(f"TABLE {view} ORDER BY cid")
                != ""
            )

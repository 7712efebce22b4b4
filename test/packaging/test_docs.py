"""The SQL examples of the README and the recipes, run unmodified."""

import pytest

from support.documentation import read_sql_blocks
from support.graphs import load_table
from support.reference import compute_reference_cyber_rank


def test_readme_example(db):
    (block,) = read_sql_blocks("README.md")
    expected = [
        line.removeprefix("--").replace(" ", "") for line in block.splitlines() if line.startswith("--")
    ]
    assert db.run_sql(block).splitlines() == expected


def test_route_in_the_reference(db):
    load_table(db, "roads", "src int, dst int, cost int", [(1, 42, 9), (1, 7, 2), (7, 42, 3), (7, 8, 1)])
    (block,) = (block for block in read_sql_blocks("docs/reference.md") if "route" in block)
    assert db.run_sql(block).split() == ["42|5", "7|2", "1|0"]


def test_cyberindex_recipe(db):
    db.run_sql("CREATE TYPE coin AS (denom text, amount text)")
    links = [
        ("Qa", "Qb", "n1"),
        ("Qa", "Qc", "n2"),
        ("Qa", "Qc", "n2"),
        ("Qb", "Qc", "n3"),
        ("Qb", "Qa", "n1"),
        ("Qd", "Qa", "n4"),
        ("Qa", "Qd", "n3"),
    ]
    load_table(
        db,
        "cyberlinks",
        "id serial, particle_from varchar(256), particle_to varchar(256), neuron text, timestamp timestamp,"
        "height bigint, transaction_hash text",
        [(i, *link, "2021-11-06", i, "hash") for i, link in enumerate(links)],
    )
    balances = [
        ("n1", '{"(milliampere,1000)","(boot,99999)"}', 1),
        ("n2", '{"(milliampere,301)"}', 1),
        ("n4", "{}", 1),
    ]
    load_table(db, "account_balance", "address text, coins coin[], height bigint", balances)
    routes = [
        (1, "n1", "n2", '{"(millivolt,5)","(milliampere,50)"}'),
        (2, "n1", "n3", '{"(milliampere,77)"}'),
    ]
    load_table(db, "routes", "id serial, source text, destination text, value coin[]", routes)
    expected = compute_reference_cyber_rank(links, [("n1", 1000), ("n2", 351), ("n3", 77)], chain_rules=True)

    *setup_blocks, top, search, backlinks = read_sql_blocks("docs/cyberindex.md")
    for block in setup_blocks:
        db.run_sql(block)
    for query, particles in ((top, expected), (search, ["Qb", "Qc", "Qd"]), (backlinks, ["Qb", "Qd"])):
        rows = db.fetch_rows(query.replace(":'particle'", "'Qa'").rstrip(";\n"))
        assert [row["cid"] for row in rows] == sorted(particles, key=expected.get, reverse=True)
        assert [row["rank"] for row in rows] == pytest.approx(
            [expected[row["cid"]] for row in rows], rel=1e-12
        )

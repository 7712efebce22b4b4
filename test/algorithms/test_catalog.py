"""scripts/algorithms.py and the C descriptors agree with the SQL declarations."""

import pytest

from algorithms import ALGORITHMS
from database import quote_literal
from support.calls import build_random_edges_query

# The functions with the suffix _0_2 are the signatures that stored views of earlier versions refer to.
SIGNATURES_QUERY = """
    SELECT proname AS function, proargnames[:pronargs - pronargdefaults] AS required,
           proargnames[pronargs - pronargdefaults + 1:pronargs] AS optional
    FROM pg_proc
    WHERE pronamespace = 'graphrank'::regnamespace AND proargnames[1] = 'links' AND proname !~ '_0_2$'"""
REQUIRED_ARGUMENTS = {"links": "links", "stakes": "VALUES (1, 2.5), (2, 7)", "source": "1"}


def test_algorithms_lists_every_graph_function(db):
    signatures = db.fetch_rows(SIGNATURES_QUERY)
    assert sorted(entry.function for entry in ALGORITHMS) == sorted({row["function"] for row in signatures})
    assert all(entry.test_calls for entry in ALGORITHMS)
    functions_with_top = {row["function"] for row in signatures if "top" in row["optional"]}
    assert {entry.function for entry in ALGORITHMS if entry.has_top} == functions_with_top


@pytest.mark.parametrize("function", [entry.function for entry in ALGORITHMS])
def test_a_null_optional_argument_equals_its_default(db, function):
    """An omitted argument takes the SQL default, and a NULL takes the C descriptor's."""
    edges = build_random_edges_query(40, 12)
    db.run_sql(f"CREATE TABLE links AS SELECT src, dst, n AS cost, n AS neuron FROM ({edges}) edges")
    db.run_sql("SET graphrank.device = cpu; SET graphrank.threads = 1")
    signatures = [row for row in db.fetch_rows(SIGNATURES_QUERY) if row["function"] == function]
    (text_signature,) = (row for row in signatures if "id_type" in row["optional"])
    required = [quote_literal(REQUIRED_ARGUMENTS[name]) for name in text_signature["required"]]

    def run_call(*arguments):
        call = f"graphrank.{function}({', '.join([*required, *arguments])})"
        return db.run_sql(f"SELECT * FROM {call} ORDER BY cid"), db.fetch_last_run()["iterations"]

    # The text overload and a typed one are declared separately.
    for id_type_arguments in ([], ["id_type => NULL::bigint"]):
        expected = run_call(*id_type_arguments)
        assert expected[0]
        for name in text_signature["optional"]:
            if name != "id_type" or not id_type_arguments:
                assert run_call(*id_type_arguments, f"{name} => NULL") == expected, name

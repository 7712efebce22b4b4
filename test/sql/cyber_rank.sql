\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE TABLE cyberlinks (src int, dst int, neuron int);
INSERT INTO cyberlinks VALUES (7, 2, 0), (1, 3, 2), (4, 3, 0), (4, 3, 1), (4, 3, 2), (2, 3, 0), (5, 4, 1),
    (0, 4, 1), (0, 4, 2), (1, 4, 1), (3, 6, 1);

-- The graph of go-cyber's kernel tests. The expected values are ranks times 10^15, with a tolerance of 1.
CREATE FUNCTION count_matching_ranks(stakes text, split boolean, node_3 bigint, node_4 bigint, node_6 bigint)
RETURNS bigint LANGUAGE sql AS $$
    SELECT count(*)
    FROM graphrank.cyber_rank('cyberlinks', stakes, NULL::int, chain_rules => true, split_stake => split)
    WHERE abs(trunc(rank * 1e15) - CASE cid WHEN 2 THEN 42656250000000 WHEN 3 THEN node_3 WHEN 4 THEN node_4
                                            WHEN 6 THEN node_6 ELSE 18750000000000 END) <= 1
$$;
SELECT count_matching_ranks('VALUES (0, 3), (1, 1), (2, 2)',
                            false, 127921875000000, 63906250000000, 135452343750000);
SELECT count_matching_ranks('VALUES (0, 3000), (1, 1000), (2, 2000)',
                            true, 128166642609699, 62274465935334, 135660396218244);

-- Duplicate links count once. A neuron's stakes are summed exactly. NULLs and neurons without links are ignored.
INSERT INTO cyberlinks SELECT * FROM cyberlinks WHERE src < 4;
SELECT count_matching_ranks($$VALUES (0, 1000), (0, 2000), (1, 1000), (1, NULL), (NULL, 5), (2, 2000), (9, 9)$$,
                            true, 128166642609699, 62274465935334, 135660396218244);
SELECT count_matching_ranks($$SELECT n, 0.001 FROM generate_series(0, 2) n, generate_series(1, (ARRAY[3000, 1000, 2000])[n + 1])$$,
                            false, 127921875000000, 63906250000000, 135452343750000);
SELECT count_matching_ranks('VALUES (0, 3e30), (1, 1e30), (2, 2e30)',
                            false, 127921875000000, 63906250000000, 135452343750000);
SELECT count_matching_ranks('VALUES (0, 3e300::float8), (1, 1e300), (2, 2e300)',
                            false, 127921875000000, 63906250000000, 135452343750000);
SELECT count_matching_ranks('VALUES (0, 3.9::real), (1, 1.5), (2, 2)',
                            false, 127921875000000, 63906250000000, 135452343750000);

-- With b = .05 and c = b + .85 b / 3, a's two links give c + .85 b w: w is 1/4 and 3/4, then 0 and 1.
CREATE VIEW fork AS SELECT * FROM (VALUES ('a', 'b', 'u'), ('a', 'c', 'v')) l(src, dst, neuron);
SELECT format_ranks($$cyber_rank('fork', 'VALUES (''u'', 0.5), (''v'', 1.5)')$$);
SELECT format_ranks($$cyber_rank('fork', 'VALUES (''u'', 0.5), (''v'', 1.5)', chain_rules => true)$$);
SELECT format_ranks($$cyber_rank('fork', 'VALUES (''v'', 1e-30)')$$);
-- A NULL neuron has no stake, and does not match the neuron 0 or ''.
SELECT format_ranks($$cyber_rank('VALUES (1, 2, NULL), (1, 3, 0)', 'VALUES (0, 5), (1, 5), (-1, 5), (NULL, 5)')$$);
SELECT format_ranks($$cyber_rank('VALUES (1, 2, NULL), (1, 3, '''')', 'VALUES ('''', 5), (NULL, 5)')$$);

SELECT format_ranks($$cyber_rank('fork', 'VALUES (''U'', 1)')$$);
SELECT format_ranks($$cyber_rank('fork', 'SELECT ''u'', 1 WHERE false')$$);
SELECT format_ranks($$cyber_rank('SELECT * FROM fork WHERE false', 'VALUES (''u'', 1)', nodes => '{a,b}')$$);

SELECT format_ranks($$cyber_rank('fork', 'VALUES (''u'', 5), (''u'', -1)')$$);
SELECT format_ranks($$cyber_rank('fork', 'VALUES (''u'', ''NaN''::numeric)')$$);
SELECT format_ranks($$cyber_rank('fork', 'VALUES (''u'', 1e308), (''u'', 1e308)')$$);
SELECT format_ranks($$cyber_rank('fork', 'VALUES (''u'', ''7'')')$$);
SELECT format_ranks($$cyber_rank('fork', 'VALUES (1, 7)')$$);
SELECT format_ranks($$cyber_rank('SELECT src, dst FROM fork', 'VALUES (1, 7)')$$);
SELECT format_ranks($$cyber_rank('fork', NULL)$$);

DROP TABLE cyberlinks CASCADE;

\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE FUNCTION make_costs(edge_list text, type text DEFAULT 'float8') RETURNS text LANGUAGE sql AS $$
    SELECT format('SELECT src, dst, weight::%s AS cost FROM (%s) l', type, make_links(edge_list))
$$;

-- A path of five nodes: 0, 3, 4, 3, 0. A full sample is exact, and self-links and duplicates have no effect.
SELECT format_ranks($$betweenness(make_links('ab bc cd de'))$$);
SELECT algorithm, nodes, links, iterations, residual FROM graphrank.last_run();
SELECT format_ranks($$betweenness(make_links('ab bc cd de'), directed => false, samples => 5)$$);
SELECT format_ranks($$betweenness(make_links('ab ba bb bc cd cd de'), directed => false, samples => 99)$$);
-- Normalized by 6 unordered pairs, and by 12 ordered pairs.
SELECT format_ranks($$betweenness(make_links('ab bc cd de'), directed => false, normalized => true)$$);
SELECT format_ranks($$betweenness(make_links('ab bc cd de'), normalized => true)$$);
-- From source a, 3, 2 and 1 shortest paths pass through b, c and d. Undirected scores are halved.
SELECT format_ranks($$betweenness(make_links('ab bc cd de'), sources => '{a,a}')$$);
SELECT format_ranks($$betweenness(make_links('ab bc cd de'), sources => '{a}', directed => false)$$);
SELECT format_ranks($$betweenness(make_links('ab bc'), sources => '{}')$$);

SELECT format_ranks($$betweenness(make_links('ab'), normalized => true)$$);
SELECT format_ranks($$betweenness(make_links('aa'), nodes => '{y,z}', directed => false)$$);
SELECT count(*) FROM graphrank.betweenness('SELECT 1, 2 WHERE false', samples => 2);
SELECT * FROM graphrank.betweenness('SELECT n, (n + 1) % 7 FROM generate_series(0, 6) n', NULL::int, top => 2);

-- Rounding error does not break a tie: a and b score .5 each. A difference of 1e-9 does.
SELECT format_ranks($$betweenness(make_costs('sa:.1 at:.2 sb:.15 bt:.15'))$$);
SELECT format_ranks($$betweenness(make_costs('sa:.1 at:.2 sb:.15 bt:.15', 'real'))$$);
SELECT format_ranks($$betweenness(make_costs('sa:.1 at:.2 sb:.15 bt:.15', 'numeric'))$$);
SELECT format_ranks($$betweenness(make_costs('sa:.1 at:.2 sb:.15 bt:.150000001'))$$);
-- Duplicate links count once, at their minimum cost.
SELECT format_ranks($$betweenness(make_costs('sa:1 at:1 sb:1 bt:7 bt:1 bt:1'))$$);
SELECT format_ranks($$betweenness('SELECT *, 1 AS cost FROM (VALUES (1, 2), (2, 4), (1, 3)) l UNION ALL
                            SELECT 4, 3, abs(n - 1234) + 1 FROM generate_series(1, 3000) n', directed => false)$$);
-- Costs that are absorbed in a floating-point sum, and costs whose sum overflows
SELECT format_ranks($$betweenness(make_costs('ab:1e20 bc:1 cb:1 cd:1e-300'))$$);
SELECT format_ranks($$betweenness(make_costs('sa:1e308 at:1e308 sb:1e308 bt:1.5e308'))$$);

SELECT format_ranks($$betweenness(make_costs('ab:0'))$$);
SELECT format_ranks($$betweenness(make_costs('ab:-2'))$$);
SELECT format_ranks($$betweenness(make_costs('ab:NULL'))$$);
SELECT format_ranks($$betweenness(make_links('ab:9 bc:9 ac:99'))$$);
SELECT format_ranks($$betweenness(make_links('ab'), samples => 1)$$);
SELECT format_ranks($$betweenness(make_links('ab'), samples => 2, sources => '{a}')$$);
SELECT format_ranks($$betweenness(make_links('ab'), sources => '{q}')$$);

-- In a chain of k diamonds junction i scores 9 i (k - i), although there are 2^k paths.
CREATE FUNCTION make_diamonds(k int, cost text) RETURNS text LANGUAGE sql AS $$
    SELECT format('SELECT 3 * i + s, 3 * i + d%s
                   FROM generate_series(0, %s) i, (VALUES (0, 1), (0, 2), (1, 3), (2, 3)) l(s, d)', cost, k - 1)
$$;
SELECT k, cost, count(*) FILTER (WHERE abs(rank - 9 * (cid / 3) * (k - cid / 3)) <= 1e-9 * rank)
FROM unnest('{15,70,1100}'::int[]) k, unnest(ARRAY['', ', 0.1 AS cost']) cost,
     graphrank.betweenness(make_diamonds(k, cost), NULL::int)
WHERE cid % 3 = 0
GROUP BY 1, 2 ORDER BY 1, 2;

-- A simple path beside the diamonds has a path count of 1 at the same depths. Node -n has 2500 - n descendants.
SELECT count(*) FILTER (WHERE rank = 2500 + cid), count(*) FILTER (WHERE rank = 3 * 1200 - cid AND cid % 3 = 0)
FROM graphrank.betweenness(make_diamonds(1200, '') || ' UNION ALL SELECT -n, -n - 1 FROM generate_series(0, 2499) n',
                           NULL::int, sources => '{0}');

\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

-- Rank is not lost at dangling nodes: .184417, .341171, .474412
SELECT format_ranks($$pagerank(make_links('ab bc'))$$);
-- An isolated node is ranked: .465116, .465116, .069767
SELECT format_ranks($$pagerank(make_links('ab ba'), nodes => '{z}')$$);
-- A self-link: .649123, .350877
SELECT format_ranks($$pagerank(make_links('aa ab ba'))$$);
-- Duplicate links are summed: .486486, .325676, .187838
SELECT format_ranks($$pagerank(make_links('ab ab ac ba ca'))$$);
SELECT format_ranks($$pagerank(make_links('ab:2 ac:1 ba:7 ca:0.001'))$$);
-- Each source's weights have their own scale.
SELECT format_ranks($$pagerank(make_links('ab:1.6e308 ac:0.8e308 ba:1e-300 ca:5e-324'))$$);
-- A node whose links all have weight 0 is dangling, as c is in the first case.
SELECT format_ranks($$pagerank(make_links('ab:1 bc:1 ca:0 cb:-0'))$$);

-- Undirected, a self-link is not duplicated: the same as aa ab ba.
SELECT format_ranks($$pagerank(make_links('aa ab'), directed => false)$$);

-- From a, along a chain: 1, d and d^2 over their sum. z is unreachable.
SELECT format_ranks($$pagerank(make_links('ab bc za'), seeds => '{a}')$$);
SELECT rank FROM graphrank.pagerank(make_links('ab bc za yz zy'), seeds => '{a}') WHERE cid = 'y';
-- Without damping the ranks are the teleport probabilities. Duplicate seeds count once, and their weights are summed.
SELECT format_ranks($$pagerank(make_links('ab bc'), seeds => '{a,a,b,NULL}', damping => 0)$$);
SELECT format_ranks($$pagerank(make_links('ab bc'), damping => 0,
    seeds => 'SELECT * FROM (VALUES (''a'', 1), (''a'', 2), (''b'', 1), (''c'', 0)) s(id, weight)')$$);
SELECT format_ranks($$pagerank(make_links('ab'), seeds => '{a,q}')$$);
SELECT format_ranks($$pagerank(make_links('ab'), seeds => '{}')$$);
SELECT format_ranks($$pagerank(make_links('ab'), seeds => 'SELECT ''a'' AS id, 0 AS weight')$$);
SELECT format_ranks($$pagerank(make_links('ab'), seeds => 'SELECT ''a'' AS id, -1 AS weight')$$);

-- Invalid weights
SELECT format_ranks($$pagerank(make_links('ab:-1 ac:2'))$$);
SELECT format_ranks($$pagerank(make_links('ab:NULL ba:1'))$$);
SELECT format_ranks($$pagerank(make_links('ab:NaN'))$$);
SELECT format_ranks($$pagerank(make_links('ab:Infinity'))$$);
SELECT format_ranks($$pagerank('SELECT 1, 2, -0.50 AS weight')$$);

-- One power iteration from 1/2 each: a gets .075 + .85 / 4.
SELECT format_ranks($$pagerank(make_links('ab'), tolerance => 0, max_iterations => 1)$$);
SELECT algorithm, nodes, links, iterations, round(residual::numeric, 6), workers, streamed, fallback
FROM graphrank.last_run();
SELECT format_ranks($$pagerank(make_links('ab bc'), max_iterations => 2)$$);

-- A million separate copies of ab ba ca: .486486, .463514 and .05, each over a million.
SELECT cid % 3, count(*), round(min(rank)::numeric * 1000000, 6), round(max(rank)::numeric * 1000000, 6)
FROM graphrank.pagerank($$
    SELECT 3 * n + s, 3 * n + d FROM generate_series(0, 999999) n, (VALUES (0, 1), (1, 0), (2, 0)) l(s, d)
$$, id_type => NULL::int)
GROUP BY 1 ORDER BY 1;

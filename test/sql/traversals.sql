\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE FUNCTION make_cost_links(edge_list text) RETURNS text LANGUAGE sql AS $$
    SELECT format('SELECT src, dst, weight AS cost FROM (%s) l', make_links(edge_list))
$$;

-- d has the same depth through b and c, so its parent is b, the smaller id. z is unreachable.
SELECT * FROM graphrank.bfs(make_links('ac ab cd bd de za aa ab'), 'a') ORDER BY 1;
SELECT algorithm, nodes, links, iterations, streamed, fallback FROM graphrank.last_run();
SELECT * FROM graphrank.bfs(make_links('ac ab cd bd de za'), 'a', directed => false, max_depth => 1) ORDER BY 1;
SELECT * FROM graphrank.bfs(make_links('ab'), 'a', max_depth => 0);
SELECT * FROM graphrank.bfs(make_links('ab'), 'z', nodes => '{z}');
SELECT * FROM graphrank.bfs('VALUES (1, NULL::int)', 1);

-- Integers order as numbers, and text byte by byte.
SELECT * FROM graphrank.bfs('VALUES (0, 10), (0, 9), (10, 5), (9, 5), (0, -3), (-3, 7), (9, 7)', 0, NULL::int) ORDER BY 1;
SELECT * FROM graphrank.components($$VALUES ('9', '10'), ('a', 'B'), ('é', 'z'), ('', 'x')$$) ORDER BY cid COLLATE "C";
SELECT * FROM graphrank.components('VALUES (3, 2), (-1, 2), (7, 7), (8, NULL)', NULL::smallint, nodes => '{9}') ORDER BY 1;
SELECT count(*) FROM graphrank.components('SELECT 1, 2 WHERE false');

-- The source may be of any type of the ids' kind, or text.
CREATE DOMAIN person AS bigint;
SELECT count(*) FROM graphrank.bfs('VALUES (1, 2)', '1')
UNION ALL SELECT count(*) FROM graphrank.bfs('VALUES (1, 2)', 1::smallint)
UNION ALL SELECT count(*) FROM graphrank.bfs('VALUES (1, 2)', 1::person, NULL::person)
UNION ALL SELECT count(*) FROM graphrank.bfs($$VALUES ('it''s \', 'b')$$, 'it''s \'::varchar)
UNION ALL SELECT count(*) FROM graphrank.bfs($$VALUES ('\x00'::bytea, ''::bytea)$$, '\x00'::bytea)
UNION ALL SELECT count(*) FROM graphrank.bfs($$SELECT md5('a')::uuid, md5('b')::uuid$$, upper(md5('a')));
SELECT start, count(*) FROM unnest('{a,b}'::text[]) start, graphrank.bfs(make_links('ab bc'), start) GROUP BY 1 ORDER BY 1;

-- Duplicate links count at their minimum cost, and distances are compared exactly: .1 + .2 is more than .15 + .15.
SELECT * FROM graphrank.sssp(make_cost_links('sa:.1 at:.2 sb:.15 bt:.15 sb:9'), 's') ORDER BY 1;
SELECT * FROM graphrank.sssp('VALUES (1, 2, 5), (3, 2, 1), (1, 3, 1)', 2, NULL::int, directed => false) ORDER BY 1;
-- A zero-cost link can be on a shortest path, but parents never form a cycle.
SELECT * FROM graphrank.sssp(make_cost_links('sa:1 sb:1 ab:0 bb:0'), 's') ORDER BY 1;
SELECT * FROM graphrank.sssp(make_cost_links('sc:0 cb:0 ba:0'), 's', directed => false) ORDER BY 1;
SELECT * FROM graphrank.sssp(make_cost_links('sc:1e30 cb:1 ba:1'), 's', directed => false) ORDER BY 1;

SELECT * FROM graphrank.materialize('stored_components', $$SELECT * FROM graphrank.components(make_links('ab cd'))$$);
SELECT * FROM graphrank.materialize('stored_depths', $$SELECT * FROM graphrank.bfs(make_links('ab bc'), 'b')$$);
SELECT * FROM stored_depths ORDER BY 1;

SELECT * FROM graphrank.bfs(make_links('ab'), 'q');
SELECT * FROM graphrank.sssp('SELECT 1, 2, 3 WHERE false', 1);
SELECT * FROM graphrank.bfs(make_links('ab'), NULL);
SELECT * FROM graphrank.bfs(make_links('ab'), 1);
SELECT * FROM graphrank.bfs('VALUES (1, 2)', 1.0);
SELECT * FROM graphrank.bfs('VALUES (1, 2)', 'one');
SELECT * FROM graphrank.bfs('VALUES (1, 2)', 1, 3);
SELECT * FROM graphrank.bfs('VALUES (1, 2)', 1, max_depth => -1);
SELECT count(*) FROM graphrank.bfs(make_cost_links('ab:3'), 'a');
SELECT * FROM graphrank.sssp(make_links('ab'), 'a');
SELECT * FROM graphrank.sssp(make_links('ab:3'), 'a');
SELECT * FROM graphrank.sssp(make_cost_links('ab:-1'), 'a');
SELECT * FROM graphrank.sssp(make_cost_links('ab:NULL'), 'a');
SELECT * FROM graphrank.sssp(make_cost_links('ab:1e308 bc:1e308 cd:1'), 'a');

\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

-- NULL means the default.
SELECT format_ranks($$pagerank(make_links('ab bc'), NULL::text, NULL, NULL, NULL, NULL, NULL, NULL)$$);
SELECT format_ranks($$cyber_rank('VALUES (1, 2, 3)', 'VALUES (3, 1)', nodes => NULL, damping => NULL, tolerance => NULL,
                          max_iterations => NULL, split_stake => NULL, chain_rules => NULL, top => NULL)$$);

SELECT format_ranks($$pagerank(make_links('ab'), damping => 1)$$);
SELECT format_ranks($$pagerank(make_links('ab'), damping => -0.1)$$);
SELECT format_ranks($$pagerank(make_links('ab'), damping => 'NaN')$$);
SELECT format_ranks($$pagerank(make_links('ab'), tolerance => -1)$$);
SELECT format_ranks($$pagerank(make_links('ab'), tolerance => 'Infinity')$$);
SELECT format_ranks($$pagerank(make_links('ab'), max_iterations => 0)$$);
SELECT format_ranks($$pagerank(make_links('ab'), top => -1)$$);

SELECT top, (SELECT string_agg(cid, ' ') FROM graphrank.pagerank(make_links('dc bc ac'), top => top))
FROM unnest('{0,1,2,4,9223372036854775807}'::bigint[]) top;

-- top returns a prefix of the full sort order, even with many ties.
CREATE VIEW tree AS SELECT n AS src, n / 3 AS dst FROM generate_series(1, 5000) n;
SELECT top, ARRAY(SELECT cid FROM graphrank.pagerank('tree', NULL::int, top => top))
          = ARRAY(SELECT cid FROM graphrank.pagerank('tree', NULL::int) ORDER BY rank DESC, cid LIMIT top)
FROM unnest('{1,100,2000,5001}'::int[]) top;

SELECT device, usable = (reason IS NULL), usable = (memory_bytes IS NOT NULL) FROM graphrank.devices();

SET graphrank.memory_limit = '64kB';
SELECT count(*) FROM graphrank.pagerank('tree');
RESET graphrank.memory_limit;
SELECT count(*) FROM graphrank.pagerank('tree');

\c
SELECT count(*) FROM graphrank.last_run();

\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

-- Gaps in ids are not nodes, and no value is reserved.
SELECT format_ranks($$pagerank('VALUES (7, 9000000000), (9000000000, 7)')$$);
SELECT cid FROM graphrank.pagerank($$
    VALUES (0, 1), (1, -1), (-1, 9223372036854775807), (9223372036854775807, -9223372036854775808),
           (-9223372036854775808, 0)
$$, top => 9);
SELECT format_ranks($$pagerank('SELECT (-1)::smallint, (-1)::bigint', nodes => 'SELECT -1')$$);

-- Distinct text ids are never merged, and ties are ordered bytewise.
SELECT cid, round(rank::numeric, 6) FROM graphrank.pagerank($$VALUES ('1', '01'), ('01', 'é'), ('é', '1')$$, top => 3);
SELECT quote_literal(cid)
FROM graphrank.pagerank($$VALUES ('a', 'a '), ('a ', 'B'), ('B', ''), ('', 'a'::varchar(3))$$, top => 4);

CREATE VIEW uuids AS SELECT 'a0000000-0000-0000-0000-000000000001'::uuid AS src, '00000000-0000-0000-0000-000000000002'::uuid AS dst;
CREATE VIEW byteas AS SELECT '\x0000'::bytea AS src, '\x00'::bytea AS dst;
SELECT format_ranks($$pagerank('uuids')$$);
SELECT format_ranks($$pagerank('byteas')$$);

-- Text in nodes and seeds is parsed as the links' type.
SELECT format_ranks($$pagerank('uuids', NULL::uuid, seeds => '{A0000000000000000000000000000001}')$$);
SELECT format_ranks($$pagerank('byteas', NULL::bytea, nodes => ARRAY['\x00', '\xff']::bytea[]::text)$$);
SELECT format_ranks($$pagerank('VALUES (1, 2)', nodes => 'VALUES (''01''), ('' 2'')')$$);
SELECT format_ranks($$pagerank('VALUES (1, 2)', nodes => '{one}')$$);
SELECT format_ranks($$pagerank('uuids', seeds => '{00000000-0000-0000-0000-000000000003}')$$);

-- Mixed kinds, and types that are not ids
SELECT format_ranks($$pagerank('SELECT 1, ''2''')$$);
SELECT format_ranks($$pagerank(make_links('ab'), nodes => 'SELECT 1')$$);
SELECT format_ranks($$pagerank('SELECT 1.0 AS src, 1.00 AS dst')$$);
SELECT format_ranks($$pagerank('SELECT ''a''::char(3) AS src, ''b''::char(3) AS dst')$$);

-- Long ids, stored compressed and out of line
CREATE TABLE long_ids AS
SELECT repeat('x', 65535) AS src, (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 2000) n) AS dst
FROM generate_series(1, 5);
SELECT length(cid), cid IN (SELECT src FROM long_ids UNION SELECT dst FROM long_ids)
FROM graphrank.pagerank('long_ids', top => 5);
SELECT format_ranks($$pagerank('SELECT src || ''x'', dst FROM long_ids')$$);

-- id_type
CREATE DOMAIN account AS bigint CHECK (VALUE < 3);
CREATE DOMAIN initial AS varchar(1);
SELECT pg_typeof(cid), cid FROM graphrank.pagerank('VALUES (1, -2)', top => 1);
SELECT pg_typeof(cid), cid FROM graphrank.pagerank('VALUES (1, -2)', id_type => NULL::smallint, top => 1);
SELECT pg_typeof(cid), cid FROM graphrank.pagerank('VALUES (1, -2)', id_type => NULL::varchar, top => 1);
SELECT pg_typeof(cid), cid FROM graphrank.pagerank('VALUES (1::account, 2::account)', id_type => NULL::account, top => 1);
SELECT pg_typeof(cid), cid FROM graphrank.pagerank('uuids', id_type => NULL::uuid, top => 1);
SELECT cid FROM graphrank.pagerank_0_2('VALUES (1, 3)', id_type => NULL::account);
SELECT cid FROM graphrank.pagerank_0_2('VALUES (1, 33)', id_type => NULL::initial);
SELECT cid FROM graphrank.pagerank('VALUES (1, 9000000000)', id_type => NULL::int);
SELECT cid FROM graphrank.pagerank(make_links('12'), id_type => NULL::int);
SELECT cid FROM graphrank.pagerank('VALUES (1, 2)', id_type => NULL::numeric);
SELECT cid FROM graphrank.pagerank('VALUES (1, 2)', 0.5);

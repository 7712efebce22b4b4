\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

-- Every successful call here ranks 1 -> 2, which gives 1 .350877 and 2 .649123.
CREATE TABLE standard_names (note text, dropped int, dst int, src smallint);
ALTER TABLE standard_names DROP COLUMN dropped;
INSERT INTO standard_names VALUES ('x', 2, 1);
CREATE VIEW mixed_case_names AS SELECT 2 AS "TARGET", 1 AS "Source";
CREATE MATERIALIZED VIEW particles AS SELECT 1 AS particle_from, 2 AS particle_to, 5 AS cost;
SELECT format_ranks($$pagerank('standard_names')$$);
SELECT format_ranks($$pagerank('mixed_case_names')$$);
SELECT format_ranks($$pagerank('particles')$$);

-- In a query, columns with unrecognized names are assigned by position.
SELECT format_ranks($$pagerank('SELECT 1, 2')$$);
SELECT format_ranks($$pagerank('SELECT 1 AS id, 2 AS id')$$);
SELECT format_ranks($$pagerank('SELECT 2 AS b, 1 AS src')$$);
SELECT format_ranks($$pagerank('SELECT 9 AS weight, 1 AS a, 2 AS b')$$);
SELECT format_ranks($$pagerank('SELECT 1 AS a, 9 AS cost, 2 AS b')$$);
SELECT format_ranks($$pagerank('SELECT * FROM standard_names')$$);
SELECT format_ranks($$pagerank('SELECT 2 AS src, 1 AS dst')$$) = format_ranks($$pagerank('SELECT dst AS src, src AS dst FROM standard_names')$$);

CREATE TABLE payments (id int, payer int, payee int, amount money);
SELECT format_ranks($$pagerank('payments')$$);
CREATE TABLE pairs (a int, "B b" int);
SELECT format_ranks($$pagerank('pairs')$$);
CREATE TABLE unpaired (source text, dst text);
SELECT format_ranks($$pagerank('unpaired')$$);
SELECT format_ranks($$pagerank('SELECT 1 AS a, 2 AS b, 3 AS c')$$);
SELECT format_ranks($$pagerank('SELECT 1 AS src, 2 AS cost')$$);
SELECT format_ranks($$pagerank('SELECT FROM standard_names')$$);
SELECT format_ranks($$pagerank('SELECT 1 AS src, 2 AS dst, 3 AS source')$$);
SELECT format_ranks($$pagerank('SELECT 1 AS src, 2 AS dst, 3 AS "SRC"')$$);
SELECT format_ranks($$pagerank('SELECT 1, 2, 3 AS weight, 4 AS weight')$$);
SELECT format_ranks($$pagerank('standard_names', nodes => 'SELECT 1 AS id, 2 AS cid')$$);
SELECT format_ranks($$pagerank('SELECT payer, payee, amount AS weight FROM payments')$$);

-- Weights of any numeric type: 2 and 1 give .486486, .325676, .187838.
CREATE DOMAIN strength AS numeric CHECK (VALUE > 0);
SELECT type, format_ranks(format($$pagerank('SELECT s, d, w::%s AS weight
                                      FROM (VALUES (1, 2, 2), (1, 3, 1), (2, 1, 1), (3, 1, 1)) l(s, d, w)')$$, type))
FROM unnest('{smallint,integer,bigint,real,float8,numeric,strength}'::text[]) type;

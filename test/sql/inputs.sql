\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

-- Every successful call here ranks 1 -> 2, unless it says otherwise.
CREATE SCHEMA "Odd schema";
CREATE TABLE "Odd schema"."x""; DROP TABLE (y); --" AS SELECT 1 AS src, 2 AS dst;
CREATE TABLE "order" AS SELECT 1 AS src, 2 AS dst;
CREATE TEMP TABLE temp_links AS SELECT 1 AS src, 2 AS dst;
CREATE TABLE partitioned (src int, dst int) PARTITION BY LIST (src);
CREATE TABLE default_partition PARTITION OF partitioned DEFAULT;
INSERT INTO partitioned VALUES (1, 2);

SELECT format_ranks(format('pagerank(%L)', input)) FROM unnest(ARRAY[
    '"Odd schema"."x""; DROP TABLE (y); --"', ' PUBLIC . Partitioned ', '"order"', 'temp_links', 'pg_temp.temp_links',
    'TABLE partitioned', 'VALUES(1,2)', '(SELECT 1, 2)', 'WITH l AS (SELECT 1, 2) TABLE l', 'SELECT 1, 2;',
    'SELECT 1, 2 -- é)', '/* é */ SELECT 1, 2; -- done', 'SELECT * FROM partitioned ORDER BY 1 LIMIT 1'
]) input;

SELECT format_ranks($$pagerank('missing')$$);
SELECT format_ranks($$pagerank('')$$);
SELECT format_ranks($$pagerank(NULL)$$);
SELECT format_ranks($$pagerank('{1,2}')$$);
SELECT format_ranks($$pagerank('SELECT 1, 2) AS l(c1, c2) --')$$);

-- An input cannot write to the database.
CREATE FUNCTION delete_rows() RETURNS int LANGUAGE sql AS 'DELETE FROM partitioned RETURNING 1';
SELECT format_ranks($$pagerank('SELECT 1, 2; DELETE FROM partitioned')$$);
SELECT format_ranks($$pagerank('DELETE FROM partitioned RETURNING *')$$);
SELECT format_ranks($$pagerank('WITH d AS (DELETE FROM partitioned RETURNING *) TABLE d')$$);
SELECT format_ranks($$pagerank('SELECT * INTO copied FROM partitioned')$$);
SELECT format_ranks($$pagerank('SELECT * FROM partitioned FOR UPDATE')$$);
SELECT format_ranks($$pagerank('SELECT delete_rows(), 2')$$);
CREATE FUNCTION delete_rows_in_planner() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN delete_rows(); END';
SELECT format_ranks($$pagerank('SELECT delete_rows_in_planner(), 2')$$);
SELECT count(*) FROM partitioned;

-- A transaction sees its own rows, and can write again afterwards.
BEGIN;
INSERT INTO partitioned VALUES (2, 1);
SELECT format_ranks($$pagerank('partitioned')$$);
DELETE FROM partitioned WHERE src = 2;
COMMIT;
BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY;
SELECT format_ranks($$pagerank('partitioned')$$);
COMMIT;

-- A row with one NULL endpoint adds its other endpoint: 3 and 4 are isolated nodes.
SELECT format_ranks($$pagerank('SELECT * FROM (VALUES (1, 2, 1), (3, NULL, NULL), (NULL, 4, 1), (NULL, NULL, NULL)) l(src, dst, weight)')$$);
SELECT nodes, links FROM graphrank.last_run();
SELECT format_ranks($$pagerank('partitioned', nodes => '{1,3,3,4,NULL}')$$);
SELECT format_ranks($$pagerank('VALUES (''a'', NULL), (NULL, ''b'')')$$);
SELECT count(*) FROM graphrank.pagerank('SELECT * FROM partitioned WHERE false');
SELECT nodes, links, iterations FROM graphrank.last_run();

-- Twice in a query, and inside its own input
SELECT count(*) FROM graphrank.pagerank('partitioned') a JOIN graphrank.pagerank('temp_links') b USING (cid, rank);
SELECT format_ranks($$pagerank('SELECT 1, cid FROM graphrank.pagerank(''partitioned'', NULL::int, top => 1)')$$);

-- The internal aggregate collect cannot be called directly.
SELECT graphrank.collect(1, 2);
SELECT format_ranks($$pagerank('SELECT 1, 2 FROM (SELECT graphrank.collect(''a''::text, 2)) c WHERE collect IS NULL')$$);

\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE TABLE source_rows (cid int, rank float8, note text);
INSERT INTO source_rows VALUES (3, 30, 'c'), (1, 10, 'a'), (2, 20, NULL);

-- The counts are total, inserted, updated and deleted.
SELECT * FROM graphrank.materialize('stored', 'TABLE source_rows;');
SELECT indexdef FROM pg_indexes WHERE tablename = 'stored' ORDER BY 1;
CREATE VIEW differences AS
SELECT count(*) FROM ((TABLE stored EXCEPT ALL TABLE source_rows) UNION ALL (TABLE source_rows EXCEPT ALL TABLE stored)) rows;
SELECT target, total, now() - refreshed_at BETWEEN duration AND '1 minute' FROM graphrank.refreshes;

-- Only changed rows are written.
CREATE TABLE versions AS SELECT cid, xmin AS version FROM stored;
SELECT * FROM graphrank.materialize('stored', 'TABLE source_rows');
UPDATE source_rows SET note = 'b' WHERE cid = 2;
UPDATE source_rows SET cid = -4 WHERE cid = 3;
SELECT * FROM graphrank.materialize('public.STORED', 'TABLE source_rows');
TABLE differences;
SELECT cid FROM stored JOIN versions USING (cid) WHERE stored.xmin = version;

-- min_change is relative to the stored value, so small changes accumulate. Other columns must be equal.
UPDATE source_rows SET rank = rank * 1.006;
SELECT * FROM graphrank.materialize('stored', 'TABLE source_rows', min_change => 0.01);
UPDATE source_rows SET note = NULL WHERE cid = 1;
SELECT * FROM graphrank.materialize('stored', 'TABLE source_rows', min_change => 0.01);
UPDATE source_rows SET rank = rank * 1.006;
SELECT * FROM graphrank.materialize('stored', 'TABLE source_rows', min_change => 0.01);
SELECT graphrank.materialize('special_values', format('SELECT 1 AS id, %L::float8 AS x', x), 0.01)
FROM unnest('{0,1e-300,Infinity,Infinity,1,NaN,NaN,NULL,NULL,1}'::text[]) x;

SELECT * FROM graphrank.materialize('stored', 'TABLE source_rows');

-- Each of these calls fails, and leaves the rows unchanged.
SELECT graphrank.materialize('stored', 'TABLE source_rows UNION ALL SELECT NULL, 1, NULL');
SELECT graphrank.materialize('stored', 'TABLE source_rows UNION ALL SELECT 2, 1, NULL');
SELECT graphrank.materialize('stored', 'TABLE source_rows LIMIT 0');
SELECT graphrank.materialize('stored', 'SELECT cid, rank FROM source_rows');
SELECT graphrank.materialize('stored', 'SELECT cid::bigint, rank, note FROM source_rows');
SELECT graphrank.materialize('stored', 'SELECT cid, rank AS score, note FROM source_rows');
SELECT graphrank.materialize('stored', 'SELECT cid, rank / (cid - 2) AS rank, note FROM source_rows');
SELECT graphrank.materialize('stored', 'DELETE FROM source_rows RETURNING *');
SELECT graphrank.materialize('stored', 'TABLE source_rows', min_change => -1);
SELECT graphrank.materialize('stored', NULL);
SELECT graphrank.materialize('stored; DROP TABLE source_rows', 'TABLE source_rows');
SELECT graphrank.materialize('source_rows', 'TABLE stored');
SELECT graphrank.materialize('differences', 'TABLE differences');
BEGIN READ ONLY;
SELECT graphrank.materialize('stored', 'TABLE source_rows');
ROLLBACK;
TABLE differences;
SELECT * FROM graphrank.materialize('stored', 'TABLE source_rows LIMIT 0', allow_empty => true);
SELECT * FROM graphrank.materialize('stored', 'TABLE source_rows LIMIT 0');
SELECT * FROM graphrank.materialize('stored', 'TABLE source_rows');

-- Keys that are equal but have different representations, and a first call that fails
SELECT graphrank.materialize('failed', 'VALUES (1.0), (1.00)');
SELECT to_regclass('failed') IS NULL;
SELECT graphrank.materialize('pg_temp.numeric_keys', 'SELECT 1.00 AS id, 1 AS rank');
SELECT graphrank.materialize('numeric_keys', 'SELECT 1.00 AS id, 2 AS rank UNION ALL SELECT 1.0, 3');

-- A rank that cannot be indexed, and two calls in one statement with one snapshot
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT graphrank.materialize('pg_temp.unordered', format('SELECT 1 AS id, to_json(%s) AS rank', n)) FROM generate_series(1, 3) n;
COMMIT;

-- Identity and generated columns. A cascade must not delete rows that the query returns.
SELECT graphrank.materialize('pg_temp.hierarchy', 'SELECT n AS id, 1 AS parent FROM generate_series(1, 3) n');
ALTER TABLE hierarchy ALTER id ADD GENERATED ALWAYS AS IDENTITY, ADD twice int GENERATED ALWAYS AS (2 * parent) STORED,
    ADD FOREIGN KEY (parent) REFERENCES hierarchy ON DELETE CASCADE;
SELECT graphrank.materialize('hierarchy', 'SELECT n AS id, 1 AS parent FROM generate_series(2, 3) n');
SELECT graphrank.materialize('hierarchy', 'SELECT n AS id, greatest(n - 1, 1) AS parent FROM generate_series(1, 4) n');
SELECT * FROM hierarchy ORDER BY id;
DISCARD TEMP;

-- Only the owner may refresh. Grants and policies are preserved.
CREATE ROLE regress_graphrank_reader;
GRANT ALL ON stored, source_rows TO regress_graphrank_reader;
ALTER TABLE stored ENABLE ROW LEVEL SECURITY;
CREATE POLICY positive ON stored FOR SELECT USING (cid > 0);
UPDATE source_rows SET rank = cid;
SELECT * FROM graphrank.materialize('stored', 'TABLE source_rows');
SET ROLE regress_graphrank_reader;
SELECT graphrank.materialize('stored', 'TABLE source_rows');
SELECT graphrank.materialize('graphrank.unauthorized', 'TABLE source_rows');
SELECT string_agg(rank::text, ' ' ORDER BY cid) FROM stored;
SELECT target FROM graphrank.refreshes;
RESET ROLE;
DROP OWNED BY regress_graphrank_reader;
DROP ROLE regress_graphrank_reader;

-- Triggers see exactly the changes, and constraints and other indexes are enforced.
CREATE FUNCTION log_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_LEVEL = 'ROW' THEN
        RAISE NOTICE '% % %', TG_OP, OLD, NEW;
    ELSE
        RAISE NOTICE '% rows updated', (SELECT count(*) FROM updated);
    END IF;
    RETURN NULL;
END
$$;
CREATE TRIGGER each_row AFTER INSERT OR UPDATE OR DELETE ON stored FOR EACH ROW EXECUTE FUNCTION log_change();
CREATE TRIGGER all_rows AFTER UPDATE ON stored REFERENCING NEW TABLE AS updated EXECUTE FUNCTION log_change();
UPDATE source_rows SET cid = 4 WHERE cid = -4;
UPDATE source_rows SET rank = 7 WHERE cid = 1;
SELECT * FROM graphrank.materialize('stored', 'TABLE source_rows');
DROP TRIGGER each_row ON stored;
DROP TRIGGER all_rows ON stored;
CREATE TRIGGER suppress_update BEFORE UPDATE ON stored FOR EACH ROW EXECUTE FUNCTION log_change();
SELECT graphrank.materialize('stored', 'SELECT cid, greatest(rank, 0) AS rank, note FROM source_rows');
DROP TRIGGER suppress_update ON stored;
CREATE UNIQUE INDEX ON stored (note);
SELECT graphrank.materialize('stored', 'SELECT cid, rank, ''same'' AS note FROM source_rows');
ALTER TABLE stored ADD CHECK (rank < 99);
SELECT graphrank.materialize('stored', 'SELECT cid, rank + 95 AS rank, note FROM source_rows');
TABLE differences;

-- Renamed, with columns dropped and added
DROP VIEW differences;
ALTER TABLE stored DROP note, ADD extra int DEFAULT 5;
ALTER TABLE stored RENAME TO "Stored ""now""";
SELECT * FROM graphrank.materialize('"Stored ""now"""', 'SELECT cid, rank, greatest(cid + 2, 5) AS extra FROM source_rows');
SELECT * FROM "Stored ""now""" ORDER BY cid;

-- Ranks, twice in one transaction. last_run() describes the graph function, not materialize.
BEGIN;
SELECT graphrank.materialize('pg_temp.ranked', $$SELECT * FROM graphrank.pagerank(make_links('ab bc'))$$);
SELECT graphrank.materialize('ranked', $$SELECT * FROM graphrank.pagerank(make_links('ab bc'))$$);
COMMIT;
SELECT algorithm FROM graphrank.last_run();

-- A function's rows may bypass the executor, but only if the query returns them unmodified.
SELECT graphrank.materialize('pg_temp.variant_' || n, format(query, $$graphrank.pagerank(make_links('ab bc'))$$))
FROM unnest(ARRAY['SELECT cid AS id, rank AS score FROM %s', 'SELECT rank, cid FROM %s', 'SELECT cid FROM %s',
                  'SELECT * FROM %s WHERE cid > ''a''', 'SELECT * FROM %s LIMIT 1', 'SELECT cid, -rank FROM %s',
                  'SELECT * FROM %s WITH ORDINALITY', 'SELECT * FROM unnest(ARRAY(SELECT cid FROM %s))'])
     WITH ORDINALITY q(query, n);
SELECT (SELECT count(*) FROM ranked JOIN variant_1 ON cid = id AND rank = score),
       (SELECT count(*) FROM ranked NATURAL JOIN variant_2),
       (SELECT count(*) FROM ranked NATURAL JOIN variant_6 WHERE rank = -"?column?"),
       (SELECT sum(ordinality) FROM variant_7);
DISCARD TEMP;
SELECT graphrank.materialize('progress_rows', 'SELECT algorithm, phase, pid = pg_backend_pid() AS is_own_backend FROM graphrank.progress');
TABLE progress_rows;

-- A forged marker causes no error in the view, and a dropped table is not listed.
COMMENT ON CONSTRAINT special_values_pkey ON special_values IS 'graphrank.materialize v1: refreshed_at=99999999999999999999 duration=1 total=1';
DROP TABLE progress_rows;
SELECT target FROM graphrank.refreshes;

\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE ROLE regress_graphrank_analyst;
CREATE TABLE restricted_links (src int, dst int, weight int, tenant text);
INSERT INTO restricted_links VALUES (1, 2, 1, 'regress_graphrank_analyst'), (8, 9, -42, 'someone else');
CREATE TABLE hidden (unguessable int);
GRANT SELECT (src, dst) ON restricted_links TO regress_graphrank_analyst;

SET ROLE regress_graphrank_analyst;
SELECT format_ranks($$pagerank('hidden')$$);
SELECT format_ranks($$pagerank('restricted_links')$$);
SELECT format_ranks($$pagerank('SELECT src, dst FROM restricted_links')$$);
SELECT set_config('graphrank.device', current_setting('graphrank.device'), true) IS NOT NULL;
SET graphrank.threads = 1;
SET graphrank.memory_limit = '1TB';
SET graphrank.max_gpu_jobs = 9;
RESET ROLE;

-- A row that a policy hides is not ranked, and its invalid weight is not reported.
GRANT SELECT (weight) ON restricted_links TO regress_graphrank_analyst;
ALTER TABLE restricted_links ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_rows ON restricted_links USING (tenant = current_user);
SET ROLE regress_graphrank_analyst;
SELECT format_ranks($$pagerank('restricted_links')$$);
RESET ROLE;

-- Objects earlier in search_path do not shadow those that graphrank references.
CREATE SCHEMA shadowing;
CREATE DOMAIN shadowing.text AS int;
CREATE DOMAIN shadowing.uuid AS int;
CREATE FUNCTION shadowing.unnest(pg_catalog.text[]) RETURNS int LANGUAGE sql AS 'SELECT 1 / 0';
SET search_path = shadowing, pg_catalog;
SELECT count(*) FROM graphrank.pagerank('SELECT gen_random_uuid(), gen_random_uuid()',
                                        nodes => '{00000000-0000-0000-0000-000000000003}');
RESET search_path;

DROP TABLE restricted_links;
DROP ROLE regress_graphrank_analyst;

\echo Use "ALTER EXTENSION graphrank UPDATE" to load this file. \quit

CREATE FUNCTION bfs(
    links text, source anycompatible,
    nodes text DEFAULT NULL, directed boolean DEFAULT true, max_depth bigint DEFAULT NULL)
RETURNS TABLE (cid text, depth bigint, parent text)
AS 'MODULE_PATHNAME', 'graphrank_bfs' LANGUAGE C;

CREATE FUNCTION bfs(
    links text, source anycompatible, id_type anyelement,
    nodes text DEFAULT NULL, directed boolean DEFAULT true, max_depth bigint DEFAULT NULL)
RETURNS TABLE (cid anyelement, depth bigint, parent anyelement)
AS 'MODULE_PATHNAME', 'graphrank_bfs' LANGUAGE C;

CREATE FUNCTION sssp(links text, source anycompatible, nodes text DEFAULT NULL, directed boolean DEFAULT true)
RETURNS TABLE (cid text, distance float8, parent text)
AS 'MODULE_PATHNAME', 'graphrank_sssp' LANGUAGE C;

CREATE FUNCTION sssp(
    links text, source anycompatible, id_type anyelement,
    nodes text DEFAULT NULL, directed boolean DEFAULT true)
RETURNS TABLE (cid anyelement, distance float8, parent anyelement)
AS 'MODULE_PATHNAME', 'graphrank_sssp' LANGUAGE C;

CREATE FUNCTION components(links text, nodes text DEFAULT NULL)
RETURNS TABLE (cid text, component text)
AS 'MODULE_PATHNAME', 'graphrank_components' LANGUAGE C;

CREATE FUNCTION components(links text, id_type anyelement, nodes text DEFAULT NULL)
RETURNS TABLE (cid anyelement, component anyelement)
AS 'MODULE_PATHNAME', 'graphrank_components' LANGUAGE C;

CREATE FUNCTION embed(
    links text,
    method text DEFAULT 'deepwalk', dimensions bigint DEFAULT 128, directed boolean DEFAULT false,
    epochs bigint DEFAULT NULL, walk_length bigint DEFAULT 40, window_size bigint DEFAULT 5,
    negatives bigint DEFAULT 1, learning_rate float8 DEFAULT 0.025, p float8 DEFAULT 1, q float8 DEFAULT 1,
    random_seed bigint DEFAULT 0)
RETURNS TABLE (cid text, embedding real[])
AS 'MODULE_PATHNAME', 'graphrank_embed' LANGUAGE C;

CREATE FUNCTION embed(
    links text, id_type anyelement,
    method text DEFAULT 'deepwalk', dimensions bigint DEFAULT 128, directed boolean DEFAULT false,
    epochs bigint DEFAULT NULL, walk_length bigint DEFAULT 40, window_size bigint DEFAULT 5,
    negatives bigint DEFAULT 1, learning_rate float8 DEFAULT 0.025, p float8 DEFAULT 1, q float8 DEFAULT 1,
    random_seed bigint DEFAULT 0)
RETURNS TABLE (cid anyelement, embedding real[])
AS 'MODULE_PATHNAME', 'graphrank_embed' LANGUAGE C;

-- The planner asks it for a graph function's rows, and knows those functions by it.
CREATE FUNCTION estimate(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'graphrank_estimate' LANGUAGE C STRICT;

DO $$
DECLARE
    graph_function regprocedure;
BEGIN
    FOR graph_function IN
        SELECT p.oid FROM pg_catalog.pg_proc p
        WHERE p.pronamespace = 'graphrank'::pg_catalog.regnamespace AND p.proargnames[1] = 'links'
          AND p.probin = 'MODULE_PATHNAME'
    LOOP
        EXECUTE pg_catalog.format('ALTER FUNCTION %s SUPPORT graphrank.estimate', graph_function);
    END LOOP;
END
$$;

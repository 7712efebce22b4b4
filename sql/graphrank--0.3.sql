\echo Use "CREATE EXTENSION graphrank" to load this file. \quit

-- Whoever may create functions in the schema could overload collect() and run as any caller.
DO $$
BEGIN
    IF NOT (SELECT r.rolsuper OR r.rolname = current_user
            FROM pg_catalog.pg_namespace n JOIN pg_catalog.pg_roles r ON r.oid = n.nspowner
            WHERE n.nspname = 'graphrank') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'schema "graphrank" is not owned by a superuser',
            HINT = 'Drop or rename that schema, and the extension creates its own.';
    END IF;
END
$$;

GRANT USAGE ON SCHEMA graphrank TO PUBLIC;

--
-- The type of nodes, seeds and sources
--

-- A node_set is a table's name, a query or an array literal, stored as text.
-- A parameter of type "any" would accept arrays too, but no untyped bound value.

CREATE TYPE node_set;

CREATE FUNCTION node_set_in(cstring) RETURNS node_set AS 'textin' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION node_set_out(node_set) RETURNS cstring AS 'textout' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION node_set_recv(internal) RETURNS node_set AS 'textrecv' LANGUAGE internal STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION node_set_send(node_set) RETURNS bytea AS 'textsend' LANGUAGE internal STABLE STRICT PARALLEL SAFE;

CREATE TYPE node_set (
    INPUT = node_set_in, OUTPUT = node_set_out, RECEIVE = node_set_recv, SEND = node_set_send,
    LIKE = text, CATEGORY = 'S');

CREATE FUNCTION make_node_set(id anynonarray) RETURNS node_set
AS 'SELECT ARRAY[id]::graphrank.node_set' LANGUAGE sql STABLE STRICT PARALLEL SAFE;

-- Default privileges must not take the cast away from callers.
GRANT EXECUTE ON FUNCTION make_node_set TO PUBLIC;

CREATE CAST (text AS node_set) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (varchar AS node_set) WITHOUT FUNCTION AS IMPLICIT;

DO $$
DECLARE
    source_type text;
BEGIN
    FOREACH source_type IN ARRAY '{name, bpchar, smallint[], integer[], bigint[], text[], varchar[], uuid[], bytea[]}'::text[]
    LOOP
        EXECUTE format('CREATE CAST (%s AS node_set) WITH INOUT AS IMPLICIT', source_type);
    END LOOP;
    FOREACH source_type IN ARRAY '{smallint, integer, bigint, uuid, bytea}'::text[] LOOP
        EXECUTE format('CREATE CAST (%s AS node_set) WITH FUNCTION make_node_set(anynonarray) AS IMPLICIT', source_type);
    END LOOP;
END
$$;

--
-- Graph functions
--

-- The planner support function. It also identifies a function as a graph function.
CREATE FUNCTION estimate(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'graphrank_estimate' LANGUAGE C STRICT;

-- One row per algorithm: its name, required and optional parameters, and result columns, where %1$s is the id type.
-- PostgreSQL takes a polymorphic output column's type from the argument that is written
-- in id_type's position, whatever its name. So each id type has its own overload.

DO $$
DECLARE
    declaration record;
    overload record;
BEGIN
    FOR declaration IN SELECT * FROM (VALUES
        ('cyber_rank', 'links text, stakes text',
         'nodes node_set DEFAULT NULL, damping float8 DEFAULT 0.85, tolerance float8 DEFAULT NULL,
          max_iterations bigint DEFAULT 10000, split_stake boolean DEFAULT true, chain_rules boolean DEFAULT false,
          top bigint DEFAULT NULL',
         'cid %1$s, rank float8'),
        ('pagerank', 'links text',
         'nodes node_set DEFAULT NULL, seeds node_set DEFAULT NULL, directed boolean DEFAULT true,
          damping float8 DEFAULT 0.85, tolerance float8 DEFAULT NULL, max_iterations bigint DEFAULT 10000,
          top bigint DEFAULT NULL',
         'cid %1$s, rank float8'),
        ('betweenness', 'links text',
         'nodes node_set DEFAULT NULL, sources node_set DEFAULT NULL, directed boolean DEFAULT true,
          normalized boolean DEFAULT false, samples bigint DEFAULT NULL, random_seed bigint DEFAULT 0,
          top bigint DEFAULT NULL',
         'cid %1$s, rank float8'),
        ('bfs', 'links text, source anycompatible',
         'nodes node_set DEFAULT NULL, directed boolean DEFAULT true, max_depth bigint DEFAULT NULL',
         'cid %1$s, depth bigint, parent %1$s'),
        ('sssp', 'links text, source anycompatible',
         'nodes node_set DEFAULT NULL, directed boolean DEFAULT true',
         'cid %1$s, distance float8, parent %1$s'),
        ('components', 'links text',
         'nodes node_set DEFAULT NULL',
         'cid %1$s, component %1$s'),
        ('embed', 'links text',
         $p$method text DEFAULT 'deepwalk', dimensions bigint DEFAULT 128, directed boolean DEFAULT false,
            epochs bigint DEFAULT NULL, walk_length bigint DEFAULT 40, window_size bigint DEFAULT 5,
            negatives bigint DEFAULT 1, learning_rate float8 DEFAULT 0.025, p float8 DEFAULT 1, q float8 DEFAULT 1,
            random_seed bigint DEFAULT 0, nodes node_set DEFAULT NULL$p$,
         'cid %1$s, embedding real[]')
    ) declarations(name, required, optional, result)
    LOOP
        FOR overload IN
            SELECT declaration.optional || ', id_type text DEFAULT NULL' AS parameters, 'text' AS id_type
            UNION ALL
            SELECT format('id_type %s, %s', id_type, declaration.optional), id_type
            FROM unnest('{smallint, integer, bigint, uuid, bytea, varchar}'::text[]) id_type
            -- Any other type gets an error that shows the corrected call.
            UNION ALL
            SELECT 'id_type anyelement, ' || declaration.optional, 'text'
            -- Text in the position after the required arguments is nodes, and not an id_type.
            UNION ALL
            SELECT replace(declaration.optional, 'nodes node_set DEFAULT NULL', 'nodes text'), 'text'
            WHERE declaration.optional LIKE 'nodes %'
        LOOP
            EXECUTE format($f$CREATE FUNCTION %I(%s, %s) RETURNS TABLE (%s)
                              AS 'MODULE_PATHNAME', 'graphrank_reconnect_to_load_version_0_3'
                              LANGUAGE C SUPPORT graphrank.estimate$f$,
                           declaration.name, declaration.required, overload.parameters,
                           format(declaration.result, overload.id_type));
        END LOOP;
    END LOOP;
END
$$;

--
-- Rank tables
--

CREATE FUNCTION materialize(
    target text, query text, min_change float8 DEFAULT 0, allow_empty boolean DEFAULT false,
    OUT total bigint, OUT inserted bigint, OUT updated bigint, OUT deleted bigint)
AS 'MODULE_PATHNAME', 'graphrank_materialize' LANGUAGE C;

CREATE FUNCTION matches_last_refresh(target regclass) RETURNS boolean
AS 'MODULE_PATHNAME', 'graphrank_matches_last_refresh' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;

-- Default privileges must not take it away from the view's readers.
GRANT EXECUTE ON FUNCTION matches_last_refresh(regclass) TO PUBLIC;

COMMENT ON FUNCTION matches_last_refresh(regclass) IS 'internal to graphrank';

-- Any table's owner can write such a comment, so the pattern admits only numbers that cannot fail the casts.
CREATE VIEW refreshes AS
SELECT key.conrelid::regclass AS target,
       CASE WHEN is_current THEN timestamptz 'epoch' + (mark[1] || ' microseconds')::interval END AS refreshed_at,
       (mark[2] || ' microseconds')::interval AS duration,
       CASE WHEN is_current THEN mark[3]::bigint END AS total
FROM pg_constraint key
JOIN pg_description comment ON comment.objoid = key.oid AND comment.classoid = 'pg_constraint'::regclass,
     regexp_match(comment.description, '^graphrank[.]materialize v1: '
                  'refreshed_at=([0-9]{1,17}) duration=([0-9]{1,17}) total=([0-9]{1,18})$') mark,
     coalesce(NOT EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = key.conrelid)
              AND matches_last_refresh(key.conrelid), false) is_current
WHERE key.contype = 'p' AND mark IS NOT NULL
  AND (has_any_column_privilege(key.conrelid, 'SELECT') OR pg_has_role('pg_read_all_stats', 'USAGE'));

--
-- Monitoring
--

CREATE FUNCTION running()
RETURNS TABLE (pid integer, algorithm text, phase text, done bigint, total bigint)
AS 'MODULE_PATHNAME', 'graphrank_progress' LANGUAGE C ROWS 10;

CREATE VIEW progress AS SELECT * FROM running();

GRANT SELECT ON refreshes, progress TO PUBLIC;

CREATE FUNCTION last_run()
RETURNS TABLE (
    algorithm text, device text, nodes bigint, links bigint, iterations bigint, residual float8,
    workers integer, wait_ms float8, read_ms float8, build_ms float8, compute_ms float8, output_ms float8,
    host_bytes bigint, device_bytes bigint, streamed boolean, fallback text)
AS 'MODULE_PATHNAME', 'graphrank_last_run' LANGUAGE C ROWS 1;

CREATE FUNCTION devices()
RETURNS TABLE (device text, usable boolean, name text, memory_bytes bigint, reason text)
AS 'MODULE_PATHNAME', 'graphrank_devices' LANGUAGE C ROWS 2;

--
-- The aggregate through which inputs are read
--

-- Its rows are passed through shared memory, not in its state.

CREATE FUNCTION collect_row(internal, VARIADIC "any") RETURNS internal
AS 'MODULE_PATHNAME', 'graphrank_collect_row' LANGUAGE C PARALLEL SAFE COST 4;

CREATE FUNCTION collect_flush(internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'graphrank_collect_flush' LANGUAGE C PARALLEL SAFE STRICT;

CREATE FUNCTION collect_nothing(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'graphrank_collect_nothing' LANGUAGE C PARALLEL SAFE;

CREATE FUNCTION collect_nothing(bytea, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'graphrank_collect_nothing' LANGUAGE C PARALLEL SAFE STRICT;

CREATE AGGREGATE collect(VARIADIC "any") (
    SFUNC = collect_row, STYPE = internal,
    FINALFUNC = collect_flush, FINALFUNC_MODIFY = READ_WRITE,
    SERIALFUNC = collect_flush, DESERIALFUNC = collect_nothing, COMBINEFUNC = collect_nothing,
    PARALLEL = SAFE);

-- Default privileges must not take it away from callers.
GRANT EXECUTE ON FUNCTION collect(VARIADIC "any") TO PUBLIC;

COMMENT ON AGGREGATE collect(VARIADIC "any") IS 'internal to graphrank';

--
-- The signatures of 0.1 and 0.2, which views restored from upgraded databases call
--

DO $$
DECLARE
    declaration record;
    overload record;
    signature text;
BEGIN
    FOR declaration IN SELECT * FROM (VALUES
        ('cyber_rank', 'links text, stakes text',
         'nodes text DEFAULT NULL, damping float8 DEFAULT 0.85, tolerance float8 DEFAULT NULL,
          max_iterations bigint DEFAULT 10000, split_stake boolean DEFAULT true,
          chain_rules boolean DEFAULT false, top bigint DEFAULT NULL',
         'cid %1$s, rank float8'),
        ('pagerank', 'links text',
         'nodes text DEFAULT NULL, seeds text DEFAULT NULL, directed boolean DEFAULT true,
          damping float8 DEFAULT 0.85, tolerance float8 DEFAULT NULL,
          max_iterations bigint DEFAULT 10000, top bigint DEFAULT NULL',
         'cid %1$s, rank float8'),
        ('betweenness', 'links text',
         'nodes text DEFAULT NULL, sources text DEFAULT NULL, directed boolean DEFAULT true,
          normalized boolean DEFAULT false, samples bigint DEFAULT NULL, random_seed bigint DEFAULT 0,
          top bigint DEFAULT NULL',
         'cid %1$s, rank float8'),
        ('bfs', 'links text, source anycompatible',
         'nodes text DEFAULT NULL, directed boolean DEFAULT true, max_depth bigint DEFAULT NULL',
         'cid %1$s, depth bigint, parent %1$s'),
        ('sssp', 'links text, source anycompatible',
         'nodes text DEFAULT NULL, directed boolean DEFAULT true',
         'cid %1$s, distance float8, parent %1$s'),
        ('components', 'links text',
         'nodes text DEFAULT NULL',
         'cid %1$s, component %1$s'),
        ('embed', 'links text',
         $p$method text DEFAULT 'deepwalk', dimensions bigint DEFAULT 128, directed boolean DEFAULT false,
            epochs bigint DEFAULT NULL, walk_length bigint DEFAULT 40, window_size bigint DEFAULT 5,
            negatives bigint DEFAULT 1, learning_rate float8 DEFAULT 0.025, p float8 DEFAULT 1, q float8 DEFAULT 1,
            random_seed bigint DEFAULT 0$p$,
         'cid %1$s, embedding real[]')
    ) declarations(name, required, optional, result)
    LOOP
        FOR overload IN
            SELECT * FROM (VALUES ('', 'text'), ('id_type anyelement,', 'anyelement')) overloads(parameter, id_type)
        LOOP
            EXECUTE format($f$CREATE FUNCTION %I(%s, %s %s) RETURNS TABLE (%s)
                              AS 'MODULE_PATHNAME', %L LANGUAGE C SUPPORT graphrank.estimate$f$,
                           declaration.name || '_0_2', declaration.required, overload.parameter, declaration.optional,
                           format(declaration.result, overload.id_type), 'graphrank_' || declaration.name);
        END LOOP;
    END LOOP;

    FOR signature IN SELECT oid::regprocedure FROM pg_proc
                     WHERE pronamespace = 'graphrank'::regnamespace AND proname ~ '_0_2$'
    LOOP
        EXECUTE format('COMMENT ON FUNCTION %s IS %L', signature, 'for views created before graphrank 0.3');
    END LOOP;
END
$$;

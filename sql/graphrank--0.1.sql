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

CREATE FUNCTION cyber_rank(
    links text, stakes text,
    nodes text DEFAULT NULL, damping float8 DEFAULT 0.85, tolerance float8 DEFAULT NULL,
    max_iterations bigint DEFAULT 10000, split_stake boolean DEFAULT true,
    chain_rules boolean DEFAULT false, top bigint DEFAULT NULL)
RETURNS TABLE (cid text, rank float8)
AS 'MODULE_PATHNAME', 'graphrank_cyber_rank' LANGUAGE C;

CREATE FUNCTION cyber_rank(
    links text, stakes text, id_type anyelement,
    nodes text DEFAULT NULL, damping float8 DEFAULT 0.85, tolerance float8 DEFAULT NULL,
    max_iterations bigint DEFAULT 10000, split_stake boolean DEFAULT true,
    chain_rules boolean DEFAULT false, top bigint DEFAULT NULL)
RETURNS TABLE (cid anyelement, rank float8)
AS 'MODULE_PATHNAME', 'graphrank_cyber_rank' LANGUAGE C;

CREATE FUNCTION pagerank(
    links text,
    nodes text DEFAULT NULL, seeds text DEFAULT NULL, directed boolean DEFAULT true,
    damping float8 DEFAULT 0.85, tolerance float8 DEFAULT NULL,
    max_iterations bigint DEFAULT 10000, top bigint DEFAULT NULL)
RETURNS TABLE (cid text, rank float8)
AS 'MODULE_PATHNAME', 'graphrank_pagerank' LANGUAGE C;

CREATE FUNCTION pagerank(
    links text, id_type anyelement,
    nodes text DEFAULT NULL, seeds text DEFAULT NULL, directed boolean DEFAULT true,
    damping float8 DEFAULT 0.85, tolerance float8 DEFAULT NULL,
    max_iterations bigint DEFAULT 10000, top bigint DEFAULT NULL)
RETURNS TABLE (cid anyelement, rank float8)
AS 'MODULE_PATHNAME', 'graphrank_pagerank' LANGUAGE C;

CREATE FUNCTION betweenness(
    links text,
    nodes text DEFAULT NULL, sources text DEFAULT NULL, directed boolean DEFAULT true,
    normalized boolean DEFAULT false, samples bigint DEFAULT NULL, random_seed bigint DEFAULT 0,
    top bigint DEFAULT NULL)
RETURNS TABLE (cid text, rank float8)
AS 'MODULE_PATHNAME', 'graphrank_betweenness' LANGUAGE C;

CREATE FUNCTION betweenness(
    links text, id_type anyelement,
    nodes text DEFAULT NULL, sources text DEFAULT NULL, directed boolean DEFAULT true,
    normalized boolean DEFAULT false, samples bigint DEFAULT NULL, random_seed bigint DEFAULT 0,
    top bigint DEFAULT NULL)
RETURNS TABLE (cid anyelement, rank float8)
AS 'MODULE_PATHNAME', 'graphrank_betweenness' LANGUAGE C;

CREATE FUNCTION materialize(
    target text, query text, min_change float8 DEFAULT 0, allow_empty boolean DEFAULT false,
    OUT total bigint, OUT inserted bigint, OUT updated bigint, OUT deleted bigint)
AS 'MODULE_PATHNAME', 'graphrank_materialize' LANGUAGE C;

-- Any table's owner can write such a comment, so the pattern admits only numbers that cannot fail the casts.
CREATE VIEW refreshes AS
SELECT key.conrelid::regclass AS target,
       timestamptz 'epoch' + (mark[1] || ' microseconds')::interval AS refreshed_at,
       (mark[2] || ' microseconds')::interval AS duration,
       mark[3]::bigint AS total
FROM pg_constraint key
JOIN pg_description comment ON comment.objoid = key.oid AND comment.classoid = 'pg_constraint'::regclass,
     regexp_match(comment.description, '^graphrank[.]materialize v1: '
                  'refreshed_at=([0-9]{1,17}) duration=([0-9]{1,17}) total=([0-9]{1,18})$') mark
WHERE key.contype = 'p' AND mark IS NOT NULL
  AND (has_any_column_privilege(key.conrelid, 'SELECT') OR pg_has_role('pg_read_all_stats', 'USAGE'));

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

-- The aggregate through which inputs are read. Its rows leave by shared memory, not in its state.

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

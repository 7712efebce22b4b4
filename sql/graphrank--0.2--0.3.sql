\echo Use "ALTER EXTENSION graphrank UPDATE" to load this file. \quit

-- The type of nodes, seeds and sources: a table's name, a query or an array literal. It is stored as text.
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

-- A stored view refers to a function by OID, and is dumped with its current name. So the signatures of 0.1
-- and 0.2 stay, with the suffix _0_2.

DO $$
DECLARE
    previous record;
BEGIN
    FOR previous IN SELECT oid, proname FROM pg_proc WHERE prosupport = 'graphrank.estimate'::regproc
                                                  AND pronamespace = 'graphrank'::regnamespace
    LOOP
        EXECUTE format('COMMENT ON FUNCTION %s IS %L', previous.oid::regprocedure, 'for views created before graphrank 0.3');
        EXECUTE format('ALTER FUNCTION %s RENAME TO %I', previous.oid::regprocedure, previous.proname || '_0_2');
    END LOOP;
END
$$;

-- The graph functions. PostgreSQL takes a polymorphic output column's type from the argument that is written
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

-- Each overload gets the privileges of the old signature that it replaces, if they were changed. They are
-- not initial privileges, or pg_dump would omit them.

DO $$
DECLARE
    replacement record;
    privilege record;
BEGIN
    FOR replacement IN
        SELECT replacing.oid::regprocedure AS signature, previous.proacl
        FROM pg_proc replacing
        JOIN pg_proc previous ON previous.pronamespace = replacing.pronamespace AND previous.proname = replacing.proname || '_0_2'
        WHERE replacing.pronamespace = 'graphrank'::regnamespace AND previous.proacl IS DISTINCT FROM replacing.proacl
          AND ('id_type' = ANY (previous.proargnames)) = ('id_type' = ANY (replacing.proargnames[:replacing.pronargs - replacing.pronargdefaults]))
    LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', replacement.signature);
        FOR privilege IN SELECT * FROM aclexplode(coalesce(replacement.proacl, acldefault('f', quote_ident(current_user)::regrole))) LOOP
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s %s', replacement.signature,
                           CASE privilege.grantee WHEN 0 THEN 'PUBLIC' ELSE privilege.grantee::regrole::text END,
                           CASE WHEN privilege.is_grantable THEN 'WITH GRANT OPTION' END);
        END LOOP;
        DELETE FROM pg_init_privs WHERE objoid = replacement.signature AND classoid = 'pg_proc'::regclass;
    END LOOP;
END
$$;

CREATE FUNCTION matches_last_refresh(target regclass) RETURNS boolean
AS 'MODULE_PATHNAME', 'graphrank_matches_last_refresh' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;

-- Default privileges must not take it away from the view's readers.
GRANT EXECUTE ON FUNCTION matches_last_refresh(regclass) TO PUBLIC;

COMMENT ON FUNCTION matches_last_refresh(regclass) IS 'internal to graphrank';

-- Any table's owner can write such a comment, so the pattern admits only numbers that cannot fail the casts.
CREATE OR REPLACE VIEW refreshes AS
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

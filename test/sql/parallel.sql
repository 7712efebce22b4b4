\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

-- Enough rows to wrap around the ring buffer many times, with NULLs in each id column.
CREATE TABLE large_graph AS
SELECT nullif(n % 30011, 7) AS src, nullif(n::bigint * n % 40009, 9) AS dst, nullif(n % 13, 0) AS neuron, n % 5 AS weight
FROM generate_series(1, 300000) n;
CREATE TABLE large_text_graph AS SELECT md5(src::text) AS src, md5(dst::text) AS dst, md5(neuron::text) AS neuron FROM large_graph;
CREATE TABLE large_stakes AS SELECT n % 12 AS neuron, n / 7.0 AS stake FROM generate_series(1, 3000) n;
ANALYZE large_graph, large_text_graph, large_stakes;

-- The text ids are hashes of the integers, so both cyber ranks are the same set of values.
CREATE VIEW digests AS
SELECT (SELECT md5(string_agg(cid || ' ' || rank, ' ' ORDER BY cid)) FROM graphrank.pagerank('large_graph')) AS pagerank,
       (SELECT md5(string_agg(md5(cid) || ' ' || rank, ' ' ORDER BY md5(cid)))
        FROM graphrank.cyber_rank('SELECT src, dst, neuron FROM large_graph', 'large_stakes')) AS integers,
       (SELECT md5(string_agg(cid || ' ' || rank, ' ' ORDER BY cid))
        FROM graphrank.cyber_rank('large_text_graph', 'SELECT md5(neuron::text), stake FROM large_stakes')) AS texts;
SET graphrank.threads = 1;
CREATE TABLE serial AS TABLE digests;
SELECT integers = texts, (SELECT workers FROM graphrank.last_run()) FROM serial;

SET graphrank.threads = 4;
SET min_parallel_table_scan_size = 0;
SET parallel_setup_cost = 0;
SELECT digests = ROW(serial.*)::digests FROM digests, serial;
SET parallel_leader_participation = off;
SELECT digests = ROW(serial.*)::digests FROM digests, serial;
SELECT workers > 0 FROM graphrank.last_run();

-- Errors in mid-scan, from a worker and from a thread, leave the connection usable.
CREATE FUNCTION get_error_message(call text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN format_ranks(call);
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END
$$;
SELECT get_error_message($$pagerank('SELECT src, dst, CASE src WHEN 30000 THEN -1 ELSE 1 END AS weight FROM large_graph')$$)
FROM generate_series(1, 3);
SET graphrank.memory_limit = '2MB';
SELECT get_error_message($$pagerank('SELECT src, dst FROM large_text_graph')$$);
RESET graphrank.memory_limit;
SELECT digests = ROW(serial.*)::digests FROM digests, serial;
SELECT get_error_message($$pagerank('SELECT 1, 2')$$), current_setting('max_parallel_workers_per_gather');

SET max_parallel_workers = 0;
SELECT digests = ROW(serial.*)::digests FROM digests, serial;
SELECT workers FROM graphrank.last_run();
RESET max_parallel_workers;

-- A serial plan remains serial when an earlier input invalidates it.
SET graphrank.threads = 1;
SELECT count(*) FROM graphrank.pagerank('large_graph', seeds => $$SELECT 1 FROM set_config('search_path', 'public, pg_temp', true)$$, top => 1);

-- The internal aggregate collect cannot be called directly in parallel workers either.
SELECT graphrank.collect(src, dst) FROM large_graph;

\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE FUNCTION compute_dot_product(a real[], b real[]) RETURNS float8 LANGUAGE sql AS $$
    SELECT sum(x::float8 * y) FROM unnest(a, b) pair(x, y)
$$;

-- Two triangles. Only the nodes of a's triangle have a cosine similarity to a above 0.9.
CREATE TABLE triangles AS SELECT * FROM graphrank.embed(make_links('ab bc ca xy yz zx'));
SELECT algorithm, nodes, links, iterations, residual FROM graphrank.last_run();
SELECT DISTINCT pg_typeof(cid), pg_typeof(embedding), array_dims(embedding) FROM triangles;
SELECT string_agg(b.cid, ' ' ORDER BY b.cid)
FROM triangles a, triangles b
WHERE a.cid = 'a'
  AND compute_dot_product(a.embedding, b.embedding) > 0.9 * sqrt(compute_dot_product(a.embedding, a.embedding) * compute_dot_product(b.embedding, b.embedding));

-- Only an isolated node has a zero vector. A link of weight 0 is ignored.
SELECT cid, embedding = '{0,0,0}'
FROM graphrank.embed(make_links('ab:1 bc:0 dd:2'), dimensions => 3, method => 'LINE') ORDER BY cid;
SELECT *, pg_typeof(cid) FROM graphrank.embed('VALUES (7, NULL::int)', id_type => NULL::bigint, dimensions => 2);
SELECT * FROM graphrank.embed(make_links('ab:0'), dimensions => 1, epochs => 9) ORDER BY cid;
SELECT count(*) FROM graphrank.embed('SELECT 1, 2 WHERE false');

-- NULL is the default, and a window may be longer than the walk.
SELECT cardinality(embedding)
FROM graphrank.embed(make_links('aa'), NULL::text, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
SELECT count(*) FROM graphrank.embed(make_links('ab bc'), walk_length => 1, window_size => 100, epochs => 7);
SELECT iterations FROM graphrank.last_run();

SELECT * FROM graphrank.materialize('triangle_vectors', $$SELECT * FROM graphrank.embed(make_links('ab bc ca'))$$);
SELECT count(DISTINCT embedding) FROM triangle_vectors;

SELECT * FROM graphrank.embed(NULL);
SELECT * FROM graphrank.embed(make_links('ab'), method => 'word2vec');
SELECT * FROM graphrank.embed(make_links('ab'), q => 2);
SELECT * FROM graphrank.embed(make_links('ab'), method => 'line', p => 0.5);
SELECT * FROM graphrank.embed(make_links('ab'), method => 'node2vec', p => 0);
SELECT * FROM graphrank.embed(make_links('ab'), method => 'node2vec', q => 1e9);
SELECT * FROM graphrank.embed(make_links('ab'), dimensions => 0);
SELECT * FROM graphrank.embed(make_links('ab'), dimensions => 1025);
SELECT * FROM graphrank.embed(make_links('ab'), epochs => 0);
SELECT * FROM graphrank.embed(make_links('ab'), epochs => 9223372036854775807);
SELECT * FROM graphrank.embed(make_links('ab'), walk_length => 1001);
SELECT * FROM graphrank.embed(make_links('ab'), window_size => 101);
SELECT * FROM graphrank.embed(make_links('ab'), negatives => 31);
SELECT * FROM graphrank.embed(make_links('ab'), learning_rate => 2);
SELECT * FROM graphrank.embed(make_links('ab'), learning_rate => 'NaN');
SELECT * FROM graphrank.embed(make_links('ab:-1'));

DROP TABLE triangles, triangle_vectors;

-- Returns a query for edge_list. 'ab bc:3' is a link from a to b, and one from b to c with weight 3.
CREATE FUNCTION make_links(edge_list text) RETURNS text LANGUAGE sql AS $$
    SELECT format('SELECT substr(l, 1, 1) AS src, substr(l, 2, 1) AS dst%s FROM unnest(%L::text[]) l',
                  CASE WHEN edge_list LIKE '%:%' THEN ', nullif(substr(l, 4), ''NULL'')::float8 AS weight' END,
                  string_to_array(edge_list, ' '))
$$;

-- Returns the result of graphrank.<call> on one line, rounded and sorted by the ids' text.
CREATE FUNCTION format_ranks(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    formatted_ranks text;
BEGIN
    EXECUTE format('SELECT string_agg(cid::text || '' '' || round(rank::numeric, 6), '', '' ORDER BY cid::text COLLATE "C")
                    FROM graphrank.%s', call) INTO formatted_ranks;
    RETURN formatted_ranks;
END
$$;

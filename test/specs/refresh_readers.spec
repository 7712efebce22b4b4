# A reader sees exactly one generation of a table that materialize refreshes. Neither it nor VACUUM blocks.

setup
{
    CREATE FUNCTION generate_ranks(number int) RETURNS TABLE (cid int, rank float8, generation int) LANGUAGE sql
    AS 'SELECT n, abs(sin(n * (number + 1)::float8)), number FROM generate_series(number, number + 999) n';
}

teardown
{
    DROP TABLE ranks;
    DROP FUNCTION generate_ranks;
}

session writer
step create_table { SELECT * FROM graphrank.materialize('ranks', 'SELECT * FROM generate_ranks(1)'); }
step begin_write { BEGIN; }
step refresh_table { SELECT * FROM graphrank.materialize('ranks', 'SELECT * FROM generate_ranks(2)'); }
step commit_write { COMMIT; }

session reader
step begin_read_committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step begin_repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step begin_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step take_snapshot { SELECT 1 AS one; }
step read_table { SELECT count(*), min(generation), max(generation) FROM ranks; }
step vacuum_table { VACUUM ANALYZE ranks; }
step commit_read { COMMIT; }

# Only READ COMMITTED sees generation 2 before commit_read.
permutation create_table begin_read_committed read_table begin_write refresh_table read_table commit_write read_table commit_read read_table
permutation create_table begin_repeatable_read read_table begin_write refresh_table read_table commit_write read_table commit_read read_table
permutation create_table begin_serializable read_table begin_write refresh_table read_table commit_write read_table commit_read read_table

# A snapshot that is older than the table sees its first rows, not an empty table.
permutation begin_repeatable_read take_snapshot create_table read_table commit_read

permutation create_table begin_write refresh_table vacuum_table commit_write read_table

# A second refresh of a table blocks until the first commits, and takes its snapshot afterwards.

setup { CREATE TABLE source AS SELECT 1 AS cid; }

teardown { DROP TABLE source, ranks; }

session first
step begin_first { BEGIN; }
step refresh_first { SELECT * FROM graphrank.materialize('ranks', 'TABLE source'); }
step read_progress { SELECT phase FROM graphrank.progress; }
step insert_row { INSERT INTO source VALUES (2); }
step commit_first { COMMIT; }

session second
step refresh_second { SELECT * FROM graphrank.materialize('ranks', 'TABLE source'); }

# The open transaction creates the table, or refreshes an existing one.
permutation begin_first refresh_first refresh_second read_progress insert_row commit_first
permutation refresh_first begin_first refresh_first refresh_second read_progress insert_row commit_first

# TRUNCATE during a job empties the new shards too, at its place among the other changes.

setup
{
    CREATE TABLE t (id int PRIMARY KEY);
    INSERT INTO t SELECT generate_series(1, 20);
}

teardown { DROP TABLE t; }

session job
setup { SET client_min_messages = warning; }
step distribute { SELECT FROM create_distributed_table('t', 'id', shard_count => 2); }
step start { SELECT FROM create_distributed_table_concurrently('t', 'id', shard_count => 2, cutover => 'manual'); }
step start_undistributing { SELECT FROM undistribute_table('t', cutover => 'manual'); }
step cut_over { SELECT FROM cleave.cutover((SELECT max(job_id) FROM cleave.jobs)); }
step finish { SELECT cleave.wait(max(job_id)) FROM cleave.jobs; }

session application
step begin { BEGIN; }
step truncate { INSERT INTO t VALUES (30); TRUNCATE t; INSERT INTO t VALUES (1), (31); }
step truncate_one_shard
{
    DO $$ BEGIN EXECUTE 'TRUNCATE ' || (SELECT shard_name FROM cleave.shards WHERE remainder = 0); END $$;
}
step commit { COMMIT; }
step rollback { ROLLBACK; }
step contents { SELECT array_agg(id ORDER BY id) FROM t; }

permutation start truncate cut_over finish contents
permutation start begin truncate cut_over commit finish contents
permutation start begin truncate cut_over rollback finish contents
permutation distribute start_undistributing truncate cut_over finish contents
# The other shard's rows share the new table with those that go, and must stay.
permutation distribute start_undistributing truncate_one_shard contents cut_over finish contents

# A transaction that has used the table delays the cutover. Other writers go on, and are not shown
# as waiting; whatever the transaction commits reaches the shards.

setup
{
    CREATE TABLE t (id int PRIMARY KEY, n int);
    INSERT INTO t SELECT g, 0 FROM generate_series(1, 4) g;
}

teardown { DROP TABLE t; }

session job
setup { SET client_min_messages = warning; }
step start { SELECT FROM create_distributed_table_concurrently('t', 'id', shard_count => 2, cutover => 'manual'); }
step cut_over { SELECT FROM cleave.cutover((SELECT max(job_id) FROM cleave.jobs)); }
step status { SELECT state, blocked_by IS NOT NULL AS blocked FROM cleave.jobs ORDER BY job_id DESC LIMIT 1; }
step finish { SELECT cleave.wait(max(job_id)) FROM cleave.jobs; }

session idle
step begin { BEGIN; }
step read { SELECT count(*) FROM t; }
step write { UPDATE t SET n = n + 1 WHERE id = 1; }
step open_cursor { DECLARE c CURSOR FOR SELECT id FROM t ORDER BY id; FETCH c; }
step fetch_rest { FETCH ALL c; }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session other
step other_write { UPDATE t SET n = n + 1 WHERE id = 2; INSERT INTO t VALUES (5, 5); }
step contents { SELECT * FROM t ORDER BY id; }

permutation start begin read cut_over other_write status write commit finish contents
permutation start begin write cut_over other_write status rollback finish contents
permutation start begin open_cursor cut_over other_write fetch_rest commit finish contents

# DDL that a job rules out does not queue for its lock. DDL that waited is judged by what it finds.

setup { CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE other (); }
teardown { DROP TABLE t, other; }

session job
setup { SET client_min_messages = warning; }
step begin { BEGIN; }
step submit { SELECT FROM create_distributed_table_concurrently('t', 'id', shard_count => 2, wait => false, cutover => 'manual'); }
step distribute { SELECT FROM create_distributed_table('t', 'id', shard_count => 2); }
step commit { COMMIT; }
step cancel { SELECT FROM cleave.cancel((SELECT max(job_id) FROM cleave.jobs)); }

session holder
step read { BEGIN; SELECT count(*) FROM t; }
step lock { BEGIN; LOCK t, other IN SHARE UPDATE EXCLUSIVE MODE; }
step release { COMMIT; }

session ddl
step add_column { ALTER TABLE t ADD extra int; }
step drop_table { DROP TABLE other, t; }
step set_option { ALTER TABLE t SET (fillfactor = 50); }
step options { SELECT reloptions FROM pg_partition_tree('t') JOIN pg_class ON oid = relid WHERE isleaf; }

permutation submit read add_column drop_table release cancel
permutation lock set_option submit release cancel
permutation lock drop_table submit release cancel
permutation begin distribute set_option commit options

# In a transaction block the table is converted under an exclusive lock. The conversion takes the
# rows of the writers that it waited for, and statements that waited for it find every row.

setup
{
    CREATE TABLE t (id int PRIMARY KEY, n int);
    INSERT INTO t SELECT g, 0 FROM generate_series(1, 4) g;
}

teardown { DROP TABLE t; }

session migration
setup { SET client_min_messages = warning; }
step begin { BEGIN; }
step begin_repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT; }
step distribute { SELECT FROM create_distributed_table('t', 'id', shard_count => 2); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session application
setup { PREPARE bump AS UPDATE t SET n = n + 1 WHERE id = 1 RETURNING *; EXECUTE bump; }
step start_writing { BEGIN; INSERT INTO t VALUES (5, 5); }
step finish_writing { COMMIT; }
step select { SELECT count(*) FROM t; }
step upsert { INSERT INTO t VALUES (2, 0) ON CONFLICT (id) DO UPDATE SET n = 7 RETURNING *; }
step execute { EXECUTE bump; }
step contents { SELECT * FROM t ORDER BY id; }
teardown { DEALLOCATE bump; }

permutation begin distribute select commit
permutation begin distribute upsert commit
permutation begin distribute execute commit
permutation begin distribute execute rollback
permutation start_writing begin distribute finish_writing commit contents
permutation begin_repeatable_read start_writing finish_writing distribute commit contents

# CREATE and DROP INDEX CONCURRENTLY wait for an open transaction without holding up other writers.

setup { CREATE TABLE t (id int, n int); }
setup { SELECT FROM create_distributed_table('t', 'id', shard_count => 2); }
setup { CREATE INDEX old ON t (id); }
teardown { DROP TABLE t; }

session idle
step begin { BEGIN; INSERT INTO t VALUES (1, 1); }
step commit { COMMIT; }

session ddl
step create_index { CREATE INDEX CONCURRENTLY by_n ON t (n); }
step drop_index { DROP INDEX CONCURRENTLY old; }
step indexes { SELECT count(*), bool_and(indisvalid) FROM pg_partition_tree('t') JOIN pg_index ON indrelid = relid; }

session writer
# Waits until the DDL has left the table's lock queue, to wait for the transaction itself.
step out_of_queue
{
    DO $$ BEGIN
        WHILE NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'virtualxid' AND NOT granted) LOOP
            PERFORM pg_sleep(0.01);
        END LOOP;
    END $$;
}
step write { INSERT INTO t VALUES (2, 2), (3, 3); }

permutation begin create_index out_of_queue write commit indexes
permutation begin drop_index out_of_queue write commit indexes

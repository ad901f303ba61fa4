# A snapshot from before a cutover cannot see the rows in the new shards. Whatever uses the table
# under it fails with SQLSTATE 40001, and never finds the table empty.

setup
{
    CREATE TABLE t (id int PRIMARY KEY, n int);
    INSERT INTO t SELECT g, 0 FROM generate_series(1, 10) g;
    CREATE TABLE child (id int REFERENCES t);
    CREATE TABLE unrelated AS SELECT 1 AS id;
    CREATE VIEW over_t AS TABLE t;
    CREATE FUNCTION stable_count() RETURNS bigint LANGUAGE plpgsql STABLE
        AS 'BEGIN RETURN (SELECT count(*) FROM t); END';
    CREATE FUNCTION volatile_count() RETURNS bigint LANGUAGE plpgsql
        AS 'BEGIN RETURN (SELECT count(*) FROM t); END';
    CREATE FUNCTION outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE
        touched bigint;
    BEGIN
        EXECUTE statement;
        GET DIAGNOSTICS touched = ROW_COUNT;
        RETURN touched || ' rows';
    EXCEPTION WHEN OTHERS THEN
        RETURN SQLSTATE;
    END $$;
}

teardown
{
    DROP VIEW over_t;
    DROP TABLE t, child, unrelated;
    DROP FUNCTION stable_count, volatile_count, outcome;
}

session job
setup { SET client_min_messages = warning; }
step distribute { SELECT FROM create_distributed_table_concurrently('t', 'id', shard_count => 2); }
step split { SELECT FROM cleave.split_shard((SELECT min(shard_id) FROM cleave.shards)); }
step undistribute { SELECT FROM undistribute_table('t'); }
step close_gate { SELECT FROM pg_advisory_lock(1); }
step open_gate { SELECT FROM pg_advisory_unlock(1); }

session old
step repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM unrelated; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM unrelated; }
step read_committed { BEGIN; SELECT FROM unrelated; }
step use_table
{
    SELECT statement, outcome(statement) FROM unnest(ARRAY[
        'SELECT FROM t',
        'SELECT FROM over_t',
        'UPDATE t SET n = 1',
        'INSERT INTO t SELECT id, 2 FROM generate_series(1, 10) id ON CONFLICT (id) DO UPDATE SET n = 2',
        'INSERT INTO child SELECT generate_series(1, 10)',
        'COPY t TO ''/dev/null''',
        'COPY (TABLE t) TO ''/dev/null''',
        'SELECT FROM unrelated']) statement;
}
step commit { COMMIT; }
step stable_function { SELECT stable_count() FROM pg_advisory_xact_lock_shared(1); }
step volatile_function { SELECT volatile_count() FROM pg_advisory_xact_lock_shared(1); }
step open_cursor { DECLARE c CURSOR FOR SELECT stable_count(); }
step fetch { FETCH c; }

permutation repeatable_read distribute use_table commit use_table
permutation serializable distribute use_table commit
permutation distribute repeatable_read split use_table commit
permutation distribute repeatable_read undistribute use_table commit
permutation read_committed distribute use_table commit
permutation read_committed open_cursor distribute fetch commit
permutation close_gate stable_function distribute open_gate
permutation distribute close_gate stable_function split open_gate
permutation distribute close_gate stable_function undistribute open_gate
permutation close_gate volatile_function distribute open_gate

# DDL on a table during its job is refused with the job's id, or holds after the cutover.

setup
{
    CREATE TABLE t (id int PRIMARY KEY, n int);
    INSERT INTO t SELECT g, g FROM generate_series(1, 4) g;
    CREATE FUNCTION outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE
        job bigint := (SELECT max(job_id) FROM cleave.jobs);
        detail text;
    BEGIN
        EXECUTE statement;
        RETURN 'done';
    EXCEPTION WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
        RETURN CASE WHEN SQLERRM || detail ~* ('job ' || job) THEN 'refused for the job' ELSE SQLERRM END;
    END $$;
}

teardown { DROP TABLE t; DROP FUNCTION outcome; }

session job
setup { SET client_min_messages = warning; }
step start { SELECT FROM create_distributed_table_concurrently('t', 'id', shard_count => 2, cutover => 'manual'); }
step submit { SELECT FROM create_distributed_table_concurrently('t', 'id', shard_count => 2, wait => false); }
step cut_over { SELECT FROM cleave.cutover((SELECT max(job_id) FROM cleave.jobs)); }
step finish { SELECT cleave.wait(max(job_id)) FROM cleave.jobs; }

session application
step ddl
{
    SELECT statement, outcome(statement) FROM unnest(ARRAY[
        'ALTER TABLE t ADD extra int DEFAULT 7',
        'ALTER TABLE t ALTER n TYPE bigint',
        'ALTER TABLE t DROP n',
        'CREATE INDEX ON t (n)',
        'DROP TABLE t',
        'SELECT create_distributed_table(''t'', ''id'')',
        'COMMENT ON TABLE t IS ''kept''',
        'GRANT SELECT ON t TO PUBLIC']) statement;
}
step begin { BEGIN; }
step add_column { ALTER TABLE t ADD extra int DEFAULT 7; }
step commit { COMMIT; }
step contents { SELECT * FROM t ORDER BY id; }
step properties { SELECT obj_description('t'::regclass), has_table_privilege('public', 't', 'SELECT'); }

permutation start ddl cut_over finish contents properties
# A job that is submitted during DDL is planned from what the DDL leaves.
permutation begin add_column submit commit finish contents

-- The job's sessions start with timeouts and transaction defaults under which no job could run.
-- setup
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t SELECT g, 'v' FROM generate_series(1, 2000) g;
DO $$
DECLARE
    setting text;
BEGIN
    FOREACH setting IN ARRAY ARRAY[
        'statement_timeout = 1', 'lock_timeout = 1', 'idle_in_transaction_session_timeout = 1',
        'idle_session_timeout = 1', 'default_transaction_read_only = on',
        'default_transaction_isolation = serializable', 'default_transaction_deferrable = on',
        'row_security = off', 'synchronous_commit = off', 'force_parallel_mode = on',
        'debug_parallel_query = on', 'transaction_timeout = 1', 'role = bob'] LOOP
        CONTINUE WHEN current_setting(split_part(setting, ' ', 1), true) IS NULL;
        EXECUTE format('ALTER DATABASE %I SET %s', current_database(), setting);
    END LOOP;
END $$;
-- during
UPDATE t SET v = 'changed' WHERE id % 2 = 0

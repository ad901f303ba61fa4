-- What a coordinator's database needs to run PostgreSQL's own isolation specs.

CREATE SCHEMA harness;
CREATE EXTENSION dblink SCHEMA harness;

-- Each permutation calls this after its spec's setup. `keys` maps a table to its distribution
-- column, or to null if it stays plain. Otherwise that is its first column in every unique index.
CREATE PROCEDURE harness.distribute(keys jsonb) LANGUAGE plpgsql AS $$
DECLARE
    tables regclass[] := ARRAY(
        SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence = 'p'
          AND nspname !~ '^(pg_|cleave|information_schema)'
          AND keys -> relname::text IS DISTINCT FROM 'null'
          AND c.oid NOT IN (SELECT table_name FROM cleave.tables)
        ORDER BY 1);
    target regclass;
    key text;
BEGIN
    IF NOT EXISTS (SELECT FROM cleave.tables) AND tables = '{}' THEN
        RAISE 'the setup makes no table to distribute';
    END IF;
    FOREACH target IN ARRAY tables LOOP
        IF (SELECT relnatts = 0 FROM pg_class WHERE oid = target) THEN
            EXECUTE format('ALTER TABLE %s ADD COLUMN key int', target);
        END IF;
        SELECT coalesce(keys ->> target::text, attname) INTO key FROM pg_attribute
        WHERE attrelid = target AND attnum > 0 AND NOT attisdropped
        ORDER BY EXISTS (SELECT FROM pg_index
                         WHERE indrelid = target AND indisunique AND attnum <> ALL (indkey)), attnum;
        PERFORM create_distributed_table(target, key, shard_count => 2);
    END LOOP;
    IF EXISTS (SELECT FROM cleave.shards GROUP BY table_name
               HAVING array_agg(node_id::int ORDER BY node_id) <> '{1,2}') THEN
        RAISE 'a table lacks a shard on each worker';
    END IF;
END $$;

-- The tester asks this function whether a session waits for another. Its replacement also asks each
-- worker, about the links of those sessions. A link holds an advisory lock with its session's pid.
-- REINDEX CONCURRENTLY has connections of its own, which only their statement gives away.
ALTER FUNCTION pg_isolation_test_session_is_blocked RENAME TO is_blocked_on_this_node;

CREATE FUNCTION pg_catalog.pg_isolation_test_session_is_blocked(waiter int, others int[])
RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
    reindexes bool := (SELECT query ~ '^REINDEX' FROM pg_stat_activity WHERE pid = waiter);
    node record;
BEGIN
    IF is_blocked_on_this_node(waiter, others) THEN
        RETURN true;
    END IF;
    FOR node IN SELECT node_id::text AS name, host, port FROM cleave.nodes WHERE node_id <> 0 LOOP
        IF node.name <> ALL (coalesce(harness.dblink_get_connections(), '{}')) THEN
            PERFORM harness.dblink_connect(node.name, format(
                'host=%s port=%s dbname=%s user=postgres', node.host, node.port, current_database()));
        END IF;
        IF (SELECT blocked FROM harness.dblink(node.name, format($remote$
                WITH link AS (SELECT pid, objid::int AS session FROM pg_locks
                              WHERE locktype = 'advisory' AND objsubid = x'41E1'::int)
                SELECT bool_or(pg_isolation_test_session_is_blocked(
                           pid, ARRAY(SELECT pid FROM link WHERE session = ANY (%L))))
                FROM pg_stat_activity LEFT JOIN link USING (pid)
                WHERE session = %s OR (%L AND query ~ '^REINDEX')
                $remote$, others, waiter, reindexes)) AS answer (blocked bool)) THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END $$;

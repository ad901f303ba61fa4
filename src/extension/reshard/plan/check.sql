-- What stands in the way of distributing a table, and what would behave differently afterwards.
-- These functions read catalogs only, and tell no more than the catalogs tell anyone. Each group
-- of findings is a function in 31_obstacles.sql or 32_changes.sql, which relies on the settings
-- of table_findings().

-- The operator by which a type's hash function groups values; NULL when it cannot be hashed.
CREATE FUNCTION cleave_internal.hash_equality(regtype) RETURNS oid
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'cleave_hash_equality';

-- Also covers a table that is distributed already, and all partitions of a partitioned one.
CREATE FUNCTION cleave_internal.table_findings(table_name regclass, distribution_column text,
                                               is_random boolean DEFAULT false)
    RETURNS TABLE (severity text, code text, problem text, remedy text)
    LANGUAGE plpgsql STABLE
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on SET jit = off
    SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    root oid := table_name;
    tree oid[];
    shards oid[];
BEGIN
    -- Nothing else is worth saying about something that is no table of the user's.
    RETURN QUERY SELECT 'obstacle', * FROM cleave_internal.identity_obstacles(root) LIMIT 1;
    IF FOUND THEN RETURN; END IF;

    -- pg_partition_tree() would lock every partition, and so wait behind DDL.
    WITH RECURSIVE member(id) AS (
        SELECT root
        UNION ALL
        SELECT c.oid
        FROM member JOIN pg_inherits ON inhparent = id JOIN pg_class c ON c.oid = inhrelid
        WHERE c.relispartition)
    SELECT array_agg(id) FILTER (WHERE s.relation IS NULL),
           array_agg(id) FILTER (WHERE s.relation IS NOT NULL)
    INTO tree, shards
    FROM member LEFT JOIN cleave_internal.shard s ON s.relation = id;

    RETURN QUERY SELECT 'obstacle', * FROM cleave_internal.storage_obstacles(tree);
    IF is_random THEN
        RETURN QUERY SELECT 'obstacle', * FROM cleave_internal.random_obstacles(root);
    ELSE
        RETURN QUERY SELECT 'obstacle', *
                     FROM cleave_internal.column_obstacles(root, tree, distribution_column) LIMIT 1;
    END IF;
    IF FOUND THEN RETURN; END IF;

    RETURN QUERY SELECT 'obstacle', *
                 FROM cleave_internal.index_obstacles(root, tree, distribution_column);
    RETURN QUERY SELECT 'obstacle', * FROM cleave_internal.constraint_obstacles(root, tree);
    RETURN QUERY SELECT 'obstacle', *
                 FROM cleave_internal.trigger_obstacles(root, tree, distribution_column);
    IF shards IS NOT NULL THEN
        RETURN QUERY SELECT 'obstacle', * FROM cleave_internal.shard_obstacles(shards);
    END IF;
    RETURN QUERY SELECT 'change', '01000', *
                 FROM cleave_internal.table_changes(root, tree, distribution_column);
END
$$;

-- Runs with its owner's rights because ordinary roles cannot read every setting.
CREATE FUNCTION cleave_internal.server_findings()
    RETURNS TABLE (severity text, code text, problem text, remedy text)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
AS $$
    SELECT 'obstacle', '25006', 'This server is a standby, which cannot change tables.',
           'Connect to the primary server.'
    WHERE pg_is_in_recovery()
  UNION ALL
    SELECT 'obstacle', '55000',
           format('wal_level is %s, so changes made during the job could not be followed.', level),
           'Set wal_level = logical in postgresql.conf and restart the server.'
    FROM current_setting('wal_level') AS level
    WHERE level <> 'logical'
  UNION ALL
    SELECT 'obstacle', '55000',
           'output_plugin_libraries does not list cleave, the plugin that follows changes made '
           'during the job.',
           format('Set output_plugin_libraries = %L in postgresql.conf and reload the '
                  'configuration.', concat_ws(', ', nullif(btrim(plugins), ''), 'cleave'))
    FROM current_setting('output_plugin_libraries', true) AS plugins
    WHERE plugins !~ '(^|,)\s*(cleave|"cleave")\s*(,|$)'
  UNION ALL
    SELECT 'obstacle', '53400',
           format('The job needs a replication slot, and none is free: max_replication_slots is '
                  '%s.', allowed),
           format('Drop a slot that is no longer used, or set max_replication_slots = %s or more '
                  'in postgresql.conf and restart the server.', allowed + 1)
    FROM CAST(current_setting('max_replication_slots') AS int) AS allowed
    WHERE (SELECT count(*) FROM pg_get_replication_slots()) >= allowed
  UNION ALL
    SELECT 'obstacle', '53400',
           format('The job needs a WAL sender, and none is free: max_wal_senders is %s.', allowed),
           format('Stop a replication client, or set max_wal_senders = %s or more in '
                  'postgresql.conf and restart the server.', allowed + 1)
    FROM CAST(current_setting('max_wal_senders') AS int) AS allowed
    WHERE (SELECT count(*) FROM pg_stat_get_wal_senders()) >= allowed
  UNION ALL
    SELECT 'change', '01000',
           format('Replication slot "%s" uses plugin "%s", which will show the copied rows as '
                  'inserts, and later changes under the names of shards.', slot_name, plugin),
           'Have its client ignore the copied rows and map the names, or use pgoutput or wal2json.'
    FROM pg_replication_slots
    WHERE database = current_database() AND plugin NOT IN ('pgoutput', 'wal2json', 'cleave')
$$;

CREATE FUNCTION cleave.check(table_name regclass, distribution_column text)
    RETURNS TABLE (severity text, problem text, remedy text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT severity, problem, remedy
    FROM (SELECT 'obstacle', '42501',
                 format('Only the owner of "%s" can distribute it.', relname),
                 format('Connect as "%s", or as a member of that role.', pg_get_userbyid(relowner)),
                 1, 0
          FROM pg_class WHERE oid = table_name AND NOT pg_has_role(relowner, 'USAGE')
        UNION ALL
          SELECT *, 1 FROM cleave_internal.table_findings(table_name, distribution_column)
                           WITH ORDINALITY
        UNION ALL
          SELECT *, 2 FROM cleave_internal.server_findings() WITH ORDINALITY
         ) AS finding(severity, code, problem, remedy, place, source)
    ORDER BY severity <> 'obstacle', source, place
$$;

COMMENT ON FUNCTION cleave.check IS
    'lists what prevents distributing a table by a column, and what would behave differently';


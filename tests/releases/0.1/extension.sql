-- What users call and read is in cleave; what cleave stores and calls itself is in cleave_internal.
CREATE SCHEMA cleave;
CREATE SCHEMA cleave_internal;
GRANT USAGE ON SCHEMA cleave, cleave_internal TO PUBLIC;

CREATE TYPE cleave.distribution_type AS ENUM ('hash', 'random');

-- Decoders read the tables marked user_catalog_table as of the change that they decode.
-- src/server/catalog reads their columns by position, in every release, so new columns go last.

-- A table that was partitioned before it was distributed has a row for itself and one for each
-- partition, all in one colocation group. Only the leaves are hash-partitioned into shards.
CREATE TABLE cleave_internal.distributed_table (
    table_name regclass PRIMARY KEY,
    distribution_type cleave.distribution_type NOT NULL,
    distribution_column name,
    colocation_id int NOT NULL,
    -- Whether colocate_with => 'default' may choose this table's group.
    default_group boolean NOT NULL
) WITH (user_catalog_table = true);

CREATE TABLE cleave_internal.shard (
    shard_id bigint PRIMARY KEY,
    table_name regclass NOT NULL,
    -- NULL when the table's rows are in the shards of its own partitions.
    relation regclass UNIQUE,
    node_id int NOT NULL,
    modulus int NOT NULL,
    remainder int NOT NULL,
    UNIQUE (table_name, modulus, remainder)
) WITH (user_catalog_table = true);

-- A snapshot that does not see the transaction `cutover` would miss rows of the relation.
CREATE TABLE cleave_internal.horizon (
    relation regclass PRIMARY KEY,
    cutover xid8 NOT NULL
);

-- Plain tables of which every worker has a copy. On a worker, those copies.
CREATE TABLE cleave_internal.reference_table (
    table_name regclass PRIMARY KEY
) WITH (user_catalog_table = true);

-- The workers. The coordinator is node 0 and has no row.
CREATE TABLE cleave_internal.node (
    node_id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    host text NOT NULL,
    port int NOT NULL,
    -- A node's share of the data is in proportion to this. At zero it gets no shards.
    weight real NOT NULL,
    UNIQUE (host, port)
);

-- One row, once the database is part of a cluster. The coordinator makes up the cluster's id.
CREATE TABLE cleave_internal.membership (
    cluster_id uuid NOT NULL,
    node_id int NOT NULL
) WITH (user_catalog_table = true);

-- A transaction that is prepared on a worker commits if and only if its name gets here.
CREATE TABLE cleave_internal.commit_record (
    node_id int NOT NULL,
    gid text NOT NULL,
    -- Whether synchronous standbys must have this row first.
    awaits_standbys boolean NOT NULL
);

CREATE SEQUENCE cleave_internal.shard_id_seq START 100001;
CREATE SEQUENCE cleave_internal.colocation_id_seq AS int;

CREATE TABLE cleave_internal.job (
    job_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    -- NULL for a job of the whole cluster.
    table_name regclass,
    submitted_by oid NOT NULL,
    state text NOT NULL DEFAULT 'queued',
    -- The state in which the job ends once it has cleaned up.
    outcome text,
    -- False while a manual job waits for cleave.cutover().
    may_cut_over boolean NOT NULL,
    paused boolean NOT NULL DEFAULT false,
    -- The settings that the caller's session overrode. A NULL follows the server's configuration.
    max_workers int,
    max_copy_rate_kb int,
    cutover_lock_timeout_ms int,
    copy_fault_probability double precision,
    verify_before_cutover boolean,
    rows_copied bigint NOT NULL DEFAULT 0,
    rows_total bigint,
    lag_bytes bigint,
    blocked_by text,
    retries int NOT NULL DEFAULT 0,
    pause_ms double precision,
    -- The latest verification: when it began, and its result or why it has none.
    verified_at timestamptz,
    rows_verified bigint,
    differences bigint,
    verify_error text,
    error_code text,
    error text,
    error_detail text,
    error_hint text,
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at timestamptz,
    -- Those of the job's nodes, in order, when the copy began.
    timelines text[]
);

-- What that verification found. A key of NULL stands for more than are listed.
CREATE TABLE cleave_internal.job_difference (
    job_id bigint NOT NULL,
    table_name regclass NOT NULL,
    shard_id bigint,
    key text,
    problem text NOT NULL
);

-- The five tables below hold a job's plan and everything that it must clean up. Their rows go
-- when the job ends.

CREATE TABLE cleave_internal.job_table (
    table_name regclass PRIMARY KEY,
    job_id bigint NOT NULL,
    -- The table's distribution after the job; NULL when it becomes a plain table.
    distribution_column name,
    colocation_id int,
    default_group boolean,
    -- The unique key by which changed rows are found; NULL when they are found by their contents.
    key_columns name[],
    -- The definition from which the new shards were made; see definition_of().
    definition text,
    -- The caller's, for the owner's functions.
    search_path text NOT NULL,
    -- False for a table whose rows are in its own partitions.
    holds_rows boolean NOT NULL,
    -- The storage options of the new shards and their TOAST tables, and the index that orders them.
    options text[],
    toast_options text[],
    clustered_on name
) WITH (user_catalog_table = true);

-- What the job replaces: a shard, or a plain table, which has no shard_id.
CREATE TABLE cleave_internal.job_source (
    source_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job_id bigint NOT NULL,
    table_name regclass NOT NULL,
    relation regclass UNIQUE,
    shard_id bigint,
    -- The replica identity to put back, while the job has made it FULL.
    own_replica_identity "char",
    node_id int NOT NULL,
    -- The relation's OID on the coordinator.
    known_as oid NOT NULL,
    -- On the coordinator: its file when the snapshot was taken.
    file oid
) WITH (user_catalog_table = true);

-- What the job makes. The relation is recorded by the transaction that creates it.
CREATE TABLE cleave_internal.job_target (
    shard_id bigint PRIMARY KEY,
    job_id bigint NOT NULL,
    table_name regclass NOT NULL,
    relation regclass UNIQUE,
    node_id int NOT NULL,
    modulus int NOT NULL,
    remainder int NOT NULL,
    -- A shard that moves keeps its id, which the target takes at the cutover.
    becomes bigint NOT NULL,
    UNIQUE (table_name, modulus, remainder)
) WITH (user_catalog_table = true);

-- A row for each node on which the job may have a slot. The targets hold every transaction that
-- ended there at or before the position.
CREATE TABLE cleave_internal.job_position (
    job_id bigint,
    node_id int,
    applied pg_lsn NOT NULL,
    -- What the copy reads there. It is set for all nodes at once.
    snapshot text,
    PRIMARY KEY (job_id, node_id)
);

-- The blocks that are copied. A row commits with the copies.
CREATE TABLE cleave_internal.job_chunk (
    job_id bigint,
    source oid,
    first_block bigint,
    blocks bigint NOT NULL,
    rows bigint NOT NULL,
    PRIMARY KEY (job_id, source, first_block)
);

-- A slot sends nothing from a position on, until another node's slot has delivered up to one.
-- The coordinator has all rows, and a worker those for its own slots. A row that a decoder reads
-- is never updated, because it reads them with no snapshot.
CREATE TABLE cleave_internal.hold (
    hold_id bigint PRIMARY KEY,
    node_id int NOT NULL,
    slot_name name NOT NULL,
    held_from pg_lsn NOT NULL,
    awaited_node_id int NOT NULL,
    awaited_slot_name name NOT NULL,
    awaited_position pg_lsn NOT NULL,
    -- True while that is only a position from which to look for the commit of `made_by`.
    awaits_commit boolean NOT NULL,
    -- The coordinator's transaction.
    made_by xid8 NOT NULL,
    -- NULL for a TRUNCATE.
    job_id bigint,
    since timestamptz NOT NULL DEFAULT clock_timestamp()
) WITH (user_catalog_table = true);
CREATE SEQUENCE cleave_internal.hold_id_seq;

-- A publication for all tables covers these too, and would forbid deletes that it cannot describe.
ALTER TABLE cleave_internal.membership REPLICA IDENTITY FULL;
ALTER TABLE cleave_internal.job_difference REPLICA IDENTITY FULL;
ALTER TABLE cleave_internal.commit_record REPLICA IDENTITY FULL;

SELECT pg_catalog.pg_extension_config_dump('cleave_internal.distributed_table', '');
SELECT pg_catalog.pg_extension_config_dump('cleave_internal.shard', '');
SELECT pg_catalog.pg_extension_config_dump('cleave_internal.reference_table', '');
SELECT pg_catalog.pg_extension_config_dump('cleave_internal.shard_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('cleave_internal.colocation_id_seq', '');

-- pg_dump reads these as whoever runs it. They tell no more than pg_class does.
GRANT SELECT ON cleave_internal.distributed_table, cleave_internal.shard,
                cleave_internal.reference_table,
                cleave_internal.shard_id_seq, cleave_internal.colocation_id_seq TO PUBLIC;

-- Backends and decoders cache these tables. Any write, a restore's included, clears the caches.
CREATE FUNCTION cleave_internal.catalog_changed() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_catalog_changed';

CREATE FUNCTION cleave_internal.watch(cached regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE '
                   'ON %s EXECUTE FUNCTION cleave_internal.catalog_changed()', cached);
    EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER changed', cached);
END
$$;
REVOKE EXECUTE ON FUNCTION cleave_internal.watch FROM PUBLIC;

SELECT cleave_internal.watch(('cleave_internal.' || cached)::regclass)
FROM unnest(ARRAY['distributed_table', 'shard', 'horizon', 'job_table', 'job_source', 'job_target',
                  'node', 'membership', 'reference_table', 'hold']) cached;

-- The functions in pg_catalog have Citus's names and arguments, so that migrations run unchanged.

CREATE FUNCTION pg_catalog.create_distributed_table(
    table_name regclass, distribution_column text,
    distribution_type cleave.distribution_type DEFAULT 'hash', colocate_with text DEFAULT 'default',
    shard_count int DEFAULT NULL, wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_create_distributed_table';
COMMENT ON FUNCTION pg_catalog.create_distributed_table IS
    'spreads a table over shards: online, or under a lock when called in a transaction block';

CREATE FUNCTION pg_catalog.create_distributed_table_concurrently(
    table_name regclass, distribution_column text,
    distribution_type cleave.distribution_type DEFAULT 'hash', colocate_with text DEFAULT 'default',
    shard_count int DEFAULT NULL, wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_create_distributed_table_concurrently';
COMMENT ON FUNCTION pg_catalog.create_distributed_table_concurrently IS
    'spreads a table over shards while writes go on';

CREATE FUNCTION pg_catalog.alter_distributed_table(
    table_name regclass, distribution_column text DEFAULT NULL, shard_count int DEFAULT NULL,
    colocate_with text DEFAULT NULL, cascade_to_colocated boolean DEFAULT NULL,
    wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_alter_distributed_table';
COMMENT ON FUNCTION pg_catalog.alter_distributed_table IS
    'changes the distribution column, shard count or colocation of a table';

CREATE FUNCTION pg_catalog.undistribute_table(
    table_name regclass, cascade_via_foreign_keys boolean DEFAULT false,
    wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_undistribute_table';
COMMENT ON FUNCTION pg_catalog.undistribute_table IS 'makes a distributed table a plain one';

CREATE FUNCTION pg_catalog.get_shard_id_for_distribution_column(
    table_name regclass, distribution_value "any")
    RETURNS bigint LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'cleave_shard_of_value';
COMMENT ON FUNCTION pg_catalog.get_shard_id_for_distribution_column IS
    'the shard that holds the rows with this value';

CREATE FUNCTION cleave.split_shard(
    shard_id bigint, parts int DEFAULT 2, node_ids int[] DEFAULT NULL,
    wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_split_shard';
COMMENT ON FUNCTION cleave.split_shard IS 'splits a shard, and those colocated with it';

CREATE FUNCTION cleave.move_shard(
    shard_id bigint, node_id int, wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_move_shard';
COMMENT ON FUNCTION cleave.move_shard IS 'moves a shard, and those colocated with it, to a node';

CREATE FUNCTION cleave.merge_shards(
    shard_ids bigint[], node_id int DEFAULT NULL,
    wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_merge_shards';
COMMENT ON FUNCTION cleave.merge_shards IS 'merges shards, and those colocated with them';

CREATE FUNCTION cleave.wait(job_id bigint) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_wait';
COMMENT ON FUNCTION cleave.wait IS
    'waits until a job has ended or is ready for a manual cutover, and returns its state';

CREATE FUNCTION cleave.cancel(job_id bigint) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_cancel';
COMMENT ON FUNCTION cleave.cancel IS 'stops a job, waits for its clean-up, and returns its state';

CREATE FUNCTION cleave.cutover(job_id bigint) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_cutover';
COMMENT ON FUNCTION cleave.cutover IS 'lets a manual job cut over, and returns its state';

CREATE FUNCTION cleave.pause(job_id bigint) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_pause';
COMMENT ON FUNCTION cleave.pause IS 'makes a job rest until cleave.resume(), and returns its state';

CREATE FUNCTION cleave.resume(job_id bigint) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_resume';
COMMENT ON FUNCTION cleave.resume IS
    'lets a job go on, with the settings that this session has set, and returns its state';

CREATE FUNCTION cleave.verify(job_id bigint)
    RETURNS TABLE (table_name regclass, shard_id bigint, key text, problem text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_verify';
COMMENT ON FUNCTION cleave.verify IS
    'compares a job''s new shards with their sources, and returns the keys that differ';

-- The partition key of a randomly distributed table is drawn_key(the table, no_key()). The server
-- accepts only an immutable key that is no constant, and never folds a call that returns a record.
CREATE FUNCTION cleave_internal.no_key() RETURNS record
    LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'cleave_no_key';

CREATE FUNCTION cleave_internal.drawn_key(table_name regclass, no_key record) RETURNS int
    LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'cleave_drawn_key';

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

-- Why a table cannot be distributed. `root` is the table, and `tree` is the table with all its
-- partitions, without shards. What a partition inherits is reported once, for its parent.

CREATE TYPE cleave_internal.obstacle AS (code text, problem text, remedy text);

CREATE FUNCTION cleave_internal.identity_obstacles(root oid)
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$
DECLARE
    c pg_class;
    other name;
BEGIN
    SELECT * INTO c FROM pg_class WHERE oid = root;
    IF NOT FOUND THEN
        RETURN QUERY SELECT '42P01', 'The table does not exist.', 'Name an existing table.';
    ELSIF c.relkind NOT IN ('r', 'p') THEN
        RETURN QUERY SELECT '42809',
            format('"%s" is %s, not a table.', c.relname,
                   CASE c.relkind WHEN 'v' THEN 'a view' WHEN 'm' THEN 'a materialized view'
                                  WHEN 'f' THEN 'a foreign table' WHEN 'S' THEN 'a sequence'
                                  WHEN 'c' THEN 'a composite type' WHEN 't' THEN 'TOAST storage'
                                  ELSE 'an index' END),
            'Distribute the table that holds the rows.';
    ELSIF root < 16384 OR c.relnamespace = 'pg_catalog'::regnamespace THEN
        RETURN QUERY SELECT '42809', format('"%s" is a system table.', c.relname),
                            'Distribute only tables of your own.';
    END IF;
    IF root IS NULL OR c.relkind NOT IN ('r', 'p') OR root < 16384 THEN RETURN; END IF;

    SELECT extname INTO other FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE classid = 'pg_class'::regclass AND objid = root AND deptype = 'e';
    IF other = 'cleave' THEN
        RETURN QUERY SELECT '42809', format('"%s" belongs to cleave itself.', c.relname),
                            'Distribute only tables of your own.';
    ELSIF FOUND THEN
        RETURN QUERY SELECT '42809',
            format('"%s" belongs to extension "%s", so a dump would not restore its shards.',
                   c.relname, other),
            format('Release it first: ALTER EXTENSION %I DROP TABLE %s.', other, root::regclass);
    END IF;

    IF root IN (SELECT table_name FROM cleave_internal.distributed_table)
       AND NOT EXISTS (SELECT FROM cleave_internal.shard WHERE table_name = root) THEN
        RETURN QUERY SELECT '55000',
            format('cleave''s catalog lacks the shards of "%s", as after a partial restore.', c.relname),
            'Restore the rows of cleave_internal.shard too, or copy the rows into a plain table and '
            'distribute that.';
    END IF;

    IF c.relispartition THEN
        RETURN QUERY
        SELECT '42809',
               format(CASE WHEN s.relation IS NULL
                           THEN '"%s" is a partition of "%s", which is not distributed.'
                           ELSE '"%s" is a shard of "%s".' END, c.relname, parent.relname),
               format(CASE WHEN s.relation IS NULL
                           THEN 'Distribute "%s", which distributes all its partitions.'
                           ELSE 'Use cleave.split_shard(), or alter_distributed_table() on "%s".'
                      END, top.relname)
        FROM pg_inherits
        JOIN pg_class parent ON parent.oid = inhparent
        JOIN pg_class top ON top.oid = pg_partition_root(root)
        LEFT JOIN cleave_internal.shard s ON s.relation = root
        WHERE inhrelid = root
          AND (s.relation IS NOT NULL OR NOT EXISTS (
                   SELECT FROM cleave_internal.distributed_table WHERE table_name = inhparent));
    END IF;
END
$$;

CREATE FUNCTION cleave_internal.storage_obstacles(tree oid[])
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN QUERY
    SELECT '0A000', problem, remedy
    FROM pg_class c
    LEFT JOIN pg_am am ON am.oid = c.relam,
    LATERAL (VALUES
        (c.relpersistence = 't',
         format('"%s" is temporary, so only this session can read it.', c.relname),
         'Create it as an ordinary table.'),
        (c.relpersistence = 'u',
         format('"%s" is unlogged, so its changes cannot be followed while it is copied.',
                c.relname),
         format('Run ALTER TABLE %s SET LOGGED first.', c.oid::regclass)),
        (c.relkind = 'f',
         format('Partition "%s" is a foreign table, whose rows are not stored here.', c.relname),
         'Detach it, or replace it with an ordinary table.'),
        (am.amname <> 'heap',
         format('"%s" uses access method "%s", and shards are heap tables.', c.relname, am.amname),
         format('Run ALTER TABLE %s SET ACCESS METHOD heap first.', c.oid::regclass)),
        ((SELECT option_value::boolean FROM pg_options_to_table(c.reloptions)
          WHERE option_name = 'user_catalog_table'),
         format('"%s" is a user_catalog_table, which decoders read directly.', c.relname),
         format('Run ALTER TABLE %s RESET (user_catalog_table) first.', c.oid::regclass))
    ) AS finding(applies, problem, remedy)
    WHERE c.oid = ANY (tree) AND applies
  UNION ALL
    SELECT CASE WHEN inhdetachpending THEN '55000' ELSE '0A000' END,
           format(CASE WHEN inhdetachpending
                       THEN 'Partition "%s" is still being detached from "%s".'
                       ELSE '"%s" inherits from "%s", and a distributed table cannot take part in '
                            'inheritance.' END, child.relname, parent.relname),
           format(CASE WHEN inhdetachpending
                       THEN 'Run ALTER TABLE %2$s DETACH PARTITION %1$s FINALIZE first.'
                       ELSE 'Run ALTER TABLE %s NO INHERIT %s first.' END,
                  inhrelid::regclass, inhparent::regclass)
    FROM pg_inherits
    JOIN pg_class child ON child.oid = inhrelid
    JOIN pg_class parent ON parent.oid = inhparent
    WHERE (inhrelid = ANY (tree) OR inhparent = ANY (tree))
      AND (inhdetachpending OR NOT child.relispartition)
    ORDER BY 2;
END $$;

CREATE FUNCTION cleave_internal.column_obstacles(root oid, tree oid[], key text)
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN QUERY
    SELECT code, problem, remedy
    FROM pg_class c
    LEFT JOIN pg_attribute a ON attrelid = c.oid AND attname = key AND NOT attisdropped,
    LATERAL (VALUES
        (1, key IS NULL, '22004', 'No distribution column is given.',
         format('Name a column of "%s".', c.relname)),
        (2, attnum IS NULL, '42703', format('"%s" has no column "%s".', c.relname, key),
         coalesce((SELECT format('Did you mean "%s"? Give the name as it is stored, without '
                                 'quotes around it.', min(near.attname))
                   FROM pg_attribute near
                   WHERE near.attrelid = c.oid AND near.attnum > 0
                     AND lower(near.attname) = lower(btrim(key, '" ') COLLATE "C")
                   HAVING count(*) > 0),
                  'Name one of its columns.')),
        (3, attnum < 0, '0A000',
         format('"%s" is a system column, whose value changes when a row moves.', key),
         'Distribute by an ordinary column.'),
        (4, attgenerated <> '', '0A000',
         format('Column "%s" of "%s" is generated, so its value is not known when the row''s shard '
                'is chosen.', key, c.relname),
         'Distribute by a column from which it is computed.'),
        (5, attnum > 0 AND cleave_internal.hash_equality(atttypid) IS NULL, '42704',
         format('Column "%s" has type %s, which has no hash function that can choose a shard.',
                key, format_type(atttypid, NULL)),
         'Distribute by another column, or give the type a default hash operator class with an '
         'extended hash function.'),
        (6, EXISTS (SELECT FROM pg_partitioned_table
                    WHERE partrelid = c.oid AND partstrat = 'h' AND partnatts = 1
                      AND partattrs[0] = attnum)
            AND NOT EXISTS (SELECT FROM cleave_internal.distributed_table WHERE table_name = c.oid),
         '0A000',
         format('"%s" is already hash-partitioned on "%s", as a distributed table is after a '
                'restore without data.', c.relname, key),
         'Restore the rows of cleave_internal.distributed_table and cleave_internal.shard too, or '
         'copy the rows into a plain table and distribute that.')
    ) AS finding(place, applies, code, problem, remedy)
    WHERE c.oid = ANY (tree) AND applies
    ORDER BY c.oid <> root, place, c.relname;
END $$;

CREATE FUNCTION cleave_internal.random_obstacles(root oid)
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN QUERY
    SELECT '0A000', format('"%s" has partitions of its own.', relname),
           'Distribute it by a column.'
    FROM pg_class
    WHERE oid = root AND relkind = 'p'
      AND NOT EXISTS (SELECT FROM cleave_internal.distributed_table WHERE table_name = root)
  UNION ALL
    SELECT '0A000',
           format('Equal rows may go to different shards, so they could not enforce %s "%s".',
                  CASE WHEN indisprimary THEN 'primary key' ELSE 'unique index' END, relname),
           'Drop it, or distribute by one of its columns.'
    FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE indrelid = root AND indisunique
    ORDER BY 2;
END $$;

-- The columns by which a table can be distributed so that each shard can enforce the index alone:
-- those that the index compares as the hash function does.
CREATE FUNCTION cleave_internal.columns_enforcing(i pg_index) RETURNS name[]
    LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN ARRAY(
    SELECT attname
    FROM generate_series(0, i.indnkeyatts - 1) AS place
    JOIN pg_attribute ON attrelid = i.indrelid AND attnum = i.indkey[place]
    JOIN pg_opclass class ON class.oid = i.indclass[place]
    WHERE attcollation = i.indcollation[place] AND attgenerated = ''
      AND cleave_internal.hash_equality(atttypid) = (
              SELECT amopopr FROM pg_amop
              WHERE amopfamily = opcfamily AND amoplefttype = opcintype
                AND amoprighttype = opcintype AND amopstrategy = 3)
    ORDER BY place);
END $$;

CREATE FUNCTION cleave_internal.index_obstacles(root oid, tree oid[], key text)
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN QUERY
    WITH own AS MATERIALIZED (
        SELECT i.*, c.relname, a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1]) AS has_key,
               CASE WHEN i.indisunique THEN cleave_internal.columns_enforcing(i) END AS enforcing
        FROM pg_index i
        JOIN pg_class c ON c.oid = i.indexrelid
        LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attname = key
        WHERE i.indrelid = ANY (tree) AND (i.indrelid = root OR NOT c.relispartition)
    ), alternative AS (
        SELECT (SELECT format(', or distribute by "%s"', candidate)
                FROM own, unnest(enforcing) AS candidate
                WHERE NOT EXISTS (SELECT FROM own other WHERE candidate <> ALL (other.enforcing))
                ORDER BY relname, array_position(enforcing, candidate) LIMIT 1) AS phrase
    )
    SELECT code, problem, remedy
    FROM own, alternative, LATERAL (VALUES
        (NOT indisvalid, '55000',
         format('Index "%s" is invalid: it is still being built, or its build failed.', relname),
         'Wait for the build to end, or drop or rebuild the index.'),
        (indisunique AND NOT has_key, '0A000',
         format('%s "%s" does not include "%s", so shards could not enforce it.',
                CASE WHEN indisprimary THEN 'Primary key' ELSE 'Unique index' END, relname, key),
         format('Add "%s" to the %s%s.', key,
                CASE WHEN indisprimary THEN 'key' ELSE 'index' END, phrase)),
        (has_key AND key <> ALL (enforcing), '0A000',
         format('Unique index "%s" compares "%s" by another collation or operator class than the '
                'column''s own, so shards could not enforce it.', relname, key),
         format('Add "%s" to the index with its own collation and operator class%s.', key, phrase)),
        (indisexclusion, '0A000',
         format('Exclusion constraint "%s" cannot be enforced across shards.', relname),
         'Drop the constraint, or replace it with a unique one.'),
        (concat(indexprs, indpred) LIKE '%:varattno 0 %', '0A000',
         format('Index "%s" refers to the whole row, whose type differs in each shard.', relname),
         'Make the index name the columns that it needs.')
    ) AS finding(applies, code, problem, remedy)
    WHERE applies
    ORDER BY NOT indisprimary, relname, problem;
END $$;

-- In a stored expression, column 0 is the whole row and column -6 is tableoid.
CREATE FUNCTION cleave_internal.constraint_obstacles(root oid, tree oid[])
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN QUERY
    SELECT '0A000', problem, remedy
    FROM pg_constraint k, LATERAL (VALUES
        (contype = 'c' AND connoinherit,
         format('Check constraint "%s" is NO INHERIT, so it would not apply to shards.', conname),
         'Create it again without NO INHERIT.'),
        (contype = 'n' AND connoinherit,
         format('Not-null constraint "%s" is NO INHERIT, so it would not apply to shards.', conname),
         format('Run ALTER TABLE %s ALTER CONSTRAINT %I INHERIT first.', conrelid::regclass, conname)),
        (conbin::text LIKE '%:varattno 0 %',
         format('Check constraint "%s" refers to the whole row, whose type differs in each shard.',
                conname),
         'Make the constraint name the columns that it needs.'),
        (conbin::text LIKE '%:varattno -6 %',
         format('Check constraint "%s" refers to tableoid, which differs in each shard.', conname),
         'Create it again without tableoid.'),
        (contype = 'f' AND NOT convalidated AND to_jsonb(k) -> 'conenforced' IS DISTINCT FROM 'false',
         format('Foreign key "%s" is NOT VALID, so a dump of the distributed table would not '
                'restore.', conname),
         format('Run ALTER TABLE %s VALIDATE CONSTRAINT %I first.', conrelid::regclass, conname))
    ) AS finding(applies, problem, remedy)
    WHERE conrelid = ANY (tree) AND applies
      AND (conislocal OR (conrelid = root AND contype = 'c'))
  UNION ALL
    -- It has no triggers, by which a job finds the foreign keys that new shards take part in.
    SELECT '0A000', format('Foreign key "%s" is NOT ENFORCED, so shards would not get it.', conname),
           format('Drop it, or run ALTER TABLE %s ALTER CONSTRAINT %I ENFORCED first.',
                  conrelid::regclass, conname)
    FROM pg_constraint k
    WHERE contype = 'f' AND NOT convalidated AND conparentid = 0
      AND (conrelid = ANY (tree) OR confrelid = ANY (tree)) AND to_jsonb(k) -> 'conenforced' = 'false'
  UNION ALL
    SELECT '0A000',
           format('Generated column "%s" refers to tableoid, which differs in each shard.', attname),
           format('Run ALTER TABLE %s ALTER COLUMN %I DROP EXPRESSION first.', adrelid::regclass,
                  attname)
    FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
    WHERE adrelid = root AND adbin::text LIKE '%:varattno -6 %'
    ORDER BY 2;
END $$;

-- Whether PL/pgSQL source plainly assigns NEW.<key>: by :=, by = at the start of a statement, or
-- by INTO. Comments and string constants do not count.
CREATE FUNCTION cleave_internal.assigns_column(source text, key text) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    code text := regexp_replace(
        source, '("[^"]*")|--[^\n]*|/\*(?:[^*]|\*+[^*/])*\*+/|''[^'']*''', '\1 ', 'g');
    literal text := regexp_replace(replace(key, '"', '""'), '[][\\^$.|?*+(){}]', '\\\&', 'g');
    field text := format('\mnew\s*\.\s*("%s"%s)', literal,
                         CASE WHEN key ~ '^[^A-Z]+$' THEN format('|%s(?![\w$])', literal) END);
BEGIN
    RETURN code ~* format('%1$s\s*:=|(;|\m(begin|then|else|loop))\s*%1$s\s*=|'
                          '\minto\s+(strict\s+)?([\w."]+\s*,\s*)*%1$s', field);
END
$$;

-- The bits of tgtype are 1 for FOR EACH ROW, 2 for BEFORE and 4 for INSERT.
CREATE FUNCTION cleave_internal.trigger_obstacles(root oid, tree oid[], key text)
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN QUERY
    SELECT '0A000', problem, remedy
    FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid, LATERAL (VALUES
        (tgoldtable IS NOT NULL OR tgnewtable IS NOT NULL,
         format('Row trigger "%s" has a transition table, which shards cannot have.', tgname),
         'Make it a FOR EACH STATEMENT trigger, or use OLD and NEW.'),
        (tgtype & 7 = 7 AND tgenabled <> 'D' AND cleave_internal.assigns_column(prosrc, key),
         format('BEFORE INSERT trigger "%s" assigns "%s" after the row''s shard is chosen, and '
                'PostgreSQL refuses such a row.', tgname, key),
         format('Set "%s" with a column default or in the INSERT, or distribute by another '
                'column.', key))
    ) AS finding(applies, problem, remedy)
    WHERE tgrelid = ANY (tree) AND tgtype & 1 = 1 AND NOT tgisinternal
      AND (tgrelid = root OR tgparentid = 0) AND applies
    ORDER BY 2;
END $$;

-- A job replaces shards, so what hangs on one, and does not come from its table, would be lost.
CREATE FUNCTION cleave_internal.shard_obstacles(shards oid[])
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN QUERY
    WITH part(class, id, shard) AS (
        SELECT 'pg_class'::regclass, oid, relname FROM pg_class WHERE oid = ANY (shards)
      UNION ALL
        SELECT 'pg_type'::regclass, unnest(ARRAY[t.oid, t.typarray]), c.relname
        FROM pg_class c JOIN pg_type t ON t.oid = c.reltype WHERE c.oid = ANY (shards)
    )
    SELECT DISTINCT '2BP01',
           format('Shard "%s" is used directly by %s, and the job would replace that shard.', shard,
                  coalesce((SELECT pg_describe_object('pg_class'::regclass, ev_class, 0)
                            FROM pg_rewrite r
                            WHERE d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
                              AND rulename = '_RETURN'),
                           pg_describe_object(d.classid, d.objid, d.objsubid))),
           'Drop that object, or define it on the distributed table instead.'
    FROM part JOIN pg_depend d ON d.refclassid = class AND d.refobjid = id
    WHERE d.deptype IN ('n', 'a') AND CASE d.classid
        WHEN 'pg_class'::regclass THEN
            NOT (SELECT relispartition AND d.objsubid = 0 FROM pg_class WHERE oid = d.objid)
        WHEN 'pg_constraint'::regclass THEN
            (SELECT conparentid = 0 AND coninhcount = 0 AND contype <> 't'
                    AND coalesce(conbin::text, '') NOT LIKE
                        format('%%:funcid %s %%', 'satisfies_hash_partition'::regproc::oid)
             FROM pg_constraint WHERE oid = d.objid)
        WHEN 'pg_trigger'::regclass THEN
            (SELECT tgparentid = 0 AND NOT tgisinternal FROM pg_trigger WHERE oid = d.objid)
        WHEN 'pg_publication_rel'::regclass THEN
            NOT EXISTS (SELECT FROM pg_publication_rel r
                        JOIN pg_depend member ON member.classid = 'pg_publication'::regclass
                                             AND member.objid = r.prpubid AND member.deptype = 'e'
                        WHERE r.oid = d.objid)
        ELSE d.classid <> 'pg_attrdef'::regclass
    END
    ORDER BY 2;
END $$;

-- What behaves differently once a table is distributed, or while its job runs.

-- Whether a value of the type holds an OID that a restore assigns anew, such as an enum label's.
-- pg_dump allows for a plain enum by itself.
CREATE FUNCTION cleave_internal.hashes_by_oid(outermost oid) RETURNS boolean
    LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN EXISTS (
    WITH RECURSIVE part(id, nested) AS (
        SELECT outermost, false
      UNION
        SELECT inside.id, nested OR typtype <> 'd'
        FROM part JOIN pg_type t ON t.oid = part.id, LATERAL (
            SELECT unnest(ARRAY[typbasetype, typelem])
            UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
            UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
        ) AS inside(id))
    SELECT FROM part JOIN pg_type t ON t.oid = id
    WHERE (typtype = 'e' AND nested)
       OR (typname LIKE 'reg%' AND typnamespace = 'pg_catalog'::regnamespace));
END $$;

CREATE FUNCTION cleave_internal.table_changes(root oid, tree oid[], key text)
    RETURNS TABLE (problem text, remedy text) LANGUAGE plpgsql STABLE
AS $$
DECLARE
    title name;
    was_plain boolean;
    old_key name;
BEGIN
    SELECT relname, relkind = 'r', d.distribution_column INTO title, was_plain, old_key
    FROM pg_class c LEFT JOIN cleave_internal.distributed_table d ON d.table_name = c.oid
    WHERE c.oid = root;

    RETURN QUERY
    SELECT format('"%s" has no primary key or other index as its replica identity, so %s REPLICA '
                  'IDENTITY FULL during the job, and its updates and deletes write more WAL.',
                  c.relname, CASE c.relkind WHEN 'r' THEN 'it has' ELSE 'its shards have' END),
           format('Add a primary key that includes "%s" first, if the table is updated often.', key)
    FROM pg_class c
    WHERE c.oid = ANY (tree) AND c.relreplident <> 'f'
      AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid AND inhrelid = ANY (tree))
      AND NOT EXISTS (
          SELECT FROM pg_index
          WHERE indrelid = c.oid AND indimmediate
            AND (indisreplident OR (indisprimary AND c.relreplident = 'd')))
    ORDER BY 1;

    -- The rest is so already for a table that keeps its distribution column.
    IF old_key = key THEN RETURN; END IF;

    RETURN QUERY
    WITH row_trigger AS (
        SELECT tgname, tgtype, tgfoid, tgenabled FROM pg_trigger
        WHERE tgrelid = ANY (tree) AND tgtype & 1 = 1 AND NOT tgisinternal
          AND (tgrelid = root OR tgparentid = 0))
    SELECT format('In row trigger "%s", TG_TABLE_NAME and TG_RELID are those of the shard.', tgname),
           'If the function needs the table, use pg_partition_root(TG_RELID) or pass it the name.'
    FROM row_trigger WHERE old_key IS NULL
  UNION ALL
    SELECT format('An INSERT fails if BEFORE INSERT trigger "%s" changes "%s".', tgname, key),
           format('Make sure that the trigger leaves "%s" as it is.', key)
    FROM row_trigger JOIN pg_proc p ON p.oid = tgfoid
    WHERE tgtype & 7 = 7 AND (tgenabled = 'D' OR NOT cleave_internal.assigns_column(prosrc, key))
    ORDER BY 1;

    RETURN QUERY
    SELECT finding.problem, finding.remedy FROM (VALUES
        (true,
         format('An UPDATE of "%s" can move the row to another shard. Row triggers and change '
                'streams then see a DELETE and an INSERT, and a concurrent writer of the row gets '
                'SQLSTATE 40001.', key),
         'Distribute by a column that does not change, or retry on 40001.'),
        (true,
         format('INSERT ... ON CONFLICT DO UPDATE cannot change "%s".', key),
         format('Leave "%s" out of the SET list, or set it to the same value.', key)),
        (true,
         format('A unique index or primary key added later must include "%s", and exclusion '
                'constraints cannot be added.', key),
         'Distribute by a column that every unique key will have.'),
        (true,
         format('Column "%s" cannot be dropped or given another type.', key),
         'Change its type first, if it may outgrow it.'),
        (EXISTS (SELECT FROM pg_attribute
                 WHERE attrelid = root AND attname = key
                   AND greatest(atttypid, attcollation) >= 16384),
         format('DROP ... CASCADE of the type or collation of "%s" drops the whole table, not only '
                'the column.', key),
         'Drop such objects without CASCADE first, to see what depends on them.'),
        (was_plain,
         'NO INHERIT checks, row triggers with transition tables and child tables cannot be added '
         'later, nor identity columns before PostgreSQL 17 or NOT VALID foreign keys before 18.',
         'Add foreign keys and identity columns first.'),
        (was_plain,
         format('CLUSTER and REINDEX of "%s" cannot run inside a transaction block.', title),
         'Run each as a statement of its own.'),
        (was_plain,
         format('pg_dump --table dumps no rows for "%s" unless its shards are named too.', title),
         'Dump the whole database, or use COPY.'),
        (old_key IS NULL,
         format('Errors about a row name the shard, as in "%s_<shard id>", and the shard''s index '
                'in place of a unique constraint.', title),
         'Match such errors by SQLSTATE, or by the start of the name.'),
        (was_plain,
         'ctid is unique only within a shard, tableoid is the shard''s, and INSERT cannot return '
         'system columns such as xmax.',
         'Find rows by their key, or by tableoid and ctid together.'),
        (was_plain,
         'WHERE CURRENT OF fails when the cursor''s query reads only some of the shards.',
         'Update or delete the fetched row by its key.'),
        (was_plain,
         format('Autovacuum analyzes the shards but not "%s" itself, whose statistics are used to '
                'plan joins.', title),
         format('Run ANALYZE %s after its contents change greatly.', root::regclass)),
        (was_plain,
         format('pg_relation_size() and pg_stat_user_tables count each shard, and nothing under '
                '"%s".', title),
         'Read sizes from cleave.tables and cleave.shards.'),
        (EXISTS (SELECT FROM pg_attribute
                 WHERE attrelid = root AND attname = key AND cleave_internal.hashes_by_oid(atttypid)),
         format('The hash of "%s" depends on OIDs, so a restored row may belong in another shard.',
                key),
         'Run pg_dump with --load-via-partition-root.')
    ) AS finding(applies, problem, remedy)
    WHERE applies;

    RETURN QUERY
    SELECT format('Foreign key "%s" references partition "%s" directly, so an UPDATE cannot move '
                  'one of its rows to another shard.', conname, c.relname),
           format('Make the foreign key reference "%s".', title)
    FROM pg_constraint JOIN pg_class c ON c.oid = confrelid
    WHERE confrelid = ANY (tree) AND c.relispartition AND conparentid = 0
    ORDER BY 1;
END
$$;

-- What a worker must have before it can hold a table's rows, and how each such object is created.
-- These functions and those of the next file run with only system names visible.

-- The objects that a node has been given. Changes to them are sent there too.
CREATE TABLE cleave_internal.mirrored (
    class regclass NOT NULL,
    object oid NOT NULL,
    node_id int NOT NULL,
    -- False if the node had it already. Then it is not dropped there.
    created boolean NOT NULL,
    -- The arguments with which locate() finds it, because pg_upgrade gives most objects new OIDs.
    kind text NOT NULL,
    names text[] NOT NULL,
    arguments text[] NOT NULL,
    PRIMARY KEY (class, object, node_id)
);

CREATE FUNCTION cleave_internal.locate(kind text, names text[], arguments text[]) RETURNS oid
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- The server's own address of a prefix operator is not one that it can read.
    IF kind = 'operator' AND cardinality(arguments) = 1 THEN
        RETURN to_regoperator(format('%I.%s(NONE, %s)', names[1], names[2], arguments[1]));
    END IF;
    RETURN (pg_get_object_address(kind, names, arguments)).objid;
EXCEPTION WHEN undefined_object OR undefined_table OR undefined_function OR invalid_schema_name THEN
    RETURN NULL;
END
$$;

CREATE FUNCTION cleave_internal.owner_of(class regclass, object oid) RETURNS oid
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    owner_column name := (SELECT attname FROM pg_attribute
                          WHERE attrelid = class AND attname LIKE '%owner');
    owner oid;
BEGIN
    IF owner_column IS NOT NULL AND class <> 'pg_extension'::regclass THEN
        EXECUTE format('SELECT %I FROM %s WHERE oid = $1', owner_column, class)
            INTO owner USING object;
    END IF;
    RETURN owner;
END
$$;

-- What is created along with an object, or in its place: its extension, an array's element.
CREATE FUNCTION cleave_internal.maker_of(INOUT class regclass, INOUT object oid)
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    maker record;
BEGIN
    LOOP
        SELECT refclassid, refobjid INTO maker FROM pg_depend
        WHERE classid = class AND objid = object AND objsubid = 0
          AND (deptype = 'e' OR deptype = 'i' AND refclassid = 'pg_type'::regclass);
        EXIT WHEN NOT FOUND;
        class := maker.refclassid;
        object := maker.refobjid;
    END LOOP;
END
$$;

-- What an object uses directly. What is `first` must exist before the object is created at all.
CREATE FUNCTION cleave_internal.needs_of(own_class regclass, own oid)
    RETURNS TABLE (class oid, object oid, first boolean) LANGUAGE plpgsql STABLE AS $$
DECLARE
    relation oid := CASE own_class WHEN 'pg_class'::regclass THEN own
                    WHEN 'pg_type'::regclass THEN (SELECT typrelid FROM pg_type WHERE oid = own) END;
    is_table boolean := own_class = 'pg_class'::regclass;
    body text := (SELECT prosrc FROM pg_proc WHERE own_class = 'pg_proc'::regclass AND oid = own);
BEGIN
    RETURN QUERY
    WITH part(class, object, first) AS (
        SELECT own_class::oid, own, true WHERE NOT is_table
        UNION ALL
        SELECT tableoid, oid, false FROM pg_constraint
        WHERE contype = 'c' AND (is_table AND conrelid = own
                                 OR own_class = 'pg_type'::regclass AND contypid = own)
        UNION ALL
        SELECT 'pg_class'::regclass, indexrelid, false FROM pg_index WHERE is_table AND indrelid = own
        UNION ALL
        SELECT d.tableoid, d.oid, true
        FROM pg_attrdef d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        WHERE is_table AND adrelid = own AND attgenerated <> ''
    ), word(name, called) AS (
        SELECT DISTINCT coalesce(m[1], lower(m[2]))::name, m[3] IS NOT NULL
        FROM regexp_matches(body, '(?:"([^"]+)"|([[:alpha:]_][\w$]*))\s*(\()?', 'g') m
    ), used(class, object, first) AS (
        SELECT refclassid, refobjid, p.first
        FROM part p JOIN pg_depend ON (classid, objid) = (p.class, p.object)
        WHERE deptype IN ('n', 'i', 'a') AND refclassid <> 'pg_constraint'::regclass
          AND NOT (refclassid = 'pg_class'::regclass AND (refobjid = relation OR deptype <> 'n'))
          -- A domain's default stays on the coordinator.
          AND NOT (classid = 'pg_type'::regclass AND refclassid = 'pg_class'::regclass)
        UNION ALL
        SELECT v.* FROM pg_attribute,
             LATERAL (VALUES ('pg_type'::regclass::oid, atttypid, true),
                             ('pg_collation'::regclass, attcollation, true)) v
        WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT 'pg_namespace'::regclass, relnamespace, true FROM pg_class WHERE oid = relation
        UNION ALL
        SELECT 'pg_authid'::regclass, cleave_internal.owner_of(own_class, own), true
        UNION ALL
        SELECT 'pg_authid'::regclass, grantee, false FROM cleave_internal.grants_on(own_class, own)
        UNION ALL
        SELECT 'pg_authid'::regclass, roleid, false FROM pg_auth_members
        WHERE own_class = 'pg_authid'::regclass AND member = own
          AND cleave_internal.is_plain_group(roleid)
        UNION ALL
        SELECT tableoid, oid, false FROM pg_cast
        WHERE own_class = 'pg_proc'::regclass AND castfunc = own
        UNION ALL
        SELECT p.tableoid, p.oid, false FROM word JOIN pg_proc p ON proname = name
        WHERE called AND prokind = 'f' AND NOT pg_is_other_temp_schema(pronamespace)
          AND pronamespace <> pg_my_temp_schema()
        UNION ALL
        SELECT t.tableoid, t.oid, false FROM word JOIN pg_type t ON typname = name
        WHERE typrelid = 0 OR (SELECT relkind FROM pg_class WHERE oid = typrelid) = 'c'
    )
    SELECT m.class::oid, m.object, bool_or(u.first)
    FROM used u, cleave_internal.maker_of(u.class, u.object) m
    -- Every server has what initdb made, but the first role may have another name.
    WHERE (u.object >= 16384 OR u.class = 'pg_authid'::regclass AND u.object = 10
           OR u.class = 'pg_namespace'::regclass AND u.object = 2200)
      AND (m.class, m.object) <> (own_class, own)
    GROUP BY 1, 2 ORDER BY 1, 2;
END
$$;

CREATE FUNCTION cleave_internal.column_type(a pg_attribute) RETURNS text
    LANGUAGE sql STABLE AS $$
    SELECT format_type(a.atttypid, a.atttypmod)
           || coalesce(' COLLATE ' || nullif(a.attcollation, 0)::regcollation, '')
$$;

CREATE FUNCTION cleave_internal.column_expression(a pg_attribute) RETURNS text
    LANGUAGE sql STABLE AS $$
    SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
    WHERE (adrelid, adnum) = (a.attrelid, a.attnum) AND a.attgenerated <> ''
$$;

CREATE FUNCTION cleave_internal.column_definition(a pg_attribute) RETURNS text
    LANGUAGE sql STABLE AS $$
    SELECT format('%I %s%s', a.attname, cleave_internal.column_type(a),
                  ' GENERATED ALWAYS AS (' || cleave_internal.column_expression(a)
                  || CASE a.attgenerated WHEN 's' THEN ') STORED' ELSE ') VIRTUAL' END)
$$;

CREATE FUNCTION cleave_internal.type_blueprint(t pg_type) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE t.typtype
    WHEN 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', t.oid::regtype,
        (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder)
         FROM pg_enum WHERE enumtypid = t.oid))
    WHEN 'd' THEN format('CREATE DOMAIN %s AS %s%s', t.oid::regtype,
        format_type(t.typbasetype, t.typtypmod),
        ' COLLATE ' || nullif(t.typcollation, 0)::regcollation)
    WHEN 'c' THEN format('CREATE TYPE %s AS (%s)', t.oid::regtype,
        (SELECT string_agg(format('%I %s', attname, cleave_internal.column_type(a)), ', '
                           ORDER BY attnum)
         FROM pg_attribute a WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped))
    WHEN 'r' THEN
        (SELECT format('CREATE TYPE %s AS RANGE (subtype = %s, subtype_opclass = %s.%I,'
                       ' multirange_type_name = %s%s%s)',
                       t.oid::regtype, rngsubtype::regtype, opcnamespace::regnamespace, opcname,
                       rngmultitypid::regtype,
                       ', collation = ' || nullif(rngcollation, 0)::regcollation,
                       ', subtype_diff = ' || split_part(nullif(rngsubdiff::oid, 0)::regprocedure::text, '(', 1))
         FROM pg_range JOIN pg_opclass c ON c.oid = rngsubopc
         WHERE rngtypid = t.oid AND rngcanonical = 0)
    END
$$;

-- The statement that creates the bare object; see facets_of() for the rest. NULL if there is none.
CREATE FUNCTION cleave_internal.blueprint(class regclass, object oid) RETURNS text
    LANGUAGE plpgsql STABLE SET DateStyle = ISO SET IntervalStyle = postgres
    SET extra_float_digits = 3 AS $$
DECLARE
    identity text := (pg_identify_object(class, object, 0)).identity;
BEGIN
    CASE class::text
    WHEN 'pg_class' THEN
        RETURN format('CREATE TABLE %s (%s)', identity,
            (SELECT string_agg(cleave_internal.column_definition(a), ', ' ORDER BY attnum)
             FROM pg_attribute a WHERE attrelid = object AND attnum > 0 AND NOT attisdropped));
    WHEN 'pg_authid' THEN
        -- Roles belong to the whole server, so another database may be creating this one.
        RETURN format('DO %L', format('BEGIN CREATE ROLE %s NOLOGIN; EXCEPTION WHEN'
                                      ' duplicate_object OR unique_violation THEN END', identity));
    WHEN 'pg_namespace' THEN
        RETURN CASE WHEN identity NOT LIKE 'pg\_temp%' THEN 'CREATE SCHEMA ' || identity END;
    WHEN 'pg_extension' THEN
        RETURN (SELECT format('CREATE EXTENSION %s SCHEMA %s VERSION %L', identity,
                              extnamespace::regnamespace, extversion)
                FROM pg_extension WHERE oid = object);
    WHEN 'pg_type' THEN
        RETURN (SELECT cleave_internal.type_blueprint(t) FROM pg_type t WHERE oid = object);
    WHEN 'pg_proc' THEN
        RETURN (SELECT 'SET LOCAL check_function_bodies = off; ' || pg_get_functiondef(oid)
                FROM pg_proc WHERE oid = object AND prokind = 'f');
    WHEN 'pg_collation' THEN
        -- Through JSON, because these columns differ between versions.
        RETURN (SELECT format('CREATE COLLATION %s (deterministic = %s, %s%s)', identity,
                              collisdeterministic::text,
                              CASE collprovider
                              WHEN 'c' THEN format('lc_collate = %L, lc_ctype = %L', collcollate, collctype)
                              ELSE format('provider = %s, locale = %L',
                                          CASE collprovider WHEN 'i' THEN 'icu' ELSE 'builtin' END,
                                          coalesce(j ->> 'colllocale', j ->> 'colliculocale'))
                              END,
                              ', rules = ' || quote_literal(j ->> 'collicurules'))
                FROM pg_collation c, to_jsonb(c) j WHERE oid = object);
    WHEN 'pg_operator' THEN
        RETURN (SELECT format('CREATE OPERATOR %s.%s (function = %s.%I, rightarg = %s%s)',
                              oprnamespace::regnamespace, oprname, pronamespace::regnamespace,
                              proname, oprright::regtype,
                              ', leftarg = ' || nullif(oprleft, 0)::regtype)
                FROM pg_operator o JOIN pg_proc p ON p.oid = oprcode WHERE o.oid = object);
    WHEN 'pg_cast' THEN
        RETURN (SELECT format('CREATE CAST %s WITH FUNCTION %s %s', identity, castfunc::regprocedure,
                              CASE castcontext WHEN 'a' THEN 'AS ASSIGNMENT'
                                               WHEN 'i' THEN 'AS IMPLICIT' END)
                FROM pg_cast WHERE oid = object);
    WHEN 'pg_ts_config' THEN
        RETURN (SELECT format('CREATE TEXT SEARCH CONFIGURATION %s (parser = %s)', identity,
                              (pg_identify_object('pg_ts_parser'::regclass, cfgparser, 0)).identity)
                FROM pg_ts_config WHERE oid = object);
    WHEN 'pg_ts_dict' THEN
        RETURN (SELECT format('CREATE TEXT SEARCH DICTIONARY %s (template = %s%s)', identity,
                              (pg_identify_object('pg_ts_template'::regclass, dicttemplate, 0)).identity,
                              ', ' || dictinitoption)
                FROM pg_ts_dict WHERE oid = object);
    ELSE
        RETURN NULL;
    END CASE;
END
$$;
-- An object as a list of facets. A worker's copy is brought up to date by undoing the facets that
-- only it has, and making those that it lacks. Keys hold no expressions, because an expression
-- that is printed and read again may print differently.
CREATE TYPE cleave_internal.facet AS (
    -- Facets are made in rising order and undone in falling order.
    step int,
    key text,
    -- NULL if a copy without the facet cannot be mended.
    make text,
    -- NULL if making another facet replaces this one.
    undo text,
    -- Whether `make` may run a user's function, so that the object's owner must run it.
    as_owner boolean
);

CREATE FUNCTION cleave_internal.grants_on(class regclass, object oid)
    RETURNS TABLE (grantee oid, privilege text) LANGUAGE sql STABLE AS $$
    SELECT DISTINCT grantee, privilege_type || columns
    FROM (SELECT coalesce(relacl, acldefault('r', relowner)), '' FROM pg_class
          WHERE class = tableoid AND oid = object
          UNION ALL
          SELECT attacl, format(' (%I)', attname) FROM pg_attribute
          WHERE class = 'pg_class'::regclass AND attrelid = object AND NOT attisdropped
          UNION ALL
          SELECT coalesce(proacl, acldefault('f', proowner)), '' FROM pg_proc
          WHERE class = tableoid AND oid = object
          UNION ALL
          SELECT coalesce(nspacl, acldefault('n', nspowner)), '' FROM pg_namespace
          WHERE class = tableoid AND oid = object) AS list(acl, columns),
         aclexplode(acl)
$$;

-- Membership of any other role would give rights over the worker itself.
CREATE FUNCTION cleave_internal.is_plain_group(role oid) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT NOT rolsuper AND NOT rolcreaterole AND oid >= 16384 FROM pg_roles WHERE oid = role
$$;

-- With `storage`, also what a distributed table keeps in its shards alone.
CREATE FUNCTION cleave_internal.table_facets(t regclass, storage boolean)
    RETURNS SETOF cleave_internal.facet LANGUAGE plpgsql STABLE AS $$
DECLARE
    alter_table text := format('ALTER TABLE %s ', t);
    model oid := coalesce((SELECT min(inhrelid) FROM pg_inherits WHERE inhparent = t), t);
BEGIN
    RETURN QUERY
    SELECT f.step, f.key, alter_table || f.make, alter_table || f.undo, true
    FROM (
        SELECT v.step, v.key, v.make, v.undo
        FROM pg_attribute a, quote_ident(attname) c, coalesce(attstattarget, -1) target,
             LATERAL (SELECT min(' not valid') FROM pg_constraint
                      WHERE conrelid = t AND contype = 'n' AND conkey = ARRAY[attnum]
                        AND NOT convalidated) n(unproven),
             LATERAL (VALUES
            (100 + attnum, 'column ' || c, 'ADD COLUMN ' || cleave_internal.column_definition(a),
             format('DROP COLUMN IF EXISTS %s CASCADE', c)),
            (2000, CASE WHEN attgenerated <> '' THEN 'generated ' || c END, NULL,
             format('ALTER %s DROP EXPRESSION', c)),
            (2010, CASE WHEN attnotnull THEN concat('not null ', c, unproven) END,
             format(CASE WHEN unproven IS NULL THEN 'ALTER %s SET NOT NULL'
                         ELSE 'ADD NOT NULL %s NOT VALID' END, c),
             format('ALTER %s DROP NOT NULL', c)),
            (2020, CASE WHEN attlen = -1 THEN format('storage %s %s', c, attstorage) END,
             format('ALTER %s SET STORAGE %s', c, CASE attstorage WHEN 'p' THEN 'PLAIN'
                    WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' ELSE 'EXTENDED' END), NULL),
            (2020, CASE WHEN attcompression <> '' THEN format('compression %s %s', c, attcompression) END,
             format('ALTER %s SET COMPRESSION %s', c, CASE attcompression WHEN 'l' THEN 'lz4' ELSE 'pglz' END),
             format('ALTER %s SET COMPRESSION DEFAULT', c)),
            (2020, format('statistics %s %s', c, target),
             format('ALTER %s SET STATISTICS %s', c, target), NULL)) v(step, key, make, undo)
        WHERE attrelid = t AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT 2020, format('option %I %s', attname, option),
               format('ALTER %I SET (%I = %L)', attname, option_name, option_value),
               format('ALTER %I RESET (%I)', attname, option_name)
        FROM pg_attribute, pg_options_to_table(attoptions) option
        WHERE attrelid = t AND NOT attisdropped
        UNION ALL
        -- A check comes before NOT NULL, for which the server could choose the check's name.
        SELECT CASE contype WHEN 'c' THEN 2005 ELSE 2030 END, format('constraint %I', conname),
               format('ADD CONSTRAINT %I %s', conname, pg_get_constraintdef(oid)),
               format('DROP CONSTRAINT IF EXISTS %I', conname)
        FROM pg_constraint WHERE conrelid = t AND contype IN ('c', 'p', 'u', 'x')
        UNION ALL
        SELECT 2040, format('valid %I', conname), format('VALIDATE CONSTRAINT %I', conname), NULL
        FROM pg_constraint WHERE conrelid = t AND contype = 'c' AND convalidated
        UNION ALL
        SELECT 2060, 'replica identity ' || identity, 'REPLICA IDENTITY ' || identity, NULL
        FROM pg_class, LATERAL (SELECT CASE relreplident WHEN 'd' THEN 'DEFAULT' WHEN 'f' THEN 'FULL'
            ELSE coalesce((SELECT format('USING INDEX %I', i.relname)
                           FROM pg_index JOIN pg_class i ON i.oid = indexrelid
                           WHERE indrelid = t AND indisreplident), 'NOTHING') END) i(identity)
        WHERE oid = t
        UNION ALL
        SELECT 2060, 'row security', 'ENABLE ROW LEVEL SECURITY', 'DISABLE ROW LEVEL SECURITY'
        FROM pg_class WHERE oid = t AND relrowsecurity
        UNION ALL
        SELECT 2070, format('option %s%s', prefix, option),
               format('SET (%s%I = %L)', prefix, option_name, option_value),
               format('RESET (%s%I)', prefix, option_name)
        FROM pg_class m, LATERAL (VALUES (m.oid, ''), (m.reltoastrelid, 'toast.')) v(id, prefix),
             pg_class c, pg_options_to_table(c.reloptions) option
        WHERE storage AND m.oid = model AND c.oid = id
        UNION ALL
        SELECT 2070, format('cluster %I', relname), format('CLUSTER ON %I', relname),
               'SET WITHOUT CLUSTER'
        FROM pg_index LEFT JOIN pg_inherits ON inhrelid = indexrelid
        JOIN pg_class c ON c.oid = coalesce(inhparent, indexrelid)
        WHERE storage AND indrelid = model AND indisclustered
    ) f WHERE f.key IS NOT NULL;

    -- An index that is not valid is only declared. REINDEX CONCURRENTLY then builds it.
    RETURN QUERY
    SELECT 2050, format('index %I', relname),
           CASE WHEN indisvalid THEN replace(definition, format(' ON ONLY %s USING ', t),
                                             format(' ON %s USING ', t))
                WHEN relkind = 'I' THEN definition ELSE '' END,
           format('DROP INDEX IF EXISTS %s', indexrelid::regclass), true
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid, pg_get_indexdef(indexrelid) definition
    WHERE indrelid = t
      AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = t AND conindid = indexrelid
                                                  AND contype IN ('p', 'u', 'x'));
    RETURN QUERY
    SELECT 2070, format('index option %I %s', relname, option),
           format('ALTER INDEX %s SET (%I = %L)', c.oid::regclass, option_name, option_value),
           format('ALTER INDEX %s RESET (%I)', c.oid::regclass, option_name), true
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid, pg_options_to_table(reloptions) option
    WHERE storage AND indrelid = t;
END
$$;

CREATE FUNCTION cleave_internal.type_facets(t regtype) RETURNS SETOF cleave_internal.facet
    LANGUAGE sql STABLE AS $$
    SELECT 100 + row_number() OVER labels, format('label %L', enumlabel),
           format('ALTER TYPE %s ADD VALUE %L %s', t, enumlabel,
                  coalesce('BEFORE ' || quote_literal(lag(enumlabel) OVER labels), '')),
           NULL, false
    FROM pg_enum WHERE enumtypid = t WINDOW labels AS (ORDER BY enumsortorder DESC)
    UNION ALL
    SELECT 100 + attnum, format('column %I', attname),
           format('ALTER TYPE %s ADD ATTRIBUTE %I %s', t, attname, cleave_internal.column_type(a)),
           format('ALTER TYPE %s DROP ATTRIBUTE IF EXISTS %I', t, attname), false
    FROM pg_type y JOIN pg_attribute a ON attrelid = typrelid
    WHERE y.oid = t AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT 2010, 'not null', format('ALTER DOMAIN %s SET NOT NULL', t),
           format('ALTER DOMAIN %s DROP NOT NULL', t), true
    FROM pg_type WHERE oid = t AND typnotnull
    UNION ALL
    SELECT 2030, format('constraint %I', conname),
           format('ALTER DOMAIN %s ADD CONSTRAINT %I %s', t, conname, pg_get_constraintdef(oid)),
           format('ALTER DOMAIN %s DROP CONSTRAINT IF EXISTS %I', t, conname), true
    FROM pg_constraint WHERE contypid = t AND contype = 'c'
    UNION ALL
    SELECT 2040, format('valid %I', conname),
           format('ALTER DOMAIN %s VALIDATE CONSTRAINT %I', t, conname), NULL, true
    FROM pg_constraint WHERE contypid = t AND contype = 'c' AND convalidated
$$;

CREATE FUNCTION cleave_internal.facets_of(class regclass, object oid, storage boolean)
    RETURNS SETOF cleave_internal.facet LANGUAGE plpgsql STABLE
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3 AS $$
DECLARE
    named record := pg_identify_object(class, object, 0);
    target text := format('%s %s', upper(named.type), named.identity);
    owner regrole := cleave_internal.owner_of(class, object);
BEGIN
    IF owner IS NOT NULL THEN
        RETURN NEXT (0, 'owner ' || owner, format('ALTER %s OWNER TO %s', target, owner),
                     NULL::text, false);
    END IF;
    -- A worker's own grants on a schema such as public stay.
    RETURN QUERY
    SELECT 3000, format('grant %s %s', privilege, role),
           format('GRANT %s ON %s TO %s', privilege, target, role),
           CASE WHEN class <> 'pg_namespace'::regclass
                THEN format('REVOKE %s ON %s FROM %s CASCADE', privilege, target, role) END, false
    FROM cleave_internal.grants_on(class, object),
         coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC') role;

    CASE class::text
    WHEN 'pg_class' THEN
        RETURN QUERY SELECT * FROM cleave_internal.table_facets(object, storage);
        RETURN QUERY
        SELECT 4000, 'columns ' || string_agg(format('%I %s', attname, cleave_internal.column_type(a)),
                                              ', ' ORDER BY attnum), NULL, NULL, false
        FROM pg_attribute a WHERE attrelid = object AND attnum > 0 AND NOT attisdropped;
    WHEN 'pg_type' THEN
        RETURN QUERY SELECT * FROM cleave_internal.type_facets(object);
        RETURN NEXT (4000, cleave_internal.blueprint(class, object), NULL::text, NULL::text, false);
    WHEN 'pg_collation', 'pg_operator' THEN
        RETURN NEXT (4000, cleave_internal.blueprint(class, object), NULL::text, NULL::text, false);
    WHEN 'pg_proc' THEN
        RETURN QUERY
        SELECT 100, md5(definition), definition, NULL, lanpltrusted
        FROM cleave_internal.blueprint(class, object) definition,
             pg_proc p JOIN pg_language l ON l.oid = prolang WHERE p.oid = object;
    WHEN 'pg_extension' THEN
        RETURN QUERY
        SELECT 100, extversion, format('ALTER %s UPDATE TO %L', target, extversion), NULL, false
        FROM pg_extension WHERE oid = object;
    WHEN 'pg_authid' THEN
        -- Its functions must not gain a superuser's rights by running on a worker.
        RETURN QUERY SELECT 4000, 'not a superuser', NULL, NULL, false
                     FROM pg_roles WHERE oid = object AND NOT rolsuper;
        RETURN QUERY
        SELECT 100, concat('member of ', roleid::regrole, options),
               format('GRANT %s TO %s%s', roleid::regrole, named.identity, options), NULL, false
        -- Through JSON, because PostgreSQL 15 has no such options.
        FROM (SELECT roleid, ' WITH INHERIT ' || bool_or((j -> 'inherit_option')::boolean)
                             || ', SET ' || bool_or((j -> 'set_option')::boolean)
              FROM pg_auth_members m, to_jsonb(m) j
              WHERE member = object AND cleave_internal.is_plain_group(roleid)
              GROUP BY roleid) membership(roleid, options);
    WHEN 'pg_ts_dict' THEN
        RETURN NEXT (4000, cleave_internal.blueprint(class, object), NULL::text, NULL::text, false);
    WHEN 'pg_ts_config' THEN
        RETURN QUERY
        SELECT 100, format('%s %s', alias, list),
               format('ALTER %s ADD MAPPING FOR %I WITH %s', target, alias, list),
               format('ALTER %s DROP MAPPING FOR %I', target, alias), false
        FROM (SELECT alias, string_agg(mapdict::regdictionary::text, ', ' ORDER BY mapseqno)
              FROM pg_ts_config c JOIN pg_ts_config_map ON mapcfg = c.oid
              JOIN ts_token_type(cfgparser) ON tokid = maptokentype
              WHERE c.oid = object GROUP BY alias) m(alias, list);
    ELSE
    END CASE;
END
$$;
-- A coordinator's dump holds all rows, and restores its stubs as ordinary tables. So a restored
-- shard is on the server that it is restored to, wherever it was before.
CREATE FUNCTION cleave_internal.restore_shard_here() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NEW.node_id NOT IN (SELECT node_id FROM cleave_internal.membership)
       AND (NEW.node_id NOT IN (SELECT node_id FROM cleave_internal.node)
            OR EXISTS (SELECT FROM pg_class c JOIN pg_am a ON a.oid = relam
                       WHERE c.oid = NEW.relation AND amname = 'heap')) THEN
        NEW.node_id := 0;
    END IF;
    RETURN NEW;
END
$$;

CREATE TRIGGER restored BEFORE INSERT ON cleave_internal.shard FOR EACH ROW
    WHEN (NEW.node_id <> 0 AND NOT pg_catalog.current_setting('check_function_bodies')::boolean)
    EXECUTE FUNCTION cleave_internal.restore_shard_here();
ALTER TABLE cleave_internal.shard ENABLE ALWAYS TRIGGER restored;

-- Each database numbers its shards and colocation groups by itself, so two catalogs cannot be mixed.
-- Only a session's first statement for each table is judged: a dump may have one for every row.
CREATE FUNCTION cleave_internal.restore_into_empty_catalog() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mark text := 'cleave_restore.' || TG_TABLE_NAME;
    occupied boolean;
BEGIN
    IF current_setting(mark, true) = TG_RELID::text THEN RETURN NULL; END IF;
    EXECUTE format('SELECT EXISTS (TABLE %s)', TG_RELID::regclass) INTO occupied;
    IF occupied THEN
        RAISE 'cannot restore cleave''s catalog into a database that has distributed tables'
        USING ERRCODE = '55000',
              DETAIL = 'Tables that the dump creates keep their rows, but are merely partitioned.',
              HINT = 'Restore into a new database.';
    END IF;
    PERFORM set_config(mark, TG_RELID::text, false);
    RETURN NULL;
END
$$;

CREATE TRIGGER restoring BEFORE INSERT ON cleave_internal.distributed_table
    WHEN (pg_catalog.current_query() ~ '^\s*(COPY|INSERT INTO) "?cleave_internal')
    EXECUTE FUNCTION cleave_internal.restore_into_empty_catalog();
ALTER TABLE cleave_internal.distributed_table ENABLE ALWAYS TRIGGER restoring;
CREATE TRIGGER restoring BEFORE INSERT ON cleave_internal.shard
    WHEN (pg_catalog.current_query() ~ '^\s*(COPY|INSERT INTO) "?cleave_internal')
    EXECUTE FUNCTION cleave_internal.restore_into_empty_catalog();
ALTER TABLE cleave_internal.shard ENABLE ALWAYS TRIGGER restoring;

-- A dump has the row of a reference table, but not its internal triggers.
CREATE FUNCTION cleave_internal.restore_reference_tables() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_restore_reference_tables';
REVOKE EXECUTE ON FUNCTION cleave_internal.restore_reference_tables FROM PUBLIC;

CREATE TRIGGER restored AFTER INSERT ON cleave_internal.reference_table
    EXECUTE FUNCTION cleave_internal.restore_reference_tables();
ALTER TABLE cleave_internal.reference_table ENABLE ALWAYS TRIGGER restored;
CREATE FUNCTION cleave_internal.remote_size(stub regclass) RETURNS bigint
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'cleave_remote_size';

CREATE FUNCTION cleave_internal.size_of(shard regclass) RETURNS bigint LANGUAGE sql STABLE
    RETURN CASE WHEN (SELECT amname FROM pg_class JOIN pg_am ON pg_am.oid = relam
                      WHERE pg_class.oid = shard) = 'cleave_remote'
                THEN cleave_internal.remote_size(shard) ELSE pg_total_relation_size(shard) END;

-- pg_partition_ancestors() is volatile. In the view itself, it would make a query that does not ask
-- for sizes measure every shard all the same, and so wait for locks and for workers.
CREATE FUNCTION cleave_internal.size_of_leaves(parent regclass, of_modulus bigint, of_remainder bigint)
    RETURNS bigint LANGUAGE sql STABLE
    RETURN (SELECT coalesce(sum(cleave_internal.size_of(leaf.relation)), 0)::bigint
            FROM cleave_internal.shard leaf
            WHERE (leaf.modulus, leaf.remainder) = (of_modulus, of_remainder)
              AND parent IN (SELECT pg_partition_ancestors(leaf.relation)));

-- The shards of a table that has partitions of its own are those of its leaves.
CREATE VIEW cleave.shards AS
    SELECT s.shard_id, s.table_name, s.relation::text AS shard_name, s.node_id, s.modulus,
           s.remainder,
           CASE WHEN s.relation IS NOT NULL THEN cleave_internal.size_of(s.relation)
                ELSE cleave_internal.size_of_leaves(s.table_name, s.modulus, s.remainder)
           END AS size
    FROM cleave_internal.shard s;

CREATE VIEW cleave.tables AS
    SELECT t.table_name, t.distribution_type::text, t.distribution_column::text, t.colocation_id,
           (SELECT count(*)::int FROM cleave_internal.shard s
            WHERE s.table_name = t.table_name) AS shard_count,
           (SELECT sum(s.size)::bigint FROM cleave.shards s WHERE s.table_name = t.table_name) AS size
    FROM cleave_internal.distributed_table t
  UNION ALL
    SELECT table_name, 'reference', NULL, NULL, 0, pg_total_relation_size(table_name)
    FROM cleave_internal.reference_table;

CREATE FUNCTION cleave_internal.may_control(who oid, submitted_by oid, table_name oid)
    RETURNS boolean LANGUAGE sql STABLE
    RETURN pg_has_role(who, submitted_by, 'USAGE')
        OR EXISTS (SELECT FROM pg_class WHERE oid = table_name AND pg_has_role(who, relowner, 'USAGE'));

-- An error can quote a row, so it is shown only to those who may control the job.
CREATE VIEW cleave.jobs AS
    SELECT job_id, kind, table_name, state, rows_copied, rows_total, lag_bytes,
           coalesce(blocked_by, (
               SELECT string_agg(DISTINCT format('slot %s on node %s', awaited_slot_name, awaited_node_id), ', ')
               FROM cleave_internal.hold WHERE hold.job_id = job.job_id)) AS blocked_by,
           pause_ms,
           CASE WHEN error IS NULL OR cleave_internal.may_control(
                         (SELECT oid FROM pg_roles WHERE rolname = current_user), submitted_by, table_name)
                THEN error ELSE '<insufficient privilege>' END AS error,
           started_at, finished_at, paused, retries, verified_at, differences
    FROM cleave_internal.job;

CREATE VIEW cleave.new_shards AS
    SELECT job_id, becomes AS shard_id, table_name, relation::text AS shard_name, node_id, modulus,
           remainder
    FROM cleave_internal.job_target WHERE relation IS NOT NULL;

GRANT SELECT ON cleave.tables, cleave.shards, cleave.jobs, cleave.new_shards TO PUBLIC;

-- What a job's driver calls. src/server/functions/job_steps.cpp leads to what each one does.

DO $$
DECLARE
    signature text;
    result text;
BEGIN
    FOR signature, result IN VALUES
        ('serve(request bytea)', 'bytea'),
        ('begin_session()', 'void'),
        ('prepare(job bigint)', 'void'),
        ('create_targets(job bigint)', 'boolean'),
        ('wait_for_writers(job bigint)', 'void'),
        ('keep_snapshot(slot text)', 'text'),
        ('export_kept_snapshot(slot text, snapshot text)', 'text'),
        ('release_kept_snapshot(slot text)', 'void'),
        ('copy_chunk(source oid, file oid, first_block bigint, blocks bigint, fail boolean)', 'bigint'),
        ('digest(relation oid, first_block bigint, blocks bigint, known_bits int, prefixes bigint[], bits int)',
         'TABLE (chunk numeric, rows bigint, checksum numeric, shard_id bigint, key text)'),
        ('free_space(job bigint)', 'bigint'),
        ('stop_at(fault_point text)', 'void'),
        ('stopped_process()', 'int'),
        ('build_indexes(target oid)', 'real'),
        ('build_lookup_index(target oid)', 'void'),
        ('await_batches(job bigint)', 'void'),
        ('use_snapshot(node int, snapshot text)', 'void'),
        ('apply(job bigint, from_node int, batch bytea, up_to pg_lsn)', 'void'),
        ('apply_here(job bigint, from_node int, batch bytea)', 'void'),
        ('read_row(job bigint, from_node int, target oid, key bytea)', 'bytea'),
        ('flush_wal()', 'pg_lsn'),
        ('rehearse_cutover(job bigint)', 'void'),
        ('lock_for_cutover(job bigint, timeout_ms int, first oid[])', 'oid'),
        ('swap(job bigint)', 'void'),
        ('last_pause_ms()', 'float8'),
        ('drop_retired(job bigint)', 'void'),
        ('discard_scratch(job bigint)', 'boolean')
    LOOP
        EXECUTE format('CREATE OR REPLACE FUNCTION cleave_internal.%s RETURNS %s LANGUAGE c AS %L, %L',
                       signature, result, 'MODULE_PATHNAME',
                       'cleave_' || split_part(signature, '(', 1));
        EXECUTE format('REVOKE ALL ON FUNCTION cleave_internal.%s FROM PUBLIC', signature);
    END LOOP;
END
$$;

CREATE FUNCTION cleave_internal.stub_handler(internal) RETURNS table_am_handler
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'cleave_stub_handler';
CREATE ACCESS METHOD cleave_remote TYPE TABLE HANDLER cleave_internal.stub_handler;
COMMENT ON ACCESS METHOD cleave_remote IS 'stands for a shard on another node';

-- A hash of a row's values, by which a job finds the rows of a table that has no key.
CREATE FUNCTION cleave_internal.fingerprint(record, portable boolean) RETURNS bigint
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'cleave_fingerprint';

-- A digest of all that a table's new shards are made from. The cutover compares it, so DDL that
-- slips past the hooks makes the job start over. It takes no lock.
CREATE FUNCTION cleave_internal.definition_of(table_name oid) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$ BEGIN RETURN (
    SELECT encode(sha256(textsend(coalesce(string_agg(part, ';' ORDER BY part), ''))), 'hex') FROM (
        SELECT ROW(relname, relnamespace, relowner, relkind, relpersistence, reltablespace)::text
        FROM pg_class WHERE oid = table_name
      UNION ALL
        SELECT ROW(attnum, attname, atttypid, atttypmod, attcollation, attnotnull, attgenerated,
                   attstorage, attcompression)::text
        FROM pg_attribute WHERE attrelid = table_name
      UNION ALL
        SELECT ROW(c.oid, relname, indisvalid, indisreplident)::text
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = table_name
      UNION ALL
        SELECT ROW(oid, conname, convalidated)::text
        FROM pg_constraint WHERE conrelid = table_name AND contype IN ('c', 'n', 'p', 'u')
      UNION ALL
        SELECT ROW(c.oid, relpersistence)::text
        FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE inhparent = table_name
    ) AS parts(part));
END $$;

-- One of these takes the place of pg_get_publication_tables() in every plan, so everyone may call
-- them. The first has that function's form in PostgreSQL 15, and the second its later one.
CREATE FUNCTION cleave_internal.publication_tables(
    pubname text, OUT relid oid, OUT attrs int2vector, OUT qual pg_node_tree)
    RETURNS SETOF record STABLE STRICT
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_publication_tables';

CREATE FUNCTION cleave_internal.tables_of_publications(
    VARIADIC pubname text[], OUT pubid oid, OUT relid oid, OUT attrs int2vector, OUT qual pg_node_tree)
    RETURNS SETOF record STABLE STRICT
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_tables_of_publications';
-- Workers have copies of the coordinator's publications. A subscriber applies a change only to a
-- table that the node listed when it subscribed, so a worker lists every published table, also
-- before it gets a shard of it. Where it has no table of that name, an empty stand-in holds it.
-- Comments mark the copies and the stand-ins as cleave's.

-- On the coordinator: a digest of the state that each worker was last given.
CREATE TABLE cleave_internal.publications_sent (
    node_id int PRIMARY KEY,
    digest text NOT NULL
);

-- On a worker: what the coordinator's publications list.
CREATE TABLE cleave_internal.published (
    publication name,
    schema_name name,
    table_name name,
    columns name[],
    row_filter text,
    -- The rest is for a table under whose name its partitions are published.
    partitions text[],
    ancestors int,
    -- The ALTER TABLE actions that give a stand-in the table's columns and replica identity.
    definition text[],
    PRIMARY KEY (schema_name, table_name, publication)
);

-- On a worker, which has no partition trees: the shells that a publication shows as another table.
CREATE TABLE cleave_internal.published_as (
    shell regclass,
    publication name,
    root regclass NOT NULL,
    -- How many the root has on the coordinator. Of several roots, the one with the fewest counts.
    ancestors int NOT NULL,
    PRIMARY KEY (shell, publication)
) WITH (user_catalog_table = true);
SELECT cleave_internal.watch('cleave_internal.published_as');

CREATE FUNCTION cleave_internal.column_names(relation oid, numbers int2[]) RETURNS name[]
    LANGUAGE sql STABLE STRICT
    RETURN ARRAY(SELECT attname FROM pg_attribute
                 WHERE attrelid = relation AND attnum = ANY (numbers) ORDER BY attname);

-- Through JSON, because not every version has the column.
CREATE FUNCTION cleave_internal.publishes_generated(p pg_publication) RETURNS boolean
    LANGUAGE sql STABLE AS $$ SELECT to_jsonb(p) @> '{"pubgencols": "s"}' $$;

-- Reads the same on every node.
CREATE FUNCTION cleave_internal.filter_text(filter pg_node_tree, relation oid) RETURNS text
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp SET DateStyle = ISO
    SET IntervalStyle = postgres SET TimeZone = UTC SET extra_float_digits = 3
    SET lc_monetary = 'C' SET bytea_output = hex
    RETURN pg_get_expr(filter, relation);

CREATE FUNCTION cleave_internal.stand_in_definition(root oid) RETURNS text[] LANGUAGE sql STABLE
AS $$
    SELECT ARRAY(SELECT format('ADD COLUMN %I %s', attname, format_type(atttypid, atttypmod))
                        || coalesce((SELECT ' COLLATE ' || quote_ident(collname) FROM pg_collation c
                                     WHERE c.oid = attcollation
                                       AND collnamespace = 'pg_catalog'::regnamespace), '')
                        || CASE attgenerated WHEN 's' THEN ' GENERATED ALWAYS AS (NULL) STORED'
                                             WHEN 'v' THEN ' GENERATED ALWAYS AS (NULL) VIRTUAL'
                                             ELSE '' END
                 FROM pg_attribute WHERE attrelid = root AND attnum > 0 AND NOT attisdropped
                 ORDER BY attnum)
        || ARRAY(SELECT format('ADD CONSTRAINT %I PRIMARY KEY (%s)', 'cleave_identity_' || root,
                               (SELECT string_agg(quote_ident(key), ', ') FROM unnest(
                                    cleave_internal.column_names(root, indkey[:indnkeyatts - 1])) key))
                 FROM pg_index WHERE indrelid = root
                  AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END)
        || ('REPLICA IDENTITY ' || CASE
               WHEN relreplident = 'f' THEN 'FULL'
               WHEN relreplident = 'd' THEN 'DEFAULT'
               WHEN EXISTS (SELECT FROM pg_index WHERE indrelid = root AND indisreplident)
                   THEN 'USING INDEX cleave_identity_' || root
               ELSE 'NOTHING' END)
    FROM pg_class WHERE oid = root
$$;

-- On the coordinator: what its workers are to follow, or NULL for nothing. It does not depend on
-- where any shard is, and locks no shard.
CREATE FUNCTION cleave_internal.publication_state() RETURNS jsonb LANGUAGE sql STABLE
AS $$
    WITH RECURSIVE publications AS (
        SELECT pubname AS name, puballtables AS all_tables, pubviaroot,
               concat_ws(',', CASE WHEN pubinsert THEN 'insert' END,
                         CASE WHEN pubupdate THEN 'update' END, CASE WHEN pubdelete THEN 'delete' END,
                         CASE WHEN pubtruncate THEN 'truncate' END) AS actions,
               cleave_internal.publishes_generated(p) AS generated
        FROM pg_publication p
        WHERE NOT EXISTS (SELECT FROM pg_depend
                          WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'e'))
    ), listed AS (
        SELECT name, pubviaroot, t.* FROM publications, cleave_internal.publication_tables(name) t
    ), below (root, member) AS (
        SELECT DISTINCT relid, relid FROM listed WHERE pubviaroot
      UNION ALL
        SELECT root, inhrelid FROM below JOIN pg_inherits ON inhparent = member
        WHERE (SELECT relispartition FROM pg_class WHERE oid = inhrelid)
          AND NOT EXISTS (SELECT FROM cleave_internal.shard WHERE relation = inhrelid)
    ), roots AS (
        SELECT root, array_agg(member::regclass::text ORDER BY member) AS partitions,
               (SELECT count(*) FROM pg_partition_ancestors(root)) AS ancestors,
               cleave_internal.stand_in_definition(root) AS definition
        FROM below WHERE member <> root GROUP BY root
    )
    SELECT jsonb_build_object('publications', jsonb_agg(p ORDER BY name), 'tables', (
        SELECT coalesce(jsonb_agg(t ORDER BY schema_name, table_name, publication), '[]') FROM (
            SELECT name AS publication, nspname AS schema_name, relname AS table_name,
                   cleave_internal.column_names(relid, attrs) AS columns,
                   cleave_internal.filter_text(qual, relid) AS row_filter,
                   partitions, ancestors, definition
            FROM listed JOIN pg_class c ON c.oid = relid JOIN pg_namespace n ON n.oid = relnamespace
            LEFT JOIN roots ON root = relid AND pubviaroot) t))
    FROM publications p HAVING count(*) > 0
$$;

-- The rest runs on a worker.

CREATE VIEW cleave_internal.stand_in AS
    SELECT objoid::regclass AS relation, description AS mark FROM pg_description
    WHERE classoid = 'pg_class'::regclass AND objsubid = 0
      AND starts_with(description, 'cleave stand-in ');

CREATE VIEW cleave_internal.publication_copy AS
    SELECT * FROM pg_publication WHERE obj_description(oid, 'pg_publication') = 'cleave copy';

CREATE VIEW cleave_internal.shell AS
    SELECT table_name FROM cleave_internal.distributed_table
    UNION SELECT table_name FROM cleave_internal.job_table;

CREATE VIEW cleave_internal.published_here AS
    SELECT *, to_regclass(format('%I.%I', schema_name, table_name)) AS relation,
           ARRAY(SELECT table_name FROM cleave_internal.shell
                 WHERE table_name::text = ANY (partitions) ORDER BY 1) AS shells
    FROM cleave_internal.published;

CREATE FUNCTION cleave_internal.stand_in_mark(definition text[]) RETURNS text LANGUAGE sql STABLE
    RETURN 'cleave stand-in '
        || left(encode(sha256(textsend(coalesce(definition::text, ''))), 'hex'), 32);

CREATE FUNCTION cleave_internal.make_stand_in(in_schema name, named name, definition text[])
    RETURNS void LANGUAGE plpgsql
AS $$
DECLARE
    target text := format('%I.%I', in_schema, named);
    action text;
BEGIN
    IF to_regtype(target) IS NOT NULL OR NOT EXISTS (
        SELECT FROM cleave_internal.published WHERE (schema_name, table_name) = (in_schema, named))
    THEN RETURN; END IF;
    EXECUTE format('CREATE TABLE %s () USING heap', target);
    FOREACH action IN ARRAY coalesce(definition, '{}') LOOP
        EXECUTE format('ALTER TABLE %s %s', target, action);
    END LOOP;
    EXECUTE format('COMMENT ON TABLE %s IS %L', target, cleave_internal.stand_in_mark(definition));
END
$$;

-- Frees the name for a shell, a reference table's copy or a row type.
CREATE FUNCTION cleave_internal.drop_stand_in(target text) RETURNS void LANGUAGE plpgsql
AS $$
BEGIN
    IF EXISTS (SELECT FROM cleave_internal.stand_in WHERE relation = to_regclass(target)) THEN
        EXECUTE format('DROP TABLE %s', to_regclass(target));
    END IF;
END
$$;

CREATE FUNCTION cleave_internal.renew_stand_ins() RETURNS void LANGUAGE plpgsql
AS $$
DECLARE
    outdated regclass;
BEGIN
    FOR outdated IN
        SELECT relation FROM (
            TABLE cleave_internal.stand_in
          EXCEPT
            SELECT relation, cleave_internal.stand_in_mark(max(definition) FILTER (WHERE shells <> '{}'))
            FROM cleave_internal.published_here GROUP BY relation) unwanted
    LOOP
        EXECUTE format('DROP TABLE %s', outdated);
    END LOOP;
    -- Only a table with a partition here needs its columns, and then their types are here too.
    PERFORM cleave_internal.make_stand_in(schema_name, table_name,
                                          max(definition) FILTER (WHERE shells <> '{}'))
    FROM cleave_internal.published_here WHERE relation IS NULL GROUP BY schema_name, table_name;
END
$$;

-- Makes the publications fit the shells that are here now.
CREATE FUNCTION cleave_internal.republish() RETURNS void LANGUAGE plpgsql
AS $$
DECLARE
    command text;
BEGIN
    IF NOT EXISTS (SELECT FROM cleave_internal.publication_copy)
       AND NOT EXISTS (SELECT FROM cleave_internal.stand_in) THEN RETURN; END IF;
    LOCK cleave_internal.published IN EXCLUSIVE MODE;
    PERFORM cleave_internal.renew_stand_ins();

    FOR command IN
        WITH wanted AS (
            SELECT publication, relation, columns, row_filter
            FROM cleave_internal.published_here JOIN cleave_internal.publication_copy ON pubname = publication
            WHERE NOT puballtables AND (shells <> '{}' OR relation IN (TABLE cleave_internal.shell))
        ), present AS (
            SELECT pubname AS publication, prrelid::regclass AS relation,
                   cleave_internal.column_names(prrelid, prattrs),
                   cleave_internal.filter_text(prqual, prrelid)
            FROM pg_publication_rel JOIN cleave_internal.publication_copy p ON p.oid = prpubid
        )
        SELECT statement FROM (
            SELECT 1, format('ALTER PUBLICATION %I DROP TABLE ONLY %s', publication, relation)
            FROM (TABLE present EXCEPT TABLE wanted) surplus
          UNION ALL
            SELECT 2, concat(format('ALTER PUBLICATION %I ADD TABLE ONLY %s', publication, relation),
                             (SELECT ' (' || string_agg(quote_ident(c), ', ') || ')' FROM unnest(columns) c),
                             ' WHERE (' || row_filter || ')')
            FROM (TABLE wanted EXCEPT TABLE present) missing
        ) AS commands (step, statement) ORDER BY step
    LOOP
        EXECUTE command;
    END LOOP;

    DELETE FROM cleave_internal.published_as;
    INSERT INTO cleave_internal.published_as
    SELECT DISTINCT ON (shell, publication) shell, publication, relation, ancestors
    FROM cleave_internal.published_here, unnest(shells) shell ORDER BY shell, publication, ancestors;
END
$$;

CREATE FUNCTION cleave_internal.follow_publications(state jsonb, node text) RETURNS void
    LANGUAGE plpgsql
AS $$
DECLARE
    wanted record;
BEGIN
    LOCK cleave_internal.published IN EXCLUSIVE MODE;
    FOR wanted IN
        SELECT name, all_tables, actions, generated, pubname, puballtables
        FROM jsonb_to_recordset(state -> 'publications')
             AS (name name, all_tables boolean, actions text, generated boolean)
        FULL JOIN cleave_internal.publication_copy ON (pubname, puballtables) = (name, all_tables)
        ORDER BY name NULLS FIRST
    LOOP
        IF wanted.name IS NULL THEN
            EXECUTE format('DROP PUBLICATION %I', wanted.pubname);
            CONTINUE;
        ELSIF wanted.pubname IS NULL THEN
            IF EXISTS (SELECT FROM pg_publication WHERE pubname = wanted.name) THEN
                RAISE duplicate_object USING
                    MESSAGE = format('%s already has a publication "%s"', node, wanted.name),
                    DETAIL = 'cleave did not create it, and needs the name there.',
                    HINT = 'Drop or rename it on the node.';
            END IF;
            EXECUTE format('CREATE PUBLICATION %I %s', wanted.name,
                           CASE WHEN wanted.all_tables THEN 'FOR ALL TABLES' END);
            EXECUTE format('COMMENT ON PUBLICATION %I IS %L', wanted.name, 'cleave copy');
        END IF;
        IF EXISTS (SELECT FROM pg_publication WHERE pubname = wanted.name
                   AND ARRAY[pubinsert, pubupdate, pubdelete, pubtruncate] <> ARRAY[
                       wanted.actions ~ 'insert', wanted.actions ~ 'update',
                       wanted.actions ~ 'delete', wanted.actions ~ 'truncate']) THEN
            EXECUTE format('ALTER PUBLICATION %I SET (publish = %L)', wanted.name, wanted.actions);
        END IF;
        IF EXISTS (SELECT FROM pg_publication p WHERE pubname = wanted.name
                   AND cleave_internal.publishes_generated(p) <> wanted.generated) THEN
            EXECUTE format('ALTER PUBLICATION %I SET (publish_generated_columns = %s)', wanted.name,
                           CASE WHEN wanted.generated THEN 'stored' ELSE 'none' END);
        END IF;
    END LOOP;
    DELETE FROM cleave_internal.published;
    INSERT INTO cleave_internal.published
    SELECT * FROM jsonb_populate_recordset(NULL::cleave_internal.published, state -> 'tables');
    PERFORM cleave_internal.republish();
END
$$;

REVOKE EXECUTE ON FUNCTION cleave_internal.make_stand_in, cleave_internal.drop_stand_in,
    cleave_internal.renew_stand_ins, cleave_internal.republish, cleave_internal.follow_publications
    FROM PUBLIC;
-- The coordinator's slots that every worker is to have too.
CREATE TABLE cleave_internal.spread_slot (
    slot_name name PRIMARY KEY
);

CREATE FUNCTION cleave.spread_slot(slot_name name) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_spread_slot';
COMMENT ON FUNCTION cleave.spread_slot IS
    'gives every worker, also those added later, a slot like this one of the coordinator';

CREATE FUNCTION cleave.drop_slot(slot_name name) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_drop_slot';
COMMENT ON FUNCTION cleave.drop_slot IS 'drops a replication slot on every node that has it';

CREATE FUNCTION cleave_internal.end_of_wal() RETURNS pg_lsn
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_end_of_wal';

CREATE FUNCTION cleave_internal.delivered_up_to(sender int, confirmed pg_lsn) RETURNS pg_lsn
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'cleave_delivered_up_to';

-- The slots that read through a CDC decoder, and how far their clients have all that they were sent.
CREATE VIEW cleave_internal.reader AS
    SELECT slot_name, plugin,
           coalesce(cleave_internal.delivered_up_to(active_pid, confirmed_flush_lsn),
                    confirmed_flush_lsn, '0/0') AS delivered,
           current_setting('synchronous_standby_names') <> '' AND NOT EXISTS (
               -- Until a client has confirmed something, its priority is shown as zero.
               SELECT FROM pg_stat_replication
               WHERE pid = active_pid AND sync_priority = 0 AND flush_lsn IS NOT NULL
           ) AS may_be_synchronous
    FROM pg_replication_slots
    WHERE database = current_database() AND plugin IN ('pgoutput', 'wal2json')
      AND wal_status IS DISTINCT FROM 'lost';

-- Takes the place of upto_lsn in pg_logical_slot_get_changes() and its like, in every plan.
CREATE FUNCTION cleave_internal.readable_up_to(slot_name name, upto_lsn pg_lsn) RETURNS pg_lsn
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'cleave_readable_up_to';

CREATE FUNCTION cleave_internal.release_holds(hold_ids bigint[]) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_release_holds';
REVOKE EXECUTE ON FUNCTION cleave_internal.release_holds, cleave_internal.end_of_wal,
    cleave_internal.delivered_up_to FROM PUBLIC;

CREATE VIEW cleave.held_slots AS
    SELECT node_id, slot_name, awaited_node_id, awaited_slot_name, job_id, since
    FROM cleave_internal.hold;
GRANT SELECT ON cleave.held_slots TO PUBLIC;
CREATE FUNCTION cleave.add_node(host text, port int, weight real DEFAULT 1) RETURNS int
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_add_node';
COMMENT ON FUNCTION cleave.add_node IS 'checks a server, makes it a worker, and returns its node id';

CREATE FUNCTION cleave.remove_node(node_id int) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_remove_node';
COMMENT ON FUNCTION cleave.remove_node IS 'takes a worker that has no shards out of the cluster';

CREATE FUNCTION cleave.set_node_weight(node_id int, weight real) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_set_node_weight';
COMMENT ON FUNCTION cleave.set_node_weight IS 'changes the share of the data that a worker gets';

CREATE FUNCTION cleave.update_node(node_id int, host text, port int, force boolean DEFAULT false)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_update_node';
COMMENT ON FUNCTION cleave.update_node IS 'follows a worker that has moved or failed over';

CREATE FUNCTION cleave.rebalance_plan()
    RETURNS TABLE (table_name regclass, shard_id bigint, size bigint, from_node int, to_node int)
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_rebalance_plan';
COMMENT ON FUNCTION cleave.rebalance_plan IS 'lists the moves that rebalance() would make';

CREATE FUNCTION cleave.rebalance(wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_rebalance';
COMMENT ON FUNCTION cleave.rebalance IS 'moves shards until each node has its share of the data';

CREATE FUNCTION cleave.drain_node(node_id int, wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_drain_node';
COMMENT ON FUNCTION cleave.drain_node IS 'gives a node weight zero, and moves its shards away';

REVOKE EXECUTE ON FUNCTION cleave.add_node, cleave.remove_node, cleave.set_node_weight,
                           cleave.update_node, cleave.rebalance, cleave.drain_node FROM PUBLIC;

-- The first row is this server. It gets new shards only while no worker does.
CREATE VIEW cleave.nodes AS
    SELECT coalesce((SELECT node_id FROM cleave_internal.membership), 0) AS node_id,
           'localhost' AS host, current_setting('port')::int AS port,
           (NOT EXISTS (SELECT FROM cleave_internal.node WHERE weight > 0))::int::real AS weight
  UNION ALL
    SELECT node_id, host, port, weight FROM cleave_internal.node
    ORDER BY node_id;
GRANT SELECT ON cleave.nodes TO PUBLIC;
CREATE FUNCTION pg_catalog.create_reference_table(
    table_name regclass, wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_create_reference_table';
COMMENT ON FUNCTION pg_catalog.create_reference_table IS 'keeps a copy of a table on every node';

CREATE FUNCTION cleave_internal.reference_obstacles(root oid)
    RETURNS SETOF cleave_internal.obstacle LANGUAGE sql STABLE
AS $$
    SELECT * FROM cleave_internal.identity_obstacles(root)
  UNION ALL
    SELECT '0A000', format('"%s" is partitioned, and a reference table is copied whole.', relname),
           'Distribute it, or move its rows to a plain table.'
    FROM pg_class WHERE oid = root AND relkind = 'p'
  UNION ALL
    SELECT * FROM cleave_internal.storage_obstacles(ARRAY[root])
$$;

CREATE FUNCTION cleave_internal.reference_changed() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_reference_changed';

-- These three run on a worker.
CREATE FUNCTION cleave_internal.mark_copy(copy regclass) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_mark_copy';

CREATE FUNCTION cleave_internal.write_copy(copy regclass, inserts boolean, tuples bytea) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_write_copy';

CREATE FUNCTION cleave_internal.drop_copies(VARIADIC copies regclass[]) RETURNS void LANGUAGE plpgsql
AS $$
DECLARE
    names text := (SELECT string_agg(oid::regclass::text, ', ') FROM pg_class WHERE oid = ANY (copies));
BEGIN
    DELETE FROM cleave_internal.reference_table WHERE table_name = ANY (copies);
    IF names IS NOT NULL THEN EXECUTE 'DROP TABLE ' || names; END IF;
END
$$;

REVOKE EXECUTE ON FUNCTION cleave_internal.reference_changed, cleave_internal.mark_copy,
                           cleave_internal.write_copy, cleave_internal.drop_copies FROM PUBLIC;
-- The insert queue. A batch is a row, so it commits with its INSERT, and is on standbys.
-- src/server/queue/append.cpp writes this table and the next by the positions of their columns.
CREATE TABLE cleave_internal.batch (
    -- Whose sender delivers it. The rows go wherever they belong by then.
    node_id int,
    batch_id bigint,
    format int NOT NULL,
    table_name regclass NOT NULL,
    inserted_by regrole NOT NULL,
    search_path text NOT NULL,
    -- For each column: its number in the table, its name and its type.
    columns text[] NOT NULL,
    rows int NOT NULL,
    bytes int NOT NULL,
    -- CRC-32C of the columns and the body.
    checksum bigint NOT NULL,
    queued_at timestamptz NOT NULL,
    -- Why it is set aside.
    error text,
    body bytea NOT NULL,
    -- The shard that the statement drew, or zero if the table is not distributed randomly.
    drawn_shard regclass NOT NULL,
    PRIMARY KEY (node_id, batch_id)
);
ALTER TABLE cleave_internal.batch ALTER body SET STORAGE EXTERNAL;

-- What each backend slot has added to the totals, so that no two sessions write the same row.
CREATE TABLE cleave_internal.queue_total (
    table_name regclass,
    node_id int,
    lane int,
    batches bigint NOT NULL,
    rows bigint NOT NULL,
    bytes bigint NOT NULL,
    broken_batches bigint NOT NULL,
    PRIMARY KEY (table_name, node_id, lane)
) WITH (fillfactor = 20);

-- The failures of a node's sender since its last delivery.
CREATE TABLE cleave_internal.queue_fault (
    node_id int PRIMARY KEY,
    error_count bigint NOT NULL,
    error_code text NOT NULL,
    last_error text NOT NULL,
    failed_at timestamptz NOT NULL
);

CREATE FUNCTION cleave_internal.may_read(table_name oid) RETURNS boolean LANGUAGE sql STABLE
    RETURN coalesce(has_table_privilege(table_name, 'SELECT') AND NOT row_security_active(table_name),
                    pg_has_role('pg_read_all_data', 'USAGE'));

CREATE VIEW cleave.distribution_queue WITH (security_barrier) AS
    SELECT node_id, table_name, sum(batches)::bigint AS batches, sum(rows)::bigint AS rows,
           sum(bytes)::bigint AS bytes, sum(broken_batches)::bigint AS broken_batches,
           coalesce(max(error_count), 0) AS error_count, max(last_error) AS last_error
    FROM cleave_internal.queue_total LEFT JOIN cleave_internal.queue_fault USING (node_id)
    GROUP BY 1, 2
    HAVING sum(batches) + sum(broken_batches) > 0 AND cleave_internal.may_read(table_name);

CREATE VIEW cleave.broken_batches WITH (security_barrier) AS
    SELECT batch_id, node_id, table_name, inserted_by, rows, bytes, queued_at, error
    FROM cleave_internal.batch WHERE error IS NOT NULL AND cleave_internal.may_read(table_name);

CREATE FUNCTION cleave_internal.insert_statistics()
    RETURNS TABLE (delayed_inserts bigint, rejected_inserts bigint, delayed_ms bigint)
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'cleave_insert_statistics';
CREATE VIEW cleave.stat_inserts AS SELECT * FROM cleave_internal.insert_statistics();

GRANT SELECT ON cleave.distribution_queue, cleave.broken_batches, cleave.stat_inserts TO PUBLIC;

CREATE FUNCTION cleave.flush(table_name regclass DEFAULT NULL) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_flush';
COMMENT ON FUNCTION cleave.flush IS 'returns when the insert queue is delivered, or raises what is in its way';

CREATE FUNCTION cleave.batch_rows(batch_id bigint) RETURNS SETOF jsonb
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_batch_rows';
COMMENT ON FUNCTION cleave.batch_rows IS 'the rows of a broken batch';

CREATE FUNCTION cleave.retry_batch(batch_id bigint) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_retry_batch';
COMMENT ON FUNCTION cleave.retry_batch IS 'puts a broken batch back into the queue';

CREATE FUNCTION cleave.discard_batch(batch_id bigint) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_discard_batch';
COMMENT ON FUNCTION cleave.discard_batch IS 'deletes a broken batch with its rows';
-- The server for which the catalog's OIDs hold. pg_upgrade carries this row to another.
CREATE TABLE cleave_internal.installation (
    system_identifier bigint PRIMARY KEY
);
INSERT INTO cleave_internal.installation SELECT system_identifier FROM pg_catalog.pg_control_system();

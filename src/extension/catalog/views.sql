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

-- The transaction of a job's cutover, until the job has ended. Its commit records name the workers
-- that may not have committed it yet.
CREATE TABLE cleave_internal.job_swap (
    job_id bigint PRIMARY KEY,
    made_by xid8 NOT NULL
);

CREATE FUNCTION cleave_internal.is_confirmed(made_by xid8) RETURNS boolean
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'cleave_is_confirmed';

-- See src/extension/cluster/transaction/confirmations.h.
CREATE VIEW cleave_internal.unconfirmed_job AS
    SELECT job_id FROM cleave_internal.job_swap
    WHERE NOT cleave_internal.is_confirmed(made_by) AND made_by::text IN (
        SELECT split_part(gid, '_', 2)
        FROM cleave_internal.commit_record JOIN cleave_internal.node USING (node_id));

-- An error can quote a row, so it is shown only to those who may control the job.
CREATE VIEW cleave.jobs AS
    SELECT job_id, kind, table_name,
           CASE WHEN state = 'done' AND job_id IN (TABLE cleave_internal.unconfirmed_job)
                THEN 'cleaning_up' ELSE state END AS state,
           rows_copied, rows_total, lag_bytes,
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


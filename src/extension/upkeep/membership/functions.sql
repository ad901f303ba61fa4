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

CREATE FUNCTION cleave.take_over(force boolean DEFAULT false) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_take_over';
COMMENT ON FUNCTION cleave.take_over IS 'makes the workers follow this server, and refuse the former coordinator';

CREATE FUNCTION cleave.create_restore_point(name text) RETURNS pg_lsn
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_create_restore_point';
COMMENT ON FUNCTION cleave.create_restore_point IS 'makes a point to which all nodes can be recovered together';

-- A worker's end of those: src/extension/cluster/node/following.h.
CREATE FUNCTION cleave_internal.hear_coordinator(mark pg_lsn) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_hear_coordinator';
CREATE FUNCTION cleave_internal.follow_coordinator(claim text, mark pg_lsn) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_follow_coordinator';
CREATE FUNCTION cleave_internal.dismiss_other_coordinators(cluster text) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_dismiss_other_coordinators';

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
                           cleave.update_node, cleave.rebalance, cleave.drain_node,
                           cleave.take_over, cleave.create_restore_point FROM PUBLIC;

-- The first row is this server. It gets new shards only while no worker does.
CREATE VIEW cleave.nodes AS
    SELECT coalesce((SELECT node_id FROM cleave_internal.membership), 0) AS node_id,
           'localhost' AS host, current_setting('port')::int AS port,
           (NOT EXISTS (SELECT FROM cleave_internal.node WHERE weight > 0))::int::real AS weight
  UNION ALL
    SELECT node_id, host, port, weight FROM cleave_internal.node
    ORDER BY node_id;
GRANT SELECT ON cleave.nodes TO PUBLIC;

-- src/extension/upkeep/membership/errands.cpp writes these notes. They are the same in every database.
CREATE VIEW cleave.errands AS
    WITH note AS MATERIALIZED (
        SELECT label::text[] AS field FROM pg_catalog.pg_shseclabel
        WHERE classoid = 0 AND starts_with(provider, 'cleave errand '))
    SELECT field[2] AS host, field[3]::int AS port, field[1] AS task,
           coalesce(field[10], field[4]) AS subject, to_timestamp(field[5]::bigint) AS since
    FROM note;
GRANT SELECT ON cleave.errands TO PUBLIC;

CREATE FUNCTION cleave.abandon_errands(host text, port int) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    DELETE FROM pg_shseclabel
    WHERE CASE WHEN classoid = 0 AND starts_with(provider, 'cleave errand ')
               THEN (label::text[])[2:3] = ARRAY[host, port::text] END
$$;
COMMENT ON FUNCTION cleave.abandon_errands IS 'gives up what is left to do on a server that is gone for good';
REVOKE EXECUTE ON FUNCTION cleave.abandon_errands FROM PUBLIC;

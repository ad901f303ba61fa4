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

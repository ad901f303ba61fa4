-- Each table has its own order, and its own faults.
ALTER TABLE cleave_internal.batch DROP CONSTRAINT batch_pkey, ADD PRIMARY KEY (node_id, table_name, batch_id);
DELETE FROM cleave_internal.queue_fault;
ALTER TABLE cleave_internal.queue_fault DROP CONSTRAINT queue_fault_pkey, DROP failed_at;
ALTER TABLE cleave_internal.queue_fault ADD table_name regclass, ADD failed_at timestamptz NOT NULL,
    ADD PRIMARY KEY (node_id, table_name);

CREATE TABLE cleave_internal.dumped_batch (
    table_name text,
    inserted_by text,
    format int,
    search_path text,
    columns text[],
    -- What each is called now, or NULL if it was dropped. A restore gives columns other numbers.
    column_names text[],
    encoding text,
    rows int,
    checksum bigint,
    queued_at timestamptz,
    error text,
    body bytea,
    drawn_shard text
);
GRANT SELECT ON cleave_internal.dumped_batch TO PUBLIC;
SELECT pg_catalog.pg_extension_config_dump('cleave_internal.dumped_batch',
                                           'UNION ALL SELECT * FROM cleave_internal.batches_to_dump()');
-- After the functions and views.
REVOKE EXECUTE ON FUNCTION cleave_internal.hold_restored_batches, cleave_internal.restore_batch FROM PUBLIC;
CREATE TRIGGER restored BEFORE INSERT ON cleave_internal.dumped_batch FOR EACH ROW
    EXECUTE FUNCTION cleave_internal.restore_batch();
ALTER TABLE cleave_internal.dumped_batch ENABLE ALWAYS TRIGGER restored;

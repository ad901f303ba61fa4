-- The insert queue. A batch is a row, so it commits with its INSERT, and is on standbys.
-- src/extension/queue/append.cpp writes this table and the next by the positions of their columns.
CREATE TABLE cleave_internal.batch (
    -- Whose sender delivers it, or 0 if it was restored. The rows go wherever they belong by then.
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
    PRIMARY KEY (node_id, table_name, batch_id)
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

-- The failures of a node's sender with a table, since it last delivered to that.
CREATE TABLE cleave_internal.queue_fault (
    node_id int,
    error_count bigint NOT NULL,
    error_code text NOT NULL,
    last_error text NOT NULL,
    table_name regclass,
    failed_at timestamptz NOT NULL,
    PRIMARY KEY (node_id, table_name)
);

CREATE FUNCTION cleave_internal.may_read(table_name oid) RETURNS boolean LANGUAGE sql STABLE
    RETURN coalesce(has_table_privilege(table_name, 'SELECT') AND NOT row_security_active(table_name),
                    pg_has_role('pg_read_all_data', 'USAGE'));

CREATE VIEW cleave.distribution_queue WITH (security_barrier) AS
    SELECT node_id, table_name, sum(batches)::bigint AS batches, sum(rows)::bigint AS rows,
           sum(bytes)::bigint AS bytes, sum(broken_batches)::bigint AS broken_batches,
           coalesce(max(error_count), 0) AS error_count, max(last_error) AS last_error
    FROM cleave_internal.queue_total LEFT JOIN cleave_internal.queue_fault USING (node_id, table_name)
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

-- A batch as a dump has it. This stays empty, so that whoever runs pg_dump may read it. The function
-- gives the batches of the tables that the role may read.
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

CREATE FUNCTION cleave_internal.batches_to_dump() RETURNS SETOF cleave_internal.dumped_batch
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'cleave_batches_to_dump';

-- For a dump that leaves that table out: the queued rows that belong in the table of this row type.
CREATE FUNCTION cleave_internal.rows_to_dump(shard anyelement) RETURNS SETOF anyelement
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'cleave_rows_to_dump';

CREATE FUNCTION cleave_internal.hold_restored_batches() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_hold_restored_batches';

CREATE FUNCTION cleave_internal.restore_batch() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    target regclass := to_regclass(NEW.table_name);
    waits int;
BEGIN
    IF target IS NULL THEN
        RAISE WARNING 'queued rows are left out, because their table % is not restored', NEW.table_name;
        RETURN NULL;
    END IF;
    FOR place IN 1 .. cardinality(NEW.column_names) LOOP
        NEW.columns[3 * place - 2] := coalesce(
            (SELECT attnum FROM pg_attribute WHERE (attrelid, attname) = (target, NEW.column_names[place])), 0);
    END LOOP;
    IF NEW.encoding <> getdatabaseencoding() THEN
        NEW.format := 0;
        NEW.error := format('the batch was restored from a database with encoding %s', NEW.encoding);
    END IF;
    waits := (NEW.error IS NULL)::int;
    PERFORM cleave_internal.hold_restored_batches();
    INSERT INTO cleave_internal.batch VALUES (
        0, pg_current_wal_insert_lsn() - '0/0', NEW.format, target,
        coalesce((SELECT oid FROM pg_roles WHERE rolname = NEW.inserted_by), 0), NEW.search_path,
        NEW.columns, NEW.rows, length(NEW.body), NEW.checksum, NEW.queued_at, NEW.error, NEW.body,
        coalesce((SELECT to_regclass(NEW.drawn_shard) WHERE NEW.drawn_shard !~ '^[-0-9]'), 0));
    INSERT INTO cleave_internal.queue_total AS t
    VALUES (target, 0, -1, waits, waits * NEW.rows, waits * length(NEW.body), 1 - waits)
    ON CONFLICT (table_name, node_id, lane) DO UPDATE SET (batches, rows, bytes, broken_batches) = (
        t.batches + excluded.batches, t.rows + excluded.rows, t.bytes + excluded.bytes,
        t.broken_batches + excluded.broken_batches);
    RETURN NULL;
END
$$;

REVOKE EXECUTE ON FUNCTION cleave_internal.hold_restored_batches, cleave_internal.restore_batch FROM PUBLIC;
CREATE TRIGGER restored BEFORE INSERT ON cleave_internal.dumped_batch FOR EACH ROW
    EXECUTE FUNCTION cleave_internal.restore_batch();
ALTER TABLE cleave_internal.dumped_batch ENABLE ALWAYS TRIGGER restored;

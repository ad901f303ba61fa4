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

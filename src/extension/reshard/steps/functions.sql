-- What a job's driver calls. src/extension/reshard/steps/functions.cpp leads to what each one does.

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


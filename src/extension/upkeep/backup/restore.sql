-- A coordinator's dump holds all rows, and restores its stubs as ordinary tables. So a restored
-- shard is on the server that it is restored to, wherever it was before.
CREATE FUNCTION cleave_internal.restore_shard_here() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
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
    WHEN (NEW.node_id <> 0 AND NOT cleave_internal.is_own_work())
    EXECUTE FUNCTION cleave_internal.restore_shard_here();
ALTER TABLE cleave_internal.shard ENABLE ALWAYS TRIGGER restored;

-- Each database numbers its shards and colocation groups by itself, so two catalogs cannot be mixed.
-- Only a session's first statement for each table is judged: a dump may have one for every row.
CREATE FUNCTION cleave_internal.restore_into_empty_catalog() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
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
    WHEN (NOT cleave_internal.is_own_work())
    EXECUTE FUNCTION cleave_internal.restore_into_empty_catalog();
ALTER TABLE cleave_internal.distributed_table ENABLE ALWAYS TRIGGER restoring;
CREATE TRIGGER restoring BEFORE INSERT ON cleave_internal.shard
    WHEN (NOT cleave_internal.is_own_work())
    EXECUTE FUNCTION cleave_internal.restore_into_empty_catalog();
ALTER TABLE cleave_internal.shard ENABLE ALWAYS TRIGGER restoring;

-- A dump has the row of a reference table, but not its internal triggers.
CREATE FUNCTION cleave_internal.restore_reference_tables() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_restore_reference_tables';
REVOKE EXECUTE ON FUNCTION cleave_internal.restore_reference_tables FROM PUBLIC;

CREATE TRIGGER restored AFTER INSERT ON cleave_internal.reference_table
    EXECUTE FUNCTION cleave_internal.restore_reference_tables();
ALTER TABLE cleave_internal.reference_table ENABLE ALWAYS TRIGGER restored;

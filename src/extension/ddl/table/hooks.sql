-- What cleave's hooks on DDL need.

-- False for a restore, which writes cleave's catalog as any client would.
CREATE FUNCTION cleave_internal.is_own_work() RETURNS boolean
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'cleave_is_own_work';

-- Takes the place of pg_event_trigger_dropped_objects() in plans, so it has the same columns.
CREATE FUNCTION cleave_internal.dropped_objects(
        OUT classid oid, OUT objid oid, OUT objsubid int, OUT original boolean, OUT normal boolean,
        OUT is_temporary boolean, OUT object_type text, OUT schema_name text, OUT object_name text,
        OUT object_identity text, OUT address_names text[], OUT address_args text[])
    RETURNS SETOF record LANGUAGE c STABLE PARALLEL RESTRICTED
    AS 'MODULE_PATHNAME', 'cleave_dropped_objects';

-- On a worker, within one ALTER TABLE: the coordinator's new values for a column.
CREATE UNLOGGED TABLE cleave_internal.computed (
    shard oid,
    number int,
    place tid,
    value bytea NOT NULL,
    PRIMARY KEY (shard, number, place)
);

CREATE FUNCTION cleave_internal.computed_value(shard oid, number int, place tid, sample anyelement)
    RETURNS anyelement LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'cleave_computed_value';

-- The type of each distribution column, and all the types inside it.
CREATE FUNCTION cleave_internal.key_types() RETURNS TABLE (table_name regclass, type oid)
    LANGUAGE sql STABLE AS $$
    WITH RECURSIVE inside(table_name, type) AS (
        SELECT table_name, atttypid FROM cleave_internal.distributed_table
        JOIN pg_catalog.pg_attribute ON (attrelid, attname) = (table_name, distribution_column)
      UNION
        SELECT table_name, part FROM inside JOIN pg_catalog.pg_type t ON t.oid = type, LATERAL (
            VALUES (typbasetype), (typelem)
            UNION ALL SELECT rngsubtype FROM pg_catalog.pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
            UNION ALL SELECT atttypid FROM pg_catalog.pg_attribute
                      WHERE attrelid = typrelid AND attnum > 0) parts(part)
        WHERE part <> 0)
    TABLE inside
$$;

-- A dump lists what its last section brings to each table, and then to the shards one by one.
DO $$ BEGIN
    PERFORM pg_catalog.pg_extension_config_dump('cleave_internal.distributed_table',
        'WHERE false UNION ALL'
        ' SELECT table_name, distribution_type, distribution_column, colocation_id, default_group,'
        '   ARRAY(SELECT ''index '' || relname FROM pg_index JOIN pg_class c ON c.oid = indexrelid'
        '         WHERE indrelid = table_name'
        '         UNION ALL SELECT ''row security'' FROM pg_class'
        '         WHERE oid = table_name AND relrowsecurity ORDER BY 1)'
        ' FROM cleave_internal.distributed_table');
END $$;

-- Some of it is there already if the restore is parallel, or brings only the rows.
CREATE FUNCTION cleave_internal.await_the_rest() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    NEW.awaited := ARRAY(
        SELECT unnest(NEW.awaited)
        EXCEPT SELECT 'index ' || relname FROM pg_index JOIN pg_class c ON c.oid = indexrelid
               WHERE indrelid = NEW.table_name
        EXCEPT SELECT 'row security' FROM pg_class WHERE oid = NEW.table_name AND relrowsecurity);
    RETURN NEW;
END
$$;

CREATE TRIGGER restored BEFORE INSERT ON cleave_internal.distributed_table FOR EACH ROW
    WHEN (NEW.awaited IS NOT NULL) EXECUTE FUNCTION cleave_internal.await_the_rest();
ALTER TABLE cleave_internal.distributed_table ENABLE ALWAYS TRIGGER restored;

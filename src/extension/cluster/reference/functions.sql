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

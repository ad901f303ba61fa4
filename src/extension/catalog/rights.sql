-- A function in cleave_internal is the superuser's, unless it is listed here. None that is listed
-- changes anything, or tells more than the server's catalog and the views in cleave do.
DO $$
DECLARE
    for_everyone name[] := ARRAY[
        -- cleave.check() calls these.
        'assigns_column', 'column_obstacles', 'columns_enforcing', 'constraint_obstacles',
        'hash_equality', 'identity_obstacles', 'index_obstacles',
        'random_obstacles', 'server_findings', 'shard_obstacles', 'storage_obstacles',
        'table_changes', 'table_findings', 'trigger_obstacles',
        -- The views call these.
        'insert_statistics', 'is_confirmed', 'may_control', 'may_read', 'remote_size',
        'size_of', 'size_of_leaves',
        -- pg_dump calls these. They give what is queued for the tables that the caller may read.
        'batches_to_dump', 'rows_to_dump',
        -- Partition keys, indexes and plans call these.
        'computed_value', 'drawn_key', 'dropped_objects',
        'compared_id', 'fingerprint', 'first_place', 'last_place', 'no_key', 'place_in',
        'places_in',
        'publication_tables', 'readable_up_to', 'row_id', 'tables_of_publications'];
    internal regprocedure;
BEGIN
    -- One that has grants already is as an earlier file, or the administrator, wants it.
    FOR internal IN SELECT oid FROM pg_catalog.pg_proc
                    WHERE pronamespace = 'cleave_internal'::regnamespace
                      AND proname <> ALL (for_everyone) AND proacl IS NULL
    LOOP
        EXECUTE pg_catalog.format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', internal);
    END LOOP;
END
$$;

-- What behaves differently once a table is distributed, or while its job runs.

CREATE FUNCTION cleave_internal.table_changes(root oid, tree oid[], key text)
    RETURNS TABLE (problem text, remedy text) LANGUAGE plpgsql STABLE
AS $$
DECLARE
    title name;
    was_plain boolean;
    old_key name;
BEGIN
    SELECT relname, relkind = 'r', d.distribution_column INTO title, was_plain, old_key
    FROM pg_class c LEFT JOIN cleave_internal.distributed_table d ON d.table_name = c.oid
    WHERE c.oid = root;

    RETURN QUERY
    SELECT format('"%s" has no primary key or other index as its replica identity, so %s REPLICA '
                  'IDENTITY FULL during the job, and its updates and deletes write more WAL.',
                  c.relname, CASE c.relkind WHEN 'r' THEN 'it has' ELSE 'its shards have' END),
           format('Add a primary key that includes "%s" first, if the table is updated often.', key)
    FROM pg_class c
    WHERE c.oid = ANY (tree) AND c.relreplident <> 'f'
      AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid AND inhrelid = ANY (tree))
      AND NOT EXISTS (
          SELECT FROM pg_index
          WHERE indrelid = c.oid AND indimmediate
            AND (indisreplident OR (indisprimary AND c.relreplident = 'd')))
    ORDER BY 1;

    -- The rest is so already for a table that keeps its distribution column.
    IF old_key = key THEN RETURN; END IF;

    RETURN QUERY
    WITH row_trigger AS (
        SELECT tgname, tgtype, tgfoid, tgenabled FROM pg_trigger
        WHERE tgrelid = ANY (tree) AND tgtype & 1 = 1 AND NOT tgisinternal
          AND (tgrelid = root OR tgparentid = 0))
    SELECT format('In row trigger "%s", TG_TABLE_NAME and TG_RELID are those of the shard.', tgname),
           'If the function needs the table, use pg_partition_root(TG_RELID) or pass it the name.'
    FROM row_trigger WHERE old_key IS NULL
  UNION ALL
    SELECT format('An INSERT fails if BEFORE INSERT trigger "%s" changes "%s".', tgname, key),
           format('Make sure that the trigger leaves "%s" as it is.', key)
    FROM row_trigger JOIN pg_proc p ON p.oid = tgfoid
    WHERE tgtype & 7 = 7 AND (tgenabled = 'D' OR NOT cleave_internal.assigns_column(prosrc, key))
    ORDER BY 1;

    RETURN QUERY
    SELECT finding.problem, finding.remedy FROM (VALUES
        (true,
         format('An UPDATE of "%s" can move the row to another shard. Change streams then see '
                'a DELETE and an INSERT, and a concurrent writer of the row gets SQLSTATE 40001.', key),
         'Distribute by a column that does not change, or retry on 40001.'),
        (true,
         format('A unique index or primary key added later must include "%s", and exclusion '
                'constraints cannot be added.', key),
         'Distribute by a column that every unique key will have.'),
        (true,
         format('Column "%s" cannot be dropped or given another type.', key),
         'Change its type first, if it may outgrow it.'),
        (EXISTS (SELECT FROM pg_attribute
                 WHERE attrelid = root AND attname = key
                   AND greatest(atttypid, attcollation) >= 16384),
         format('DROP ... CASCADE of the type or collation of "%s" first undistributes the table.',
                key),
         'Drop such objects without CASCADE first, to see what depends on them.'),
        (was_plain,
         'NO INHERIT checks, row triggers with transition tables and child tables cannot be added '
         'later, nor identity columns before PostgreSQL 17 or NOT VALID foreign keys before 18.',
         'Add foreign keys and identity columns first.'),
        (was_plain,
         format('CLUSTER and REINDEX of "%s" cannot run inside a transaction block.', title),
         'Run each as a statement of its own.'),
        (old_key IS NULL,
         format('Errors about a row name the shard, as in "%s_<shard id>", and the shard''s index '
                'in place of a unique constraint.', title),
         'Match such errors by SQLSTATE, or by the start of the name.'),
        (was_plain,
         'tableoid is the shard''s, a trigger cannot find its row by OLD.ctid or NEW.ctid, and '
         'INSERT cannot return system columns such as xmax.',
         'Find such rows by their key.'),
        (was_plain,
         format('Autovacuum analyzes the shards but not "%s" itself, whose statistics are used to '
                'plan joins.', title),
         format('Run ANALYZE %s after its contents change greatly.', root::regclass)),
        (was_plain,
         format('pg_relation_size() and pg_stat_user_tables count each shard, and nothing under '
                '"%s".', title),
         'Read sizes from cleave.tables and cleave.shards.')
    ) AS finding(applies, problem, remedy)
    WHERE applies;
END
$$;


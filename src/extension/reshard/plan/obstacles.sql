-- Why a table cannot be distributed. `root` is the table, and `tree` is the table with all its
-- partitions, without shards. What a partition inherits is reported once, for its parent.

CREATE TYPE cleave_internal.obstacle AS (code text, problem text, remedy text);

CREATE FUNCTION cleave_internal.identity_obstacles(root oid)
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$
DECLARE
    c pg_class;
    other name;
BEGIN
    SELECT * INTO c FROM pg_class WHERE oid = root;
    IF NOT FOUND THEN
        RETURN QUERY SELECT '42P01', 'The table does not exist.', 'Name an existing table.';
    ELSIF c.relkind NOT IN ('r', 'p') THEN
        RETURN QUERY SELECT '42809',
            format('"%s" is %s, not a table.', c.relname,
                   CASE c.relkind WHEN 'v' THEN 'a view' WHEN 'm' THEN 'a materialized view'
                                  WHEN 'f' THEN 'a foreign table' WHEN 'S' THEN 'a sequence'
                                  WHEN 'c' THEN 'a composite type' WHEN 't' THEN 'TOAST storage'
                                  ELSE 'an index' END),
            'Distribute the table that holds the rows.';
    ELSIF root < 16384 OR c.relnamespace = 'pg_catalog'::regnamespace THEN
        RETURN QUERY SELECT '42809', format('"%s" is a system table.', c.relname),
                            'Distribute only tables of your own.';
    END IF;
    IF root IS NULL OR c.relkind NOT IN ('r', 'p') OR root < 16384 THEN RETURN; END IF;

    SELECT extname INTO other FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE classid = 'pg_class'::regclass AND objid = root AND deptype = 'e';
    IF other = 'cleave' THEN
        RETURN QUERY SELECT '42809', format('"%s" belongs to cleave itself.', c.relname),
                            'Distribute only tables of your own.';
    ELSIF FOUND THEN
        RETURN QUERY SELECT '42809',
            format('"%s" belongs to extension "%s", so a dump would not restore its shards.',
                   c.relname, other),
            format('Release it first: ALTER EXTENSION %I DROP TABLE %s.', other, root::regclass);
    END IF;

    IF root IN (SELECT table_name FROM cleave_internal.distributed_table)
       AND NOT EXISTS (SELECT FROM cleave_internal.shard WHERE table_name = root) THEN
        RETURN QUERY SELECT '55000',
            format('cleave''s catalog lacks the shards of "%s", as after a partial restore.', c.relname),
            'Restore the rows of cleave_internal.shard too, or copy the rows into a plain table and '
            'distribute that.';
    END IF;

    IF c.relispartition THEN
        RETURN QUERY
        SELECT '42809',
               format(CASE WHEN s.relation IS NULL
                           THEN '"%s" is a partition of "%s", which is not distributed.'
                           ELSE '"%s" is a shard of "%s".' END, c.relname, parent.relname),
               format(CASE WHEN s.relation IS NULL
                           THEN 'Distribute "%s", which distributes all its partitions.'
                           ELSE 'Use cleave.split_shard(), or alter_distributed_table() on "%s".'
                      END, top.relname)
        FROM pg_inherits
        JOIN pg_class parent ON parent.oid = inhparent
        JOIN pg_class top ON top.oid = pg_partition_root(root)
        LEFT JOIN cleave_internal.shard s ON s.relation = root
        WHERE inhrelid = root
          AND (s.relation IS NOT NULL OR NOT EXISTS (
                   SELECT FROM cleave_internal.distributed_table WHERE table_name = inhparent));
    END IF;
END
$$;

CREATE FUNCTION cleave_internal.storage_obstacles(tree oid[])
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN QUERY
    SELECT '0A000', problem, remedy
    FROM pg_class c
    LEFT JOIN pg_am am ON am.oid = c.relam,
    LATERAL (VALUES
        (c.relpersistence = 't',
         format('"%s" is temporary, so only this session can read it.', c.relname),
         'Create it as an ordinary table.'),
        (c.relpersistence = 'u',
         format('"%s" is unlogged, so its changes cannot be followed while it is copied.',
                c.relname),
         format('Run ALTER TABLE %s SET LOGGED first.', c.oid::regclass)),
        (c.relkind = 'f',
         format('Partition "%s" is a foreign table, whose rows are not stored here.', c.relname),
         'Detach it, or replace it with an ordinary table.'),
        (am.amname <> 'heap',
         format('"%s" uses access method "%s", and shards are heap tables.', c.relname, am.amname),
         format('Run ALTER TABLE %s SET ACCESS METHOD heap first.', c.oid::regclass)),
        ((SELECT option_value::boolean FROM pg_options_to_table(c.reloptions)
          WHERE option_name = 'user_catalog_table'),
         format('"%s" is a user_catalog_table, which decoders read directly.', c.relname),
         format('Run ALTER TABLE %s RESET (user_catalog_table) first.', c.oid::regclass)),
        (EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'repack_trigger'),
         format('pg_repack is rebuilding "%s", and would replace its files.', c.relname),
         'Wait for pg_repack, or drop the trigger "repack_trigger" if it has failed.')
    ) AS finding(applies, problem, remedy)
    WHERE c.oid = ANY (tree) AND applies
  UNION ALL
    SELECT CASE WHEN inhdetachpending THEN '55000' ELSE '0A000' END,
           format(CASE WHEN inhdetachpending
                       THEN 'Partition "%s" is still being detached from "%s".'
                       ELSE '"%s" inherits from "%s", and a distributed table cannot take part in '
                            'inheritance.' END, child.relname, parent.relname),
           format(CASE WHEN inhdetachpending
                       THEN 'Run ALTER TABLE %2$s DETACH PARTITION %1$s FINALIZE first.'
                       ELSE 'Run ALTER TABLE %s NO INHERIT %s first.' END,
                  inhrelid::regclass, inhparent::regclass)
    FROM pg_inherits
    JOIN pg_class child ON child.oid = inhrelid
    JOIN pg_class parent ON parent.oid = inhparent
    WHERE (inhrelid = ANY (tree) OR inhparent = ANY (tree))
      AND (inhdetachpending OR NOT child.relispartition)
    ORDER BY 2;
END $$;

CREATE FUNCTION cleave_internal.column_obstacles(root oid, tree oid[], key text)
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN QUERY
    SELECT code, problem, remedy
    FROM pg_class c
    LEFT JOIN pg_attribute a ON attrelid = c.oid AND attname = key AND NOT attisdropped,
    LATERAL (VALUES
        (1, key IS NULL, '22004', 'No distribution column is given.',
         format('Name a column of "%s".', c.relname)),
        (2, attnum IS NULL, '42703', format('"%s" has no column "%s".', c.relname, key),
         coalesce((SELECT format('Did you mean "%s"? Give the name as it is stored, without '
                                 'quotes around it.', min(near.attname))
                   FROM pg_attribute near
                   WHERE near.attrelid = c.oid AND near.attnum > 0
                     AND lower(near.attname) = lower(btrim(key, '" ') COLLATE "C")
                   HAVING count(*) > 0),
                  'Name one of its columns.')),
        (3, attnum < 0, '0A000',
         format('"%s" is a system column, whose value changes when a row moves.', key),
         'Distribute by an ordinary column.'),
        (4, attgenerated <> '', '0A000',
         format('Column "%s" of "%s" is generated, so its value is not known when the row''s shard '
                'is chosen.', key, c.relname),
         'Distribute by a column from which it is computed.'),
        (5, attnum > 0 AND cleave_internal.hash_equality(atttypid) IS NULL, '42704',
         format('Column "%s" has type %s, which has no hash function that can choose a shard.',
                key, format_type(atttypid, NULL)),
         'Distribute by another column, or give the type a default hash operator class with an '
         'extended hash function.'),
        (6, EXISTS (SELECT FROM pg_partitioned_table
                    WHERE partrelid = c.oid AND partstrat = 'h' AND partnatts = 1
                      AND partattrs[0] = attnum)
            AND NOT EXISTS (SELECT FROM cleave_internal.distributed_table WHERE table_name = c.oid),
         '0A000',
         format('"%s" is already hash-partitioned on "%s", as a distributed table is after a '
                'restore without data.', c.relname, key),
         'Restore the rows of cleave_internal.distributed_table and cleave_internal.shard too, or '
         'copy the rows into a plain table and distribute that.')
    ) AS finding(place, applies, code, problem, remedy)
    WHERE c.oid = ANY (tree) AND applies
    ORDER BY c.oid <> root, place, c.relname;
END $$;

CREATE FUNCTION cleave_internal.random_obstacles(root oid)
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN QUERY
    SELECT '0A000', format('"%s" has partitions of its own.', relname),
           'Distribute it by a column.'
    FROM pg_class
    WHERE oid = root AND relkind = 'p'
      AND NOT EXISTS (SELECT FROM cleave_internal.distributed_table WHERE table_name = root)
  UNION ALL
    SELECT '0A000',
           format('Equal rows may go to different shards, so they could not enforce %s "%s".',
                  CASE WHEN indisprimary THEN 'primary key' ELSE 'unique index' END, relname),
           'Drop it, or distribute by one of its columns.'
    FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE indrelid = root AND indisunique
    ORDER BY 2;
END $$;

-- The columns by which a table can be distributed so that each shard can enforce the index alone:
-- those that the index compares as the hash function does.
CREATE FUNCTION cleave_internal.columns_enforcing(i pg_index) RETURNS name[]
    LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN ARRAY(
    SELECT attname
    FROM generate_series(0, i.indnkeyatts - 1) AS place
    JOIN pg_attribute ON attrelid = i.indrelid AND attnum = i.indkey[place]
    JOIN pg_opclass class ON class.oid = i.indclass[place]
    WHERE attcollation = i.indcollation[place] AND attgenerated = ''
      AND cleave_internal.hash_equality(atttypid) = (
              SELECT amopopr FROM pg_amop
              WHERE amopfamily = opcfamily AND amoplefttype = opcintype
                AND amoprighttype = opcintype AND amopstrategy = 3)
    ORDER BY place);
END $$;

CREATE FUNCTION cleave_internal.index_obstacles(root oid, tree oid[], key text)
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN QUERY
    WITH own AS MATERIALIZED (
        SELECT i.*, c.relname, a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1]) AS has_key,
               CASE WHEN i.indisunique THEN cleave_internal.columns_enforcing(i) END AS enforcing
        FROM pg_index i
        JOIN pg_class c ON c.oid = i.indexrelid
        LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attname = key
        WHERE i.indrelid = ANY (tree) AND (i.indrelid = root OR NOT c.relispartition)
    ), alternative AS (
        SELECT (SELECT format(', or distribute by "%s"', candidate)
                FROM own, unnest(enforcing) AS candidate
                WHERE NOT EXISTS (SELECT FROM own other WHERE candidate <> ALL (other.enforcing))
                ORDER BY relname, array_position(enforcing, candidate) LIMIT 1) AS phrase
    )
    SELECT code, problem, remedy
    FROM own, alternative, LATERAL (VALUES
        (NOT indisvalid, '55000',
         format('Index "%s" is invalid: it is still being built, or its build failed.', relname),
         'Wait for the build to end, or drop or rebuild the index.'),
        (indisunique AND NOT has_key, '0A000',
         format('%s "%s" does not include "%s", so shards could not enforce it.',
                CASE WHEN indisprimary THEN 'Primary key' ELSE 'Unique index' END, relname, key),
         format('Add "%s" to the %s%s.', key,
                CASE WHEN indisprimary THEN 'key' ELSE 'index' END, phrase)),
        (has_key AND key <> ALL (enforcing), '0A000',
         format('Unique index "%s" compares "%s" by another collation or operator class than the '
                'column''s own, so shards could not enforce it.', relname, key),
         format('Add "%s" to the index with its own collation and operator class%s.', key, phrase)),
        (indisexclusion, '0A000',
         format('Exclusion constraint "%s" cannot be enforced across shards.', relname),
         'Drop the constraint, or replace it with a unique one.'),
        (concat(indexprs, indpred) LIKE '%:varattno 0 %', '0A000',
         format('Index "%s" refers to the whole row, whose type differs in each shard.', relname),
         'Make the index name the columns that it needs.')
    ) AS finding(applies, code, problem, remedy)
    WHERE applies
    ORDER BY NOT indisprimary, relname, problem;
END $$;

-- In a stored expression, column 0 is the whole row and column -6 is tableoid.
CREATE FUNCTION cleave_internal.constraint_obstacles(root oid, tree oid[])
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN QUERY
    SELECT '0A000', problem, remedy
    FROM pg_constraint k, LATERAL (VALUES
        (contype = 'c' AND connoinherit,
         format('Check constraint "%s" is NO INHERIT, so it would not apply to shards.', conname),
         'Create it again without NO INHERIT.'),
        (contype = 'n' AND connoinherit,
         format('Not-null constraint "%s" is NO INHERIT, so it would not apply to shards.', conname),
         format('Run ALTER TABLE %s ALTER CONSTRAINT %I INHERIT first.', conrelid::regclass, conname)),
        (conbin::text LIKE '%:varattno 0 %',
         format('Check constraint "%s" refers to the whole row, whose type differs in each shard.',
                conname),
         'Make the constraint name the columns that it needs.'),
        (conbin::text LIKE '%:varattno -6 %',
         format('Check constraint "%s" refers to tableoid, which differs in each shard.', conname),
         'Create it again without tableoid.'),
        (contype = 'f' AND NOT convalidated AND to_jsonb(k) -> 'conenforced' IS DISTINCT FROM 'false',
         format('Foreign key "%s" is NOT VALID, so a dump of the distributed table would not '
                'restore.', conname),
         format('Run ALTER TABLE %s VALIDATE CONSTRAINT %I first.', conrelid::regclass, conname))
    ) AS finding(applies, problem, remedy)
    WHERE conrelid = ANY (tree) AND applies
      AND (conislocal OR (conrelid = root AND contype = 'c'))
  UNION ALL
    -- It has no triggers, by which a job finds the foreign keys that new shards take part in.
    SELECT '0A000', format('Foreign key "%s" is NOT ENFORCED, so shards would not get it.', conname),
           format('Drop it, or run ALTER TABLE %s ALTER CONSTRAINT %I ENFORCED first.',
                  conrelid::regclass, conname)
    FROM pg_constraint k
    WHERE contype = 'f' AND NOT convalidated AND conparentid = 0
      AND (conrelid = ANY (tree) OR confrelid = ANY (tree)) AND to_jsonb(k) -> 'conenforced' = 'false'
  UNION ALL
    SELECT '0A000',
           format('Generated column "%s" refers to tableoid, which differs in each shard.', attname),
           format('Run ALTER TABLE %s ALTER COLUMN %I DROP EXPRESSION first.', adrelid::regclass,
                  attname)
    FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
    WHERE adrelid = root AND adbin::text LIKE '%:varattno -6 %'
    ORDER BY 2;
END $$;

-- Whether PL/pgSQL source plainly assigns NEW.<key>: by :=, by = at the start of a statement, or
-- by INTO. Comments and string constants do not count.
CREATE FUNCTION cleave_internal.assigns_column(source text, key text) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    code text := regexp_replace(
        source, '("[^"]*")|--[^\n]*|/\*(?:[^*]|\*+[^*/])*\*+/|''[^'']*''', '\1 ', 'g');
    literal text := regexp_replace(replace(key, '"', '""'), '[][\\^$.|?*+(){}]', '\\\&', 'g');
    field text := format('\mnew\s*\.\s*("%s"%s)', literal,
                         CASE WHEN key ~ '^[^A-Z]+$' THEN format('|%s(?![\w$])', literal) END);
BEGIN
    RETURN code ~* format('%1$s\s*:=|(;|\m(begin|then|else|loop))\s*%1$s\s*=|'
                          '\minto\s+(strict\s+)?([\w."]+\s*,\s*)*%1$s', field);
END
$$;

-- The bits of tgtype are 1 for FOR EACH ROW, 2 for BEFORE and 4 for INSERT.
CREATE FUNCTION cleave_internal.trigger_obstacles(root oid, tree oid[], key text)
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN QUERY
    SELECT '0A000', problem, remedy
    FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid, LATERAL (VALUES
        (tgoldtable IS NOT NULL OR tgnewtable IS NOT NULL,
         format('Row trigger "%s" has a transition table, which shards cannot have.', tgname),
         'Make it a FOR EACH STATEMENT trigger, or use OLD and NEW.'),
        (tgtype & 7 = 7 AND tgenabled <> 'D' AND cleave_internal.assigns_column(prosrc, key),
         format('BEFORE INSERT trigger "%s" assigns "%s" after the row''s shard is chosen, and '
                'PostgreSQL refuses such a row.', tgname, key),
         format('Set "%s" with a column default or in the INSERT, or distribute by another '
                'column.', key))
    ) AS finding(applies, problem, remedy)
    WHERE tgrelid = ANY (tree) AND tgtype & 1 = 1 AND NOT tgisinternal
      AND (tgrelid = root OR tgparentid = 0) AND applies
    ORDER BY 2;
END $$;

-- A job replaces shards, so what hangs on one, and does not come from its table, would be lost.
CREATE FUNCTION cleave_internal.shard_obstacles(shards oid[])
    RETURNS SETOF cleave_internal.obstacle LANGUAGE plpgsql STABLE
AS $$ BEGIN RETURN QUERY
    WITH part(class, id, shard) AS (
        SELECT 'pg_class'::regclass, oid, relname FROM pg_class WHERE oid = ANY (shards)
      UNION ALL
        SELECT 'pg_type'::regclass, unnest(ARRAY[t.oid, t.typarray]), c.relname
        FROM pg_class c JOIN pg_type t ON t.oid = c.reltype WHERE c.oid = ANY (shards)
    )
    SELECT DISTINCT '2BP01',
           format('Shard "%s" is used directly by %s, and the job would replace that shard.', shard,
                  coalesce((SELECT pg_describe_object('pg_class'::regclass, ev_class, 0)
                            FROM pg_rewrite r
                            WHERE d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
                              AND rulename = '_RETURN'),
                           pg_describe_object(d.classid, d.objid, d.objsubid))),
           'Drop that object, or define it on the distributed table instead.'
    FROM part JOIN pg_depend d ON d.refclassid = class AND d.refobjid = id
    WHERE d.deptype IN ('n', 'a') AND CASE d.classid
        WHEN 'pg_class'::regclass THEN
            NOT (SELECT relispartition AND d.objsubid = 0 FROM pg_class WHERE oid = d.objid)
        WHEN 'pg_constraint'::regclass THEN
            (SELECT conparentid = 0 AND coninhcount = 0 AND contype <> 't'
                    AND coalesce(conbin::text, '') NOT LIKE
                        format('%%:funcid %s %%', 'satisfies_hash_partition'::regproc::oid)
             FROM pg_constraint WHERE oid = d.objid)
        WHEN 'pg_trigger'::regclass THEN
            (SELECT tgparentid = 0 AND NOT tgisinternal FROM pg_trigger WHERE oid = d.objid)
        WHEN 'pg_publication_rel'::regclass THEN
            NOT EXISTS (SELECT FROM pg_publication_rel r
                        JOIN pg_depend member ON member.classid = 'pg_publication'::regclass
                                             AND member.objid = r.prpubid AND member.deptype = 'e'
                        WHERE r.oid = d.objid)
        ELSE d.classid <> 'pg_attrdef'::regclass
    END
    ORDER BY 2;
END $$;


-- An object as a list of facets. A worker's copy is brought up to date by undoing the facets that
-- only it has, and making those that it lacks. Keys hold no expressions, because an expression
-- that is printed and read again may print differently.
CREATE TYPE cleave_internal.facet AS (
    -- Facets are made in rising order and undone in falling order.
    step int,
    key text,
    -- NULL if a copy without the facet cannot be mended.
    make text,
    -- NULL if making another facet replaces this one.
    undo text,
    -- Whether `make` may run a user's function, so that the object's owner must run it.
    as_owner boolean
);

CREATE FUNCTION cleave_internal.grants_on(class regclass, object oid)
    RETURNS TABLE (grantee oid, privilege text) LANGUAGE sql STABLE AS $$
    SELECT DISTINCT grantee, privilege_type || columns
    FROM (SELECT coalesce(relacl, acldefault('r', relowner)), '' FROM pg_class
          WHERE class = tableoid AND oid = object
          UNION ALL
          SELECT attacl, format(' (%I)', attname) FROM pg_attribute
          WHERE class = 'pg_class'::regclass AND attrelid = object AND NOT attisdropped
          UNION ALL
          SELECT coalesce(proacl, acldefault('f', proowner)), '' FROM pg_proc
          WHERE class = tableoid AND oid = object
          UNION ALL
          SELECT coalesce(nspacl, acldefault('n', nspowner)), '' FROM pg_namespace
          WHERE class = tableoid AND oid = object) AS list(acl, columns),
         aclexplode(acl)
$$;

-- Membership of any other role would give rights over the worker itself.
CREATE FUNCTION cleave_internal.is_plain_group(role oid) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT NOT rolsuper AND NOT rolcreaterole AND oid >= 16384 FROM pg_roles WHERE oid = role
$$;

-- With `storage`, also what a distributed table keeps in its shards alone.
CREATE FUNCTION cleave_internal.table_facets(t regclass, storage boolean)
    RETURNS SETOF cleave_internal.facet LANGUAGE plpgsql STABLE AS $$
DECLARE
    alter_table text := format('ALTER TABLE %s ', t);
    model oid := coalesce((SELECT min(inhrelid) FROM pg_inherits WHERE inhparent = t), t);
BEGIN
    RETURN QUERY
    SELECT f.step, f.key, alter_table || f.make, alter_table || f.undo, true
    FROM (
        SELECT v.step, v.key, v.make, v.undo
        FROM pg_attribute a, quote_ident(attname) c, coalesce(attstattarget, -1) target,
             LATERAL (SELECT min(' not valid') FROM pg_constraint
                      WHERE conrelid = t AND contype = 'n' AND conkey = ARRAY[attnum]
                        AND NOT convalidated) n(unproven),
             LATERAL (VALUES
            (100 + attnum, 'column ' || c, 'ADD COLUMN ' || cleave_internal.column_definition(a),
             format('DROP COLUMN IF EXISTS %s CASCADE', c)),
            (2000, CASE WHEN attgenerated <> '' THEN 'generated ' || c END, NULL,
             format('ALTER %s DROP EXPRESSION', c)),
            (2010, CASE WHEN attnotnull THEN concat('not null ', c, unproven) END,
             format(CASE WHEN unproven IS NULL THEN 'ALTER %s SET NOT NULL'
                         ELSE 'ADD NOT NULL %s NOT VALID' END, c),
             format('ALTER %s DROP NOT NULL', c)),
            (2020, CASE WHEN attlen = -1 THEN format('storage %s %s', c, attstorage) END,
             format('ALTER %s SET STORAGE %s', c, CASE attstorage WHEN 'p' THEN 'PLAIN'
                    WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' ELSE 'EXTENDED' END), NULL),
            (2020, CASE WHEN attcompression <> '' THEN format('compression %s %s', c, attcompression) END,
             format('ALTER %s SET COMPRESSION %s', c, CASE attcompression WHEN 'l' THEN 'lz4' ELSE 'pglz' END),
             format('ALTER %s SET COMPRESSION DEFAULT', c)),
            (2020, format('statistics %s %s', c, target),
             format('ALTER %s SET STATISTICS %s', c, target), NULL)) v(step, key, make, undo)
        WHERE attrelid = t AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT 2020, format('option %I %s', attname, option),
               format('ALTER %I SET (%I = %L)', attname, option_name, option_value),
               format('ALTER %I RESET (%I)', attname, option_name)
        FROM pg_attribute, pg_options_to_table(attoptions) option
        WHERE attrelid = t AND NOT attisdropped
        UNION ALL
        -- A check comes before NOT NULL, for which the server could choose the check's name.
        SELECT CASE contype WHEN 'c' THEN 2005 ELSE 2030 END, format('constraint %I', conname),
               format('ADD CONSTRAINT %I %s', conname, cleave_internal.constraint_text(k)),
               format('DROP CONSTRAINT IF EXISTS %I', conname)
        FROM pg_constraint k WHERE conrelid = t AND contype IN ('c', 'p', 'u', 'x')
        UNION ALL
        SELECT 2040, format('valid %I', conname), format('VALIDATE CONSTRAINT %I', conname), NULL
        FROM pg_constraint WHERE conrelid = t AND contype = 'c' AND convalidated
                             AND NOT cleave_internal.needs_coordinator(conbin)
        UNION ALL
        SELECT 2060, 'replica identity ' || identity, 'REPLICA IDENTITY ' || identity, NULL
        FROM pg_class, LATERAL (SELECT CASE relreplident WHEN 'd' THEN 'DEFAULT' WHEN 'f' THEN 'FULL'
            ELSE coalesce((SELECT format('USING INDEX %I', i.relname)
                           FROM pg_index JOIN pg_class i ON i.oid = indexrelid
                           WHERE indrelid = t AND indisreplident), 'NOTHING') END) i(identity)
        WHERE oid = t
        UNION ALL
        SELECT 2060, 'row security', 'ENABLE ROW LEVEL SECURITY', 'DISABLE ROW LEVEL SECURITY'
        FROM pg_class WHERE oid = t AND relrowsecurity
        UNION ALL
        SELECT 2060, 'row security forced', 'FORCE ROW LEVEL SECURITY', 'NO FORCE ROW LEVEL SECURITY'
        FROM pg_class WHERE oid = t AND relforcerowsecurity
        UNION ALL
        SELECT 2070, format('option %s%s', prefix, option),
               format('SET (%s%I = %L)', prefix, option_name, option_value),
               format('RESET (%s%I)', prefix, option_name)
        FROM pg_class m, LATERAL (VALUES (m.oid, ''), (m.reltoastrelid, 'toast.')) v(id, prefix),
             pg_class c, pg_options_to_table(c.reloptions) option
        WHERE storage AND m.oid = model AND c.oid = id
        UNION ALL
        SELECT 2070, format('cluster %I', relname), format('CLUSTER ON %I', relname),
               'SET WITHOUT CLUSTER'
        FROM pg_index LEFT JOIN pg_inherits ON inhrelid = indexrelid
        JOIN pg_class c ON c.oid = coalesce(inhparent, indexrelid)
        WHERE storage AND indrelid = model AND indisclustered
    ) f WHERE f.key IS NOT NULL;

    -- An index that is not valid is only declared. REINDEX CONCURRENTLY then builds it.
    RETURN QUERY
    SELECT 2050, format('index %I', relname),
           CASE WHEN indisvalid OR relkind = 'I'
                THEN format('CREATE %sINDEX %I ON %s%s %s', CASE WHEN indisunique THEN 'UNIQUE ' END,
                            relname, CASE WHEN NOT indisvalid THEN 'ONLY ' END, t,
                            cleave_internal.index_text(i, NULL))
                ELSE '' END,
           format('DROP INDEX IF EXISTS %s', indexrelid::regclass), true
    FROM pg_index i JOIN pg_class c ON c.oid = indexrelid
    WHERE indrelid = t
      AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = t AND conindid = indexrelid
                                                  AND contype IN ('p', 'u', 'x'));
    -- An index or a check that compares in another way is dropped, and so made anew.
    RETURN QUERY
    SELECT 2055, format('operators of index %I: %s', relname,
                        cleave_internal.operators_in(indexprs, indpred, indisunique)), '',
           coalesce((SELECT format('%sDROP CONSTRAINT IF EXISTS %I', alter_table, conname)
                     FROM pg_constraint WHERE (conrelid, conindid, contype) = (t, indexrelid, 'x')),
                    format('DROP INDEX IF EXISTS %s', indexrelid::regclass)), false
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid
    WHERE indrelid = t AND (indexprs IS NOT NULL OR indpred IS NOT NULL)
    UNION ALL
    SELECT 2055, format('operators of check %I: %s', conname,
                        cleave_internal.operators_in(conbin, NULL, false)), '',
           format('%sDROP CONSTRAINT IF EXISTS %I', alter_table, conname), false
    FROM pg_constraint WHERE conrelid = t AND contype = 'c';
    RETURN QUERY
    SELECT 2070, format('index option %I %s', relname, option),
           format('ALTER INDEX %s SET (%I = %L)', c.oid::regclass, option_name, option_value),
           format('ALTER INDEX %s RESET (%I)', c.oid::regclass, option_name), true
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid, pg_options_to_table(reloptions) option
    WHERE storage AND indrelid = t;
END
$$;

CREATE FUNCTION cleave_internal.type_facets(t regtype) RETURNS SETOF cleave_internal.facet
    LANGUAGE sql STABLE AS $$
    SELECT 100 + row_number() OVER labels, format('label %L', enumlabel),
           format('ALTER TYPE %s ADD VALUE %L %s', t, enumlabel,
                  coalesce('BEFORE ' || quote_literal(lag(enumlabel) OVER labels), '')),
           NULL, false
    FROM pg_enum WHERE enumtypid = t WINDOW labels AS (ORDER BY enumsortorder DESC)
    UNION ALL
    SELECT 100 + attnum, format('column %I', attname),
           format('ALTER TYPE %s ADD ATTRIBUTE %I %s', t, attname, cleave_internal.column_type(a)),
           format('ALTER TYPE %s DROP ATTRIBUTE IF EXISTS %I CASCADE', t, attname), false
    FROM pg_type y JOIN pg_attribute a ON attrelid = typrelid
    WHERE y.oid = t AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT 2010, 'not null', format('ALTER DOMAIN %s SET NOT NULL', t),
           format('ALTER DOMAIN %s DROP NOT NULL', t), true
    FROM pg_type WHERE oid = t AND typnotnull
    UNION ALL
    SELECT 2030, format('constraint %I', conname),
           format('ALTER DOMAIN %s ADD CONSTRAINT %I %s', t, conname,
                  cleave_internal.constraint_text(k)),
           format('ALTER DOMAIN %s DROP CONSTRAINT IF EXISTS %I', t, conname), true
    FROM pg_constraint k WHERE contypid = t AND contype = 'c'
    UNION ALL
    SELECT 2035, format('operators of check %I: %s', conname,
                        CASE WHEN cleave_internal.is_kept_from_workers(k) THEN 'none here'
                             ELSE cleave_internal.operators_in(conbin, NULL, false)::text END), '',
           format('ALTER DOMAIN %s DROP CONSTRAINT IF EXISTS %I', t, conname), false
    FROM pg_constraint k WHERE contypid = t AND contype = 'c'
    UNION ALL
    SELECT 2040, format('valid %I', conname),
           format('ALTER DOMAIN %s VALIDATE CONSTRAINT %I', t, conname), NULL, true
    FROM pg_constraint WHERE contypid = t AND contype = 'c' AND convalidated
                         AND NOT cleave_internal.needs_coordinator(conbin)
$$;

CREATE FUNCTION cleave_internal.facets_of(class regclass, object oid, storage boolean)
    RETURNS SETOF cleave_internal.facet LANGUAGE plpgsql STABLE
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3 AS $$
DECLARE
    named record := pg_identify_object(class, object, 0);
    target text := format('%s %s', upper(named.type), named.identity);
    owner regrole := cleave_internal.owner_of(class, object);
    -- What initdb made keeps the worker's owner and grants.
    is_stock boolean := object < 16384 AND class <> 'pg_namespace'::regclass;
BEGIN
    IF owner IS NOT NULL AND NOT is_stock THEN
        RETURN NEXT (0, 'owner ' || owner, format('ALTER %s OWNER TO %s', target, owner),
                     NULL::text, false);
    END IF;
    -- A worker's own grants on a schema such as public stay.
    RETURN QUERY
    SELECT 3000, format('grant %s %s', privilege, role),
           format('GRANT %s ON %s TO %s', privilege, target, role),
           CASE WHEN class <> 'pg_namespace'::regclass
                THEN format('REVOKE %s ON %s FROM %s CASCADE', privilege, target, role) END, false
    FROM cleave_internal.grants_on(class, object),
         coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC') role
    WHERE NOT is_stock;

    CASE class::text
    WHEN 'pg_class' THEN
        RETURN QUERY SELECT * FROM cleave_internal.table_facets(object, storage);
        RETURN QUERY
        SELECT 4000, 'columns ' || string_agg(format('%I %s', attname, cleave_internal.column_type(a)),
                                              ', ' ORDER BY attnum), NULL, NULL, false
        FROM pg_attribute a WHERE attrelid = object AND attnum > 0 AND NOT attisdropped;
    WHEN 'pg_type' THEN
        RETURN QUERY SELECT * FROM cleave_internal.type_facets(object);
        RETURN NEXT (4000, cleave_internal.blueprint(class, object), NULL::text, NULL::text, false);
    WHEN 'pg_collation', 'pg_operator' THEN
        RETURN NEXT (4000, cleave_internal.blueprint(class, object), NULL::text, NULL::text, false);
    WHEN 'pg_proc' THEN
        RETURN QUERY
        SELECT 100, md5(definition), definition, NULL, lanpltrusted AND NOT is_stock
        FROM cleave_internal.blueprint(class, object) definition,
             pg_proc p JOIN pg_language l ON l.oid = prolang WHERE p.oid = object;
    WHEN 'pg_extension' THEN
        RETURN QUERY
        SELECT 100, extversion, format('ALTER %s UPDATE TO %L', target, extversion), NULL, false
        FROM pg_extension WHERE oid = object;
    WHEN 'pg_authid' THEN
        -- Its functions must not gain a superuser's rights by running on a worker.
        RETURN QUERY SELECT 4000, 'not a superuser', NULL, NULL, false
                     FROM pg_roles WHERE oid = object AND NOT rolsuper;
        RETURN QUERY
        SELECT 100, concat('member of ', roleid::regrole, options),
               format('GRANT %s TO %s%s', roleid::regrole, named.identity, options), NULL, false
        -- Through JSON, because PostgreSQL 15 has no such options.
        FROM (SELECT roleid, ' WITH INHERIT ' || bool_or((j -> 'inherit_option')::boolean)
                             || ', SET ' || bool_or((j -> 'set_option')::boolean)
              FROM pg_auth_members m, to_jsonb(m) j
              WHERE member = object AND cleave_internal.is_plain_group(roleid)
              GROUP BY roleid) membership(roleid, options);
    WHEN 'pg_ts_dict' THEN
        RETURN QUERY
        SELECT v.*, NULL, false FROM pg_ts_dict, LATERAL (VALUES
            (100, concat('options ', dictinitoption),
             format('SELECT cleave_internal.set_dictionary_options(%L, %L)', named.identity,
                    dictinitoption)),
            (4000, 'template ' || (pg_identify_object('pg_ts_template'::regclass, dicttemplate, 0)).identity,
             NULL)) v
        WHERE oid = object;
    WHEN 'pg_ts_config' THEN
        RETURN QUERY
        SELECT 100, format('%s %s', alias, list),
               format('ALTER %s ADD MAPPING FOR %I WITH %s', target, alias, list),
               format('ALTER %s DROP MAPPING FOR %I', target, alias), false
        FROM (SELECT alias, string_agg(mapdict::regdictionary::text, ', ' ORDER BY mapseqno)
              FROM pg_ts_config c JOIN pg_ts_config_map ON mapcfg = c.oid
              JOIN ts_token_type(cfgparser) ON tokid = maptokentype
              WHERE c.oid = object GROUP BY alias) m(alias, list);
    ELSE
    END CASE;
END
$$;

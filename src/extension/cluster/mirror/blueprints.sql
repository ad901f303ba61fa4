-- What a worker must have before it can hold a table's rows, and how each such object is created.
-- These functions and those of the next file run with only system names visible.

-- The objects that a node has been given. Changes to them are sent there too.
CREATE TABLE cleave_internal.mirrored (
    class regclass NOT NULL,
    object oid NOT NULL,
    node_id int NOT NULL,
    -- False if the node had it already. Then it is not dropped there.
    created boolean NOT NULL,
    -- The arguments with which locate() finds it, because pg_upgrade gives most objects new OIDs.
    kind text NOT NULL,
    names text[] NOT NULL,
    arguments text[] NOT NULL,
    PRIMARY KEY (class, object, node_id)
);

CREATE FUNCTION cleave_internal.locate(kind text, names text[], arguments text[]) RETURNS oid
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- The server's own address of a prefix operator is not one that it can read.
    IF kind = 'operator' AND cardinality(arguments) = 1 THEN
        RETURN to_regoperator(format('%I.%s(NONE, %s)', names[1], names[2], arguments[1]));
    END IF;
    RETURN (pg_get_object_address(kind, names, arguments)).objid;
EXCEPTION WHEN undefined_object OR undefined_table OR undefined_function OR invalid_schema_name THEN
    RETURN NULL;
END
$$;

CREATE FUNCTION cleave_internal.owner_of(class regclass, object oid) RETURNS oid
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    owner_column name := (SELECT attname FROM pg_attribute
                          WHERE attrelid = class AND attname LIKE '%owner');
    owner oid;
BEGIN
    IF owner_column IS NOT NULL AND class <> 'pg_extension'::regclass THEN
        EXECUTE format('SELECT %I FROM %s WHERE oid = $1', owner_column, class)
            INTO owner USING object;
    END IF;
    RETURN owner;
END
$$;

-- What is created along with an object, or in its place: its extension, an array's element.
CREATE FUNCTION cleave_internal.maker_of(INOUT class regclass, INOUT object oid)
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    maker record;
BEGIN
    LOOP
        SELECT refclassid, refobjid INTO maker FROM pg_depend
        WHERE classid = class AND objid = object AND objsubid = 0
          AND (deptype = 'e' OR deptype = 'i' AND refclassid = 'pg_type'::regclass);
        EXIT WHEN NOT FOUND;
        class := maker.refclassid;
        object := maker.refobjid;
    END LOOP;
END
$$;

-- What an object uses directly. What is `first` must exist before the object is created at all.
CREATE FUNCTION cleave_internal.needs_of(own_class regclass, own oid)
    RETURNS TABLE (class oid, object oid, first boolean) LANGUAGE plpgsql STABLE AS $$
DECLARE
    relation oid := CASE own_class WHEN 'pg_class'::regclass THEN own
                    WHEN 'pg_type'::regclass THEN (SELECT typrelid FROM pg_type WHERE oid = own) END;
    is_table boolean := own_class = 'pg_class'::regclass;
    routine pg_proc := (SELECT p FROM pg_proc p WHERE own_class = 'pg_proc'::regclass AND oid = own);
    body text := routine.prosrc;
    -- The name of a configuration can be computed, or be the session's default.
    searches boolean := coalesce(pg_get_function_sqlbody(routine.oid), body)
                        ~* 'regconfig|to_tsvector|to_tsquery|ts_headline';
BEGIN
    RETURN QUERY
    WITH part(class, object, first) AS (
        SELECT own_class::oid, own, true WHERE NOT is_table
        UNION ALL
        SELECT tableoid, oid, false FROM pg_constraint
        WHERE contype = 'c' AND (is_table AND conrelid = own
                                 OR own_class = 'pg_type'::regclass AND contypid = own)
        UNION ALL
        SELECT 'pg_class'::regclass, indexrelid, false FROM pg_index WHERE is_table AND indrelid = own
        UNION ALL
        SELECT d.tableoid, d.oid, true
        FROM pg_attrdef d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        WHERE is_table AND adrelid = own AND attgenerated <> ''
    ), word(name, called) AS (
        SELECT DISTINCT coalesce(m[1], lower(m[2]))::name, m[3] IS NOT NULL
        FROM regexp_matches(body, '(?:"([^"]+)"|([[:alpha:]_][\w$]*))\s*(\()?', 'g') m
    ), used(class, object, first) AS (
        SELECT refclassid, refobjid, p.first
        FROM part p JOIN pg_depend ON (classid, objid) = (p.class, p.object)
        WHERE deptype IN ('n', 'i', 'a') AND refclassid <> 'pg_constraint'::regclass
          AND NOT (refclassid = 'pg_class'::regclass AND (refobjid = relation OR deptype <> 'n'))
          -- A domain's default stays on the coordinator, and a regclass may go as a number.
          AND NOT (classid <> 'pg_proc'::regclass AND refclassid = 'pg_class'::regclass)
        UNION ALL
        -- pg_depend leaves out what is built in, and casts.
        SELECT o.class, o.object, p.first
        FROM part p, LATERAL (
            SELECT conbin FROM pg_constraint WHERE (tableoid, oid) = (p.class, p.object)
            UNION ALL SELECT adbin FROM pg_attrdef WHERE (tableoid, oid) = (p.class, p.object)
            UNION ALL SELECT prosqlbody FROM pg_proc WHERE (tableoid, oid) = (p.class, p.object)
            UNION ALL SELECT v.* FROM pg_index, LATERAL (VALUES (indexprs), (indpred)) v
                      WHERE p.class = 'pg_class'::regclass AND indexrelid = p.object) t (tree),
             cleave_internal.objects_in(tree) o
        UNION ALL
        SELECT o.*, false FROM pg_publication_rel, cleave_internal.objects_in(prqual) o
        WHERE is_table AND (prrelid = own OR prrelid IN (SELECT pg_partition_ancestors(own)))
        UNION ALL
        SELECT 'pg_ts_dict'::regclass, mapdict, true FROM pg_ts_config_map
        WHERE own_class = 'pg_ts_config'::regclass AND mapcfg = own
        UNION ALL
        SELECT v.* FROM pg_attribute,
             LATERAL (VALUES ('pg_type'::regclass::oid, atttypid, true),
                             ('pg_collation'::regclass, attcollation, true)) v
        WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT 'pg_namespace'::regclass, relnamespace, true FROM pg_class WHERE oid = relation
        UNION ALL
        SELECT 'pg_authid'::regclass, cleave_internal.owner_of(own_class, own), true
        UNION ALL
        SELECT 'pg_authid'::regclass, grantee, false FROM cleave_internal.grants_on(own_class, own)
        UNION ALL
        SELECT 'pg_authid'::regclass, roleid, false FROM pg_auth_members
        WHERE own_class = 'pg_authid'::regclass AND member = own
          AND cleave_internal.is_plain_group(roleid)
        UNION ALL
        SELECT tableoid, oid, false FROM pg_cast
        WHERE own_class = 'pg_proc'::regclass AND castfunc = own
        UNION ALL
        SELECT p.tableoid, p.oid, false FROM word JOIN pg_proc p ON proname = name
        WHERE called AND prokind = 'f' AND NOT pg_is_other_temp_schema(pronamespace)
          AND pronamespace <> pg_my_temp_schema()
        UNION ALL
        SELECT t.tableoid, t.oid, false FROM word JOIN pg_type t ON typname = name
        WHERE typrelid = 0 OR (SELECT relkind FROM pg_class WHERE oid = typrelid) = 'c'
        UNION ALL
        SELECT d.tableoid, d.oid, false FROM word JOIN pg_ts_dict d ON dictname = name
        WHERE NOT starts_with(dictnamespace::regnamespace::text, 'pg_temp_')
        UNION ALL
        SELECT tableoid, oid, false FROM pg_ts_config
        WHERE searches AND NOT starts_with(cfgnamespace::regnamespace::text, 'pg_temp_')
        UNION ALL
        -- Without one of these, the body could fall back on a built-in operator.
        SELECT o.tableoid, o.oid, false
        FROM pg_operator o, LATERAL (VALUES (oprleft), (oprright)) operand (type)
        WHERE o.oid >= 16384 AND oprcode <> 0 AND strpos(body, oprname) > 0
          AND NOT starts_with(oprnamespace::regnamespace::text, 'pg_temp_')
        GROUP BY 1, 2 HAVING bool_and(type < 16384 OR type = ANY (routine.proargtypes))
           AND NOT EXISTS (SELECT FROM pg_depend
                           WHERE (classid, objid, deptype) = (o.tableoid, o.oid, 'e'))
    )
    SELECT m.class::oid, m.object, bool_or(u.first)
    FROM used u, cleave_internal.maker_of(u.class, u.object) m
    -- Every server has what initdb made, but the first role may have another name.
    WHERE (NOT cleave_internal.is_untouched_stock(u.class, u.object)
           OR u.class = 'pg_authid'::regclass AND u.object = 10
           OR u.class = 'pg_namespace'::regclass AND u.object = 2200)
      AND (m.class, m.object) <> (own_class, own)
    GROUP BY 1, 2 ORDER BY 1, 2;
END
$$;

CREATE FUNCTION cleave_internal.column_type(a pg_attribute) RETURNS text
    LANGUAGE sql STABLE AS $$
    SELECT format_type(a.atttypid, a.atttypmod)
           || coalesce(' COLLATE ' || nullif(a.attcollation, 0)::regcollation, '')
$$;

CREATE FUNCTION cleave_internal.column_expression(a pg_attribute) RETURNS text
    LANGUAGE sql STABLE AS $$
    SELECT cleave_internal.exact_text(adbin, adrelid) FROM pg_attrdef
    WHERE (adrelid, adnum) = (a.attrelid, a.attnum) AND a.attgenerated <> ''
$$;

CREATE FUNCTION cleave_internal.column_definition(a pg_attribute) RETURNS text
    LANGUAGE sql STABLE AS $$
    SELECT format('%I %s%s', a.attname, cleave_internal.column_type(a),
                  ' GENERATED ALWAYS AS (' || cleave_internal.column_expression(a)
                  || CASE a.attgenerated WHEN 's' THEN ') STORED' ELSE ') VIRTUAL' END)
$$;

CREATE FUNCTION cleave_internal.type_blueprint(t pg_type) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE t.typtype
    WHEN 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', t.oid::regtype,
        (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder)
         FROM pg_enum WHERE enumtypid = t.oid))
    WHEN 'd' THEN format('CREATE DOMAIN %s AS %s%s', t.oid::regtype,
        format_type(t.typbasetype, t.typtypmod),
        ' COLLATE ' || nullif(t.typcollation, 0)::regcollation)
    WHEN 'c' THEN format('CREATE TYPE %s AS (%s)', t.oid::regtype,
        (SELECT string_agg(format('%I %s', attname, cleave_internal.column_type(a)), ', '
                           ORDER BY attnum)
         FROM pg_attribute a WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped))
    WHEN 'r' THEN
        (SELECT format('CREATE TYPE %s AS RANGE (subtype = %s, subtype_opclass = %s.%I,'
                       ' multirange_type_name = %s%s%s)',
                       t.oid::regtype, rngsubtype::regtype, opcnamespace::regnamespace, opcname,
                       rngmultitypid::regtype,
                       ', collation = ' || nullif(rngcollation, 0)::regcollation,
                       ', subtype_diff = ' || split_part(nullif(rngsubdiff::oid, 0)::regprocedure::text, '(', 1))
         FROM pg_range JOIN pg_opclass c ON c.oid = rngsubopc
         WHERE rngtypid = t.oid AND rngcanonical = 0)
    END
$$;

-- The statement that creates the bare object; see facets_of() for the rest. NULL if there is none.
CREATE FUNCTION cleave_internal.blueprint(class regclass, object oid) RETURNS text
    LANGUAGE plpgsql STABLE SET DateStyle = ISO SET IntervalStyle = postgres
    SET extra_float_digits = 3 AS $$
DECLARE
    identity text := (pg_identify_object(class, object, 0)).identity;
BEGIN
    CASE class::text
    WHEN 'pg_class' THEN
        RETURN format('CREATE TABLE %s (%s)', identity,
            (SELECT string_agg(cleave_internal.column_definition(a), ', ' ORDER BY attnum)
             FROM pg_attribute a WHERE attrelid = object AND attnum > 0 AND NOT attisdropped));
    WHEN 'pg_authid' THEN
        -- Roles belong to the whole server, so another database may be creating this one.
        RETURN format('DO %L', format('BEGIN CREATE ROLE %1$s NOLOGIN;'
                                      ' COMMENT ON ROLE %1$s IS ''created by cleave''; EXCEPTION WHEN'
                                      ' duplicate_object OR unique_violation THEN END', identity));
    WHEN 'pg_namespace' THEN
        RETURN CASE WHEN identity NOT LIKE 'pg\_temp%' THEN 'CREATE SCHEMA ' || identity END;
    WHEN 'pg_extension' THEN
        RETURN (SELECT format('CREATE EXTENSION %s SCHEMA %s VERSION %L', identity,
                              extnamespace::regnamespace, extversion)
                FROM pg_extension WHERE oid = object);
    WHEN 'pg_type' THEN
        RETURN (SELECT cleave_internal.type_blueprint(t) FROM pg_type t WHERE oid = object);
    WHEN 'pg_proc' THEN
        RETURN (SELECT cleave_internal.function_text(p) FROM pg_proc p
                WHERE oid = object AND prokind = 'f');
    WHEN 'pg_collation' THEN
        -- Through JSON, because these columns differ between versions.
        RETURN (SELECT format('CREATE COLLATION %s (deterministic = %s, %s%s)', identity,
                              collisdeterministic::text,
                              CASE collprovider
                              WHEN 'c' THEN format('lc_collate = %L, lc_ctype = %L', collcollate, collctype)
                              ELSE format('provider = %s, locale = %L',
                                          CASE collprovider WHEN 'i' THEN 'icu' ELSE 'builtin' END,
                                          coalesce(j ->> 'colllocale', j ->> 'colliculocale'))
                              END,
                              ', rules = ' || quote_literal(j ->> 'collicurules'))
                FROM pg_collation c, to_jsonb(c) j WHERE oid = object);
    WHEN 'pg_operator' THEN
        RETURN (SELECT format('CREATE OPERATOR %s.%s (function = %s.%I, rightarg = %s%s)',
                              oprnamespace::regnamespace, oprname, pronamespace::regnamespace,
                              proname, oprright::regtype,
                              ', leftarg = ' || nullif(oprleft, 0)::regtype)
                FROM pg_operator o JOIN pg_proc p ON p.oid = oprcode WHERE o.oid = object);
    WHEN 'pg_cast' THEN
        RETURN (SELECT format('CREATE CAST %s %s %s', identity,
                              CASE castmethod WHEN 'b' THEN 'WITHOUT FUNCTION' WHEN 'i' THEN 'WITH INOUT'
                                              ELSE 'WITH FUNCTION ' || castfunc::regprocedure END,
                              CASE castcontext WHEN 'a' THEN 'AS ASSIGNMENT'
                                               WHEN 'i' THEN 'AS IMPLICIT' END)
                FROM pg_cast WHERE oid = object);
    WHEN 'pg_ts_config' THEN
        RETURN (SELECT format('CREATE TEXT SEARCH CONFIGURATION %s (parser = %s)', identity,
                              (pg_identify_object('pg_ts_parser'::regclass, cfgparser, 0)).identity)
                FROM pg_ts_config WHERE oid = object);
    WHEN 'pg_ts_dict' THEN
        RETURN (SELECT format('CREATE TEXT SEARCH DICTIONARY %s (template = %s%s)', identity,
                              (pg_identify_object('pg_ts_template'::regclass, dicttemplate, 0)).identity,
                              ', ' || dictinitoption)
                FROM pg_ts_dict WHERE oid = object);
    ELSE
        RETURN NULL;
    END CASE;
END
$$;

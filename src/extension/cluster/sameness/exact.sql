-- Definitions as text that means the same on a worker. The server's own can lose an operator, and
-- names objects whose OIDs a worker stores. See src/extension/cluster/mirror/expression.h.

-- Of a list, the expression at that place.
CREATE FUNCTION cleave_internal.exact_text(tree pg_node_tree, relation oid, place int DEFAULT 0)
    RETURNS text LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'cleave_exact_text';

CREATE FUNCTION cleave_internal.exact_body(body pg_node_tree) RETURNS text
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'cleave_exact_body';

CREATE FUNCTION cleave_internal.objects_in(tree pg_node_tree) RETURNS TABLE (class oid, object oid)
    LANGUAGE c STABLE STRICT ROWS 2 AS 'MODULE_PATHNAME', 'cleave_objects_in';

CREATE FUNCTION cleave_internal.needs_coordinator(tree pg_node_tree) RETURNS boolean
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'cleave_needs_coordinator';

CREATE FUNCTION cleave_internal.is_untouched_stock(class oid, object oid) RETURNS boolean
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'cleave_is_untouched_stock';

CREATE FUNCTION cleave_internal.set_as_anyone(name text, value text) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'cleave_set_as_anyone';

CREATE FUNCTION cleave_internal.options_text(options text[]) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT '(' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'
    FROM pg_options_to_table(options)
$$;

-- All that follows the table's name. The operators are those of an exclusion constraint.
CREATE FUNCTION cleave_internal.index_text(i pg_index, operators oid[]) RETURNS text
    LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN (
    WITH part AS (
        SELECT place, place < i.indnkeyatts AS is_key,
               coalesce(quote_ident(own.attname), '(' || cleave_internal.exact_text(
                   i.indexprs, i.indrelid, cardinality(array_positions(i.indkey[:place], 0)) - 1) || ')')
               || concat(' COLLATE ' || nullif(i.indcollation[place], 0)::regcollation,
                         ' ' || opcnamespace::regnamespace || '.' || quote_ident(opcname),
                         ' ' || cleave_internal.options_text(a.attoptions),
                         CASE i.indoption[place] WHEN 1 THEN ' DESC NULLS LAST' WHEN 2 THEN ' NULLS FIRST'
                                                 WHEN 3 THEN ' DESC' END,
                         ' WITH OPERATOR(' || oprnamespace::regnamespace || '.' || oprname || ')') AS text
        FROM generate_series(0, i.indnatts - 1) place
        JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indexrelid, place + 1)
        LEFT JOIN pg_attribute own ON (own.attrelid, own.attnum) = (i.indrelid, i.indkey[place])
        LEFT JOIN pg_opclass c ON c.oid = i.indclass[place]
        LEFT JOIN pg_operator o ON o.oid = operators[place + 1]
    )
    SELECT concat('USING ', quote_ident(amname),
                  ' (', (SELECT string_agg(text, ', ' ORDER BY place) FROM part WHERE is_key), ')',
                  (SELECT ' INCLUDE (' || string_agg(text, ', ' ORDER BY place) || ')'
                   FROM part WHERE NOT is_key),
                  CASE WHEN i.indnullsnotdistinct THEN ' NULLS NOT DISTINCT' END,
                  ' WITH ' || cleave_internal.options_text(reloptions),
                  ' WHERE (' || cleave_internal.exact_text(i.indpred, i.indrelid) || ')')
    FROM pg_class c JOIN pg_am m ON m.oid = relam WHERE c.oid = i.indexrelid);
END $$;

-- A worker applies a domain's checks to every value that it receives or rewrites. For one whose
-- function may read a table, it has CHECK (true), and the coordinator does the checking.
CREATE FUNCTION cleave_internal.is_kept_from_workers(k pg_constraint) RETURNS boolean
    LANGUAGE sql STABLE AS $$
    SELECT k.contypid <> 0 AND k.contype = 'c'
       AND (pg_get_expr(k.conbin, 0) = 'true'
            OR EXISTS (SELECT FROM cleave_internal.objects_in(k.conbin) JOIN pg_proc p
                       ON (p.tableoid, p.oid) = (class, object) WHERE provolatile <> 'i'))
$$;

CREATE FUNCTION cleave_internal.constraint_text(k pg_constraint) RETURNS text
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    printed text := pg_get_constraintdef(k.oid);
    -- NOT VALID, DEFERRABLE and their like.
    ending text := substring(printed FROM '[^)]*$');
BEGIN
    -- See src/extension/ddl/table/validation.h.
    IF k.convalidated AND cleave_internal.needs_coordinator(k.conbin) THEN
        ending := ending || ' NOT VALID';
    END IF;
    IF cleave_internal.is_kept_from_workers(k) THEN
        RETURN 'CHECK (true)' || ending;
    END IF;
    RETURN CASE k.contype
    WHEN 'c' THEN format('CHECK (%s)%s', cleave_internal.exact_text(k.conbin, k.conrelid), ending)
    WHEN 'x' THEN (SELECT 'EXCLUDE ' || cleave_internal.index_text(i, k.conexclop) || ending
                   FROM pg_index i WHERE indexrelid = k.conindid)
    ELSE printed END;
END
$$;

-- A join's USING, and a row that is compared with a subquery, cannot be written with their
-- operators. So a body that has one is written, and read, with those operators' schemas visible.
CREATE FUNCTION cleave_internal.function_text(p pg_proc) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    path text;
    printed text;
    original text;
    body text;
BEGIN
    IF p.prosqlbody::text ~ ':usingClause \(|:testexpr \{(BOOLEXPR|ROWCOMPARE)' THEN
        SELECT 'pg_catalog, ' || string_agg(DISTINCT oprnamespace::regnamespace::text, ', ') || ', pg_temp'
        INTO path
        FROM pg_depend JOIN pg_operator o ON (o.tableoid, o.oid) = (refclassid, refobjid)
        WHERE (classid, objid) = ('pg_proc'::regclass, p.oid);
    END IF;
    IF path IS NOT NULL THEN PERFORM pg_catalog.set_config('search_path', path, true); END IF;
    printed := pg_catalog.pg_get_functiondef(p.oid);
    body := cleave_internal.exact_body(p.prosqlbody);
    original := pg_catalog.pg_get_function_sqlbody(p.oid);
    -- Nothing of a user's may run as the superuser.
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    RETURN concat('SET LOCAL check_function_bodies = off; ', 'SET LOCAL search_path = ' || path || '; ',
                  coalesce(left(printed, -length(original) - 1) || body, printed));
END
$$;

-- The operators and functions of a definition that are not built in. A column's new type can change
-- them, as the server reads the definition anew. With `configurations`, also those for text search.
CREATE FUNCTION cleave_internal.operators_in(trees pg_node_tree, more pg_node_tree,
                                             configurations boolean) RETURNS text
    LANGUAGE sql STABLE AS $$
    SELECT coalesce(string_agg(DISTINCT identity COLLATE "C", ', ' ORDER BY identity COLLATE "C"), '')
    FROM (VALUES (trees), (more)) v (tree), cleave_internal.objects_in(tree),
         pg_identify_object(class, object, 0)
    WHERE object >= 16384 AND (class IN ('pg_operator'::regclass, 'pg_proc'::regclass)
                               OR configurations AND class = 'pg_ts_config'::regclass)
$$;

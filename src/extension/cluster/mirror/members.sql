-- What a site can change in an extension. See src/extension/cluster/mirror/extension.h.

CREATE FUNCTION cleave_internal.members_of(extension oid)
    RETURNS TABLE (class oid, object oid, digest text) LANGUAGE sql STABLE
    SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3 AS $$
    SELECT classid, objid, md5(identity || CASE WHEN p.oid IS NOT NULL
        THEN ROW(prosrc, probin, provolatile, proisstrict, prosecdef, proconfig,
                 pg_get_function_sqlbody(p.oid), pg_get_function_arguments(p.oid))::text
        ELSE ARRAY(SELECT key FROM cleave_internal.facets_of(classid, objid, false)
                   WHERE step > 0 ORDER BY key COLLATE "C")::text END)
    FROM pg_depend LEFT JOIN pg_proc p ON (p.tableoid, p.oid) = (classid, objid),
         pg_identify_object(classid, objid, 0)
    WHERE (refclassid, refobjid, deptype) = ('pg_extension'::regclass, extension, 'e')
      AND (prokind = 'f' OR classid IN ('pg_ts_config'::regclass, 'pg_ts_dict'::regclass))
$$;

-- The tables in which a site configures the extension, such as PostGIS's spatial_ref_sys. Workers
-- call only immutable functions. An extension keeps its state, which is one server's own, apart.
CREATE FUNCTION cleave_internal.tables_read_by(extension oid) RETURNS SETOF oid
    LANGUAGE sql STABLE AS $$
    SELECT c.oid FROM pg_extension e JOIN pg_class c ON c.oid = ANY (extconfig)
    WHERE e.oid = extension AND extname <> 'cleave' AND relkind = 'r' AND relnamespace = extnamespace
      AND EXISTS (SELECT FROM pg_depend JOIN pg_proc p ON (p.tableoid, p.oid) = (classid, objid)
                  WHERE (refclassid, refobjid, deptype) = (e.tableoid, e.oid, 'e')
                    AND provolatile = 'i')
    ORDER BY 1
$$;

-- Equal rows differ in their digests.
CREATE FUNCTION cleave_internal.rows_of(relation regclass)
    RETURNS TABLE (place tid, content text, digest text) LANGUAGE plpgsql STABLE
    SET DateStyle = ISO SET IntervalStyle = postgres SET TimeZone = UTC SET extra_float_digits = 3
    SET lc_monetary = 'C' SET bytea_output = hex AS $$
BEGIN
    RETURN QUERY EXECUTE format(
        'SELECT place, content, hash || row_number() OVER (PARTITION BY hash COLLATE "C")'
        ' FROM (SELECT t.ctid, textin(record_out(t.*)) FROM ONLY %s t OFFSET 0) r (place, content),'
        ' md5(content) hash', relation);
END
$$;

-- On a worker. The coordinator has checked the foreign keys, and what its triggers wrote comes too.
CREATE FUNCTION cleave_internal.replace_rows(relation regclass, digests text[], contents text[])
    RETURNS void LANGUAGE plpgsql SET session_replication_role = replica AS $$
DECLARE
    columns text := (SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
                     WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
                       AND attgenerated = '');
BEGIN
    EXECUTE format('DELETE FROM ONLY %s WHERE ctid = ANY ($1)', relation)
        USING ARRAY(SELECT place FROM cleave_internal.rows_of(relation)
                    WHERE digest IN (SELECT unnest(digests)));
    EXECUTE format('INSERT INTO %1$s (%2$s) OVERRIDING SYSTEM VALUE'
                   ' SELECT %2$s FROM unnest($1::text::%1$s[])', relation, columns) USING contents;
END
$$;

-- On a worker. All change at once, because a dictionary checks them together.
CREATE FUNCTION cleave_internal.set_dictionary_options(dictionary regdictionary, options text)
    RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER TEXT SEARCH DICTIONARY %s (%s)', dictionary, concat_ws(', ',
        (SELECT string_agg(m[1], ', ')
         FROM pg_ts_dict, regexp_matches(
             dictinitoption, '((?:"[^"]*")+|[^ ",]+) = (?:E?(?:''[^'']*'')+|[^,]*)', 'g') m
         WHERE oid = dictionary), options));
END
$$;

CREATE FUNCTION cleave.refresh_workers() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_refresh_workers';
COMMENT ON FUNCTION cleave.refresh_workers IS
    'Compares the definitions that workers have with the coordinator''s, and mends them.';
REVOKE EXECUTE ON FUNCTION cleave.refresh_workers FROM PUBLIC;

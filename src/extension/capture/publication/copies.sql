-- Workers have copies of the coordinator's publications. A subscriber applies a change only to a
-- table that the node listed when it subscribed, so a worker lists every published table, also
-- before it gets a shard of it. Where it has no table of that name, an empty stand-in holds it.
-- Comments mark the copies and the stand-ins as cleave's.

-- On the coordinator: a digest of the state that each worker was last given.
CREATE TABLE cleave_internal.publications_sent (
    node_id int PRIMARY KEY,
    digest text NOT NULL
);

-- On a worker: what the coordinator's publications list.
CREATE TABLE cleave_internal.published (
    publication name,
    schema_name name,
    table_name name,
    columns name[],
    row_filter text,
    -- The rest is for a table under whose name its partitions are published.
    partitions text[],
    ancestors int,
    -- The ALTER TABLE actions that give a stand-in the table's columns and replica identity.
    definition text[],
    PRIMARY KEY (schema_name, table_name, publication)
);

-- On a worker, which has no partition trees: the shells that a publication shows as another table.
CREATE TABLE cleave_internal.published_as (
    shell regclass,
    publication name,
    root regclass NOT NULL,
    -- How many the root has on the coordinator. Of several roots, the one with the fewest counts.
    ancestors int NOT NULL,
    PRIMARY KEY (shell, publication)
) WITH (user_catalog_table = true);
SELECT cleave_internal.watch('cleave_internal.published_as');

CREATE FUNCTION cleave_internal.column_names(relation oid, numbers int2[]) RETURNS name[]
    LANGUAGE sql STABLE STRICT
    RETURN ARRAY(SELECT attname FROM pg_attribute
                 WHERE attrelid = relation AND attnum = ANY (numbers) ORDER BY attname);

-- Through JSON, because not every version has the column.
CREATE FUNCTION cleave_internal.publishes_generated(p pg_publication) RETURNS boolean
    LANGUAGE sql STABLE AS $$ SELECT to_jsonb(p) @> '{"pubgencols": "s"}' $$;

-- Reads the same on every node.
CREATE FUNCTION cleave_internal.filter_text(filter pg_node_tree, relation oid) RETURNS text
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp SET DateStyle = ISO
    SET IntervalStyle = postgres SET TimeZone = UTC SET extra_float_digits = 3
    SET lc_monetary = 'C' SET bytea_output = hex
    RETURN cleave_internal.exact_text(filter, relation);

CREATE FUNCTION cleave_internal.stand_in_definition(root oid) RETURNS text[] LANGUAGE sql STABLE
AS $$
    SELECT ARRAY(SELECT format('ADD COLUMN %I %s', attname, format_type(atttypid, atttypmod))
                        || coalesce((SELECT ' COLLATE ' || quote_ident(collname) FROM pg_collation c
                                     WHERE c.oid = attcollation
                                       AND collnamespace = 'pg_catalog'::regnamespace), '')
                        || CASE attgenerated WHEN 's' THEN ' GENERATED ALWAYS AS (NULL) STORED'
                                             WHEN 'v' THEN ' GENERATED ALWAYS AS (NULL) VIRTUAL'
                                             ELSE '' END
                 FROM pg_attribute WHERE attrelid = root AND attnum > 0 AND NOT attisdropped
                 ORDER BY attnum)
        || ARRAY(SELECT format('ADD CONSTRAINT %I PRIMARY KEY (%s)', 'cleave_identity_' || root,
                               (SELECT string_agg(quote_ident(key), ', ') FROM unnest(
                                    cleave_internal.column_names(root, indkey[:indnkeyatts - 1])) key))
                 FROM pg_index WHERE indrelid = root
                  AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END)
        || ('REPLICA IDENTITY ' || CASE
               WHEN relreplident = 'f' THEN 'FULL'
               WHEN relreplident = 'd' THEN 'DEFAULT'
               WHEN EXISTS (SELECT FROM pg_index WHERE indrelid = root AND indisreplident)
                   THEN 'USING INDEX cleave_identity_' || root
               ELSE 'NOTHING' END)
    FROM pg_class WHERE oid = root
$$;

-- On the coordinator: what its workers are to follow, or NULL for nothing. It does not depend on
-- where any shard is, and locks no shard.
CREATE FUNCTION cleave_internal.publication_state() RETURNS jsonb LANGUAGE sql STABLE
AS $$
    WITH RECURSIVE publications AS (
        SELECT pubname AS name, puballtables AS all_tables, pubviaroot,
               concat_ws(',', CASE WHEN pubinsert THEN 'insert' END,
                         CASE WHEN pubupdate THEN 'update' END, CASE WHEN pubdelete THEN 'delete' END,
                         CASE WHEN pubtruncate THEN 'truncate' END) AS actions,
               cleave_internal.publishes_generated(p) AS generated
        FROM pg_publication p
        WHERE NOT EXISTS (SELECT FROM pg_depend
                          WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'e'))
    ), listed AS (
        SELECT name, pubviaroot, t.* FROM publications, cleave_internal.publication_tables(name) t
    ), below (root, member) AS (
        SELECT DISTINCT relid, relid FROM listed WHERE pubviaroot
      UNION ALL
        SELECT root, inhrelid FROM below JOIN pg_inherits ON inhparent = member
        WHERE (SELECT relispartition FROM pg_class WHERE oid = inhrelid)
          AND NOT EXISTS (SELECT FROM cleave_internal.shard WHERE relation = inhrelid)
    ), roots AS (
        SELECT root, array_agg(member::regclass::text ORDER BY member) AS partitions,
               (SELECT count(*) FROM pg_partition_ancestors(root)) AS ancestors,
               cleave_internal.stand_in_definition(root) AS definition
        FROM below WHERE member <> root GROUP BY root
    )
    SELECT jsonb_build_object('publications', jsonb_agg(p ORDER BY name), 'tables', (
        SELECT coalesce(jsonb_agg(t ORDER BY schema_name, table_name, publication), '[]') FROM (
            SELECT name AS publication, nspname AS schema_name, relname AS table_name,
                   cleave_internal.column_names(relid, attrs) AS columns,
                   cleave_internal.filter_text(qual, relid) AS row_filter,
                   partitions, ancestors, definition
            FROM listed JOIN pg_class c ON c.oid = relid JOIN pg_namespace n ON n.oid = relnamespace
            LEFT JOIN roots ON root = relid AND pubviaroot) t))
    FROM publications p HAVING count(*) > 0
$$;

-- The rest runs on a worker.

CREATE VIEW cleave_internal.stand_in AS
    SELECT objoid::regclass AS relation, description AS mark FROM pg_description
    WHERE classoid = 'pg_class'::regclass AND objsubid = 0
      AND starts_with(description, 'cleave stand-in ');

CREATE VIEW cleave_internal.publication_copy AS
    SELECT * FROM pg_publication WHERE obj_description(oid, 'pg_publication') = 'cleave copy';

CREATE VIEW cleave_internal.shell AS
    SELECT table_name FROM cleave_internal.distributed_table
    UNION SELECT table_name FROM cleave_internal.job_table;

CREATE VIEW cleave_internal.published_here AS
    SELECT *, to_regclass(format('%I.%I', schema_name, table_name)) AS relation,
           ARRAY(SELECT table_name FROM cleave_internal.shell
                 WHERE table_name::text = ANY (partitions) ORDER BY 1) AS shells
    FROM cleave_internal.published;

CREATE FUNCTION cleave_internal.stand_in_mark(definition text[]) RETURNS text LANGUAGE sql STABLE
    RETURN 'cleave stand-in '
        || left(encode(sha256(textsend(coalesce(definition::text, ''))), 'hex'), 32);

CREATE FUNCTION cleave_internal.make_stand_in(in_schema name, named name, definition text[])
    RETURNS void LANGUAGE plpgsql
AS $$
DECLARE
    target text := format('%I.%I', in_schema, named);
    action text;
BEGIN
    IF to_regtype(target) IS NOT NULL OR NOT EXISTS (
        SELECT FROM cleave_internal.published WHERE (schema_name, table_name) = (in_schema, named))
    THEN RETURN; END IF;
    EXECUTE format('CREATE TABLE %s () USING heap', target);
    FOREACH action IN ARRAY coalesce(definition, '{}') LOOP
        EXECUTE format('ALTER TABLE %s %s', target, action);
    END LOOP;
    EXECUTE format('COMMENT ON TABLE %s IS %L', target, cleave_internal.stand_in_mark(definition));
END
$$;

-- Frees the name for a shell, a reference table's copy or a row type.
CREATE FUNCTION cleave_internal.drop_stand_in(target text) RETURNS void LANGUAGE plpgsql
AS $$
BEGIN
    IF EXISTS (SELECT FROM cleave_internal.stand_in WHERE relation = to_regclass(target)) THEN
        EXECUTE format('DROP TABLE %s', to_regclass(target));
    END IF;
END
$$;

CREATE FUNCTION cleave_internal.renew_stand_ins() RETURNS void LANGUAGE plpgsql
AS $$
DECLARE
    outdated regclass;
BEGIN
    FOR outdated IN
        SELECT relation FROM (
            TABLE cleave_internal.stand_in
          EXCEPT
            SELECT relation, cleave_internal.stand_in_mark(max(definition) FILTER (WHERE shells <> '{}'))
            FROM cleave_internal.published_here GROUP BY relation) unwanted
    LOOP
        EXECUTE format('DROP TABLE %s', outdated);
    END LOOP;
    -- Only a table with a partition here needs its columns, and then their types are here too.
    PERFORM cleave_internal.make_stand_in(schema_name, table_name,
                                          max(definition) FILTER (WHERE shells <> '{}'))
    FROM cleave_internal.published_here WHERE relation IS NULL GROUP BY schema_name, table_name;
END
$$;

-- Makes the publications fit the shells that are here now.
CREATE FUNCTION cleave_internal.republish() RETURNS void LANGUAGE plpgsql
AS $$
DECLARE
    command text;
BEGIN
    IF NOT EXISTS (SELECT FROM cleave_internal.publication_copy)
       AND NOT EXISTS (SELECT FROM cleave_internal.stand_in) THEN RETURN; END IF;
    LOCK cleave_internal.published IN EXCLUSIVE MODE;
    PERFORM cleave_internal.renew_stand_ins();

    FOR command IN
        WITH wanted AS (
            SELECT publication, relation, columns, row_filter
            FROM cleave_internal.published_here JOIN cleave_internal.publication_copy ON pubname = publication
            WHERE NOT puballtables AND (shells <> '{}' OR relation IN (TABLE cleave_internal.shell))
        ), present AS (
            SELECT pubname AS publication, prrelid::regclass AS relation,
                   cleave_internal.column_names(prrelid, prattrs),
                   cleave_internal.filter_text(prqual, prrelid)
            FROM pg_publication_rel JOIN cleave_internal.publication_copy p ON p.oid = prpubid
        )
        SELECT statement FROM (
            SELECT 1, format('ALTER PUBLICATION %I DROP TABLE ONLY %s', publication, relation)
            FROM (TABLE present EXCEPT TABLE wanted) surplus
          UNION ALL
            SELECT 2, concat(format('ALTER PUBLICATION %I ADD TABLE ONLY %s', publication, relation),
                             (SELECT ' (' || string_agg(quote_ident(c), ', ') || ')' FROM unnest(columns) c),
                             ' WHERE (' || row_filter || ')')
            FROM (TABLE wanted EXCEPT TABLE present) missing
        ) AS commands (step, statement) ORDER BY step
    LOOP
        EXECUTE command;
    END LOOP;

    DELETE FROM cleave_internal.published_as;
    INSERT INTO cleave_internal.published_as
    SELECT DISTINCT ON (shell, publication) shell, publication, relation, ancestors
    FROM cleave_internal.published_here, unnest(shells) shell ORDER BY shell, publication, ancestors;
END
$$;

CREATE FUNCTION cleave_internal.follow_publications(state jsonb, node text) RETURNS void
    LANGUAGE plpgsql
AS $$
DECLARE
    wanted record;
BEGIN
    LOCK cleave_internal.published IN EXCLUSIVE MODE;
    FOR wanted IN
        SELECT name, all_tables, actions, generated, pubname, puballtables
        FROM jsonb_to_recordset(state -> 'publications')
             AS (name name, all_tables boolean, actions text, generated boolean)
        FULL JOIN cleave_internal.publication_copy ON (pubname, puballtables) = (name, all_tables)
        ORDER BY name NULLS FIRST
    LOOP
        IF wanted.name IS NULL THEN
            EXECUTE format('DROP PUBLICATION %I', wanted.pubname);
            CONTINUE;
        ELSIF wanted.pubname IS NULL THEN
            IF EXISTS (SELECT FROM pg_publication WHERE pubname = wanted.name) THEN
                RAISE duplicate_object USING
                    MESSAGE = format('%s already has a publication "%s"', node, wanted.name),
                    DETAIL = 'cleave did not create it, and needs the name there.',
                    HINT = 'Drop or rename it on the node.';
            END IF;
            EXECUTE format('CREATE PUBLICATION %I %s', wanted.name,
                           CASE WHEN wanted.all_tables THEN 'FOR ALL TABLES' END);
            EXECUTE format('COMMENT ON PUBLICATION %I IS %L', wanted.name, 'cleave copy');
        END IF;
        IF EXISTS (SELECT FROM pg_publication WHERE pubname = wanted.name
                   AND ARRAY[pubinsert, pubupdate, pubdelete, pubtruncate] <> ARRAY[
                       wanted.actions ~ 'insert', wanted.actions ~ 'update',
                       wanted.actions ~ 'delete', wanted.actions ~ 'truncate']) THEN
            EXECUTE format('ALTER PUBLICATION %I SET (publish = %L)', wanted.name, wanted.actions);
        END IF;
        IF EXISTS (SELECT FROM pg_publication p WHERE pubname = wanted.name
                   AND cleave_internal.publishes_generated(p) <> wanted.generated) THEN
            EXECUTE format('ALTER PUBLICATION %I SET (publish_generated_columns = %s)', wanted.name,
                           CASE WHEN wanted.generated THEN 'stored' ELSE 'none' END);
        END IF;
    END LOOP;
    DELETE FROM cleave_internal.published;
    INSERT INTO cleave_internal.published
    SELECT * FROM jsonb_populate_recordset(NULL::cleave_internal.published, state -> 'tables');
    PERFORM cleave_internal.republish();
END
$$;

REVOKE EXECUTE ON FUNCTION cleave_internal.make_stand_in, cleave_internal.drop_stand_in,
    cleave_internal.renew_stand_ins, cleave_internal.republish, cleave_internal.follow_publications
    FROM PUBLIC;

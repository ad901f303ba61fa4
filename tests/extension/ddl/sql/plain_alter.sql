-- What is done to a distributed table reaches its shards.
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
CREATE ROLE alice;
CREATE ROLE bob;
CREATE ROLE carol;
CREATE TABLE t (gone int, id int PRIMARY KEY, n int, note text);
ALTER TABLE t DROP gone;
INSERT INTO t SELECT g, g, 'n' FROM generate_series(1, 8) g;
SELECT FROM create_distributed_table('t', 'id', shard_count => 2);
CREATE VIEW family AS
    SELECT c.* FROM pg_partition_tree('t') JOIN pg_class c ON c.oid = relid ORDER BY relname;
CREATE VIEW columns AS
    SELECT relname, attname, attcompression, attoptions, attacl, attnotnull
    FROM family JOIN pg_attribute ON attrelid = family.oid ORDER BY relname;
CREATE VIEW indexes AS
    SELECT c.relname, c.reloptions, c.reltablespace, i.*
    FROM family JOIN pg_index i ON indrelid = family.oid JOIN pg_class c ON c.oid = indexrelid
    ORDER BY c.relname;

-- Storage.
ALTER TABLE t SET (fillfactor = 70, autovacuum_enabled = off), ALTER note SET COMPRESSION pglz,
    ALTER n SET (n_distinct = 5), SET ACCESS METHOD heap, SET LOGGED;
ALTER TABLE t RESET (autovacuum_enabled);
ALTER TABLE t SET (fillfactor = 1);
SELECT relname, reloptions FROM family;
SELECT relname, attcompression FROM columns WHERE attname = 'note';
SELECT relname, 'n_distinct=5' = ANY (attoptions) FROM columns WHERE attname = 'n';
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE elsewhere LOCATION '';
ALTER TABLE t SET TABLESPACE elsewhere;
SELECT relname, reltablespace <> 0 FROM family;
ALTER INDEX t_pkey SET TABLESPACE elsewhere, SET (fillfactor = 60);
SELECT relname, reltablespace <> 0, reloptions FROM indexes;

ALTER TABLE t CLUSTER ON missing;
CLUSTER t;
ALTER TABLE t CLUSTER ON t_pkey, REPLICA IDENTITY USING INDEX t_pkey;
SELECT relname, indisclustered, indisreplident FROM indexes;
CLUSTER t;
ALTER TABLE t SET WITHOUT CLUSTER, REPLICA IDENTITY FULL;
SELECT relname, indisclustered, indisreplident FROM indexes;
SELECT relname, relreplident FROM family;

-- Rights.
CREATE SCHEMA moved;
GRANT ALL ON SCHEMA moved TO alice, carol;
ALTER TABLE t OWNER TO alice, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SET ROLE alice;
ALTER TABLE t SET SCHEMA moved;
RESET ROLE;
SET search_path = public, moved;
GRANT SELECT, UPDATE (note) ON t TO bob;
-- Not every version has the MAINTAIN privilege.
SELECT relname, relnamespace::regnamespace, relowner::regrole, replace(relacl::text, 'm/', '/'),
       relrowsecurity, relforcerowsecurity FROM family;
SELECT relname, attacl FROM columns WHERE attname = 'note';
REVOKE ALL ON t FROM bob;
DROP ROLE bob;
REASSIGN OWNED BY alice TO carol;
ALTER TABLE t DISABLE ROW LEVEL SECURITY;
SELECT relname, relowner::regrole, replace(relacl::text, 'm/', '/'), relrowsecurity FROM family;

-- ONLY.
ALTER TABLE ONLY t ADD extra int, ALTER n SET NOT NULL, ALTER note SET DEFAULT 'none',
    ADD CONSTRAINT positive CHECK (n > 0), ADD CONSTRAINT pair UNIQUE (id, n);
ALTER TABLE ONLY t RENAME extra TO more;
ALTER TABLE ONLY t RENAME CONSTRAINT positive TO above_zero;
ALTER TABLE ONLY t DROP more, DROP CONSTRAINT above_zero;
SELECT relname, attnotnull FROM columns WHERE attname = 'n';
SELECT relname, indisvalid FROM indexes;

-- The distribution column.
ALTER TABLE t RENAME id TO key;
SELECT distribution_column FROM cleave_internal.distributed_table;
CREATE TYPE shape AS (id int);
CREATE TABLE typed OF shape;
SELECT FROM create_distributed_table('typed', 'id', shard_count => 2, colocate_with => 'none');
ALTER TYPE shape RENAME ATTRIBUTE id TO code CASCADE;
SELECT table_name, distribution_column FROM cleave_internal.distributed_table ORDER BY 2;
SELECT count(*) FROM t;

-- A grantee cannot pass by the table's rules and statement triggers through a shard.
RESET ROLE;
CREATE ROLE dave;
CREATE TABLE head (id int PRIMARY KEY);
CREATE TABLE line (id int REFERENCES head ON UPDATE CASCADE ON DELETE CASCADE, n int);
INSERT INTO head VALUES (1), (2);
INSERT INTO line VALUES (1, 1), (2, 2);
GRANT ALL ON head TO dave;
SELECT FROM create_distributed_table('head', 'id', shard_count => 2);
SELECT FROM create_distributed_table('line', 'id');
GRANT ALL ON ALL TABLES IN SCHEMA public TO dave;
GRANT UPDATE (n) ON line TO dave;
SELECT DISTINCT has_table_privilege('dave', relation, 'SELECT'),
       has_table_privilege('dave', relation, 'DELETE, TRUNCATE, TRIGGER'),
       has_any_column_privilege('dave', relation, 'INSERT, UPDATE')
FROM cleave_internal.shard WHERE table_name IN ('head'::regclass, 'line'::regclass);
SET ROLE dave;
UPDATE head SET id = 3 WHERE id = 1;
DELETE FROM head WHERE id = 2;
TABLE line;
TRUNCATE head, line;
RESET ROLE;

-- DROP ROLE and REASSIGN OWNED still find a table's owner and grantees after each conversion.
CREATE TABLE kept (id int);
ALTER TABLE kept OWNER TO dave;
GRANT UPDATE (id) ON kept TO carol;
CREATE VIEW kept_roles AS SELECT refobjid::regrole, deptype FROM pg_shdepend
    WHERE classid = 'pg_class'::regclass AND objid = 'kept'::regclass ORDER BY refobjid;
SELECT FROM create_distributed_table('kept', 'id', shard_count => 2);
TABLE kept_roles;
SELECT FROM undistribute_table('kept');
TABLE kept_roles;

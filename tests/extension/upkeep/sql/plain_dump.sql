-- pg_dump's statements restore a distributed table, although ONLY otherwise reaches the shards.
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
\set original :DBNAME
\setenv PGDATABASE :DBNAME
CREATE ROLE alice;
CREATE ROLE bob;
CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL DEFAULT 1, UNIQUE (id, n)) WITH (fillfactor = 70);
INSERT INTO t SELECT generate_series(1, 8);
CREATE TABLE lines (id int REFERENCES t);
SELECT FROM create_distributed_table('t', 'id', shard_count => 2);
CREATE INDEX CONCURRENTLY by_n ON t (n);
ALTER TABLE t OWNER TO alice, CLUSTER ON by_n, REPLICA IDENTITY USING INDEX t_pkey,
    ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
GRANT SELECT, UPDATE (n) ON t TO bob;
CREATE VIEW summary AS SELECT
    (SELECT count(*) FROM t) AS rows,
    (SELECT count(*) FROM cleave_internal.shard) AS shards,
    count(*) AS indexes, bool_and(indisvalid) AS valid,
    count(*) FILTER (WHERE indisclustered) AS clustered,
    count(*) FILTER (WHERE indisreplident) AS identities,
    bool_and(relrowsecurity AND has_table_privilege('bob', relid, 'SELECT')) AS access
    FROM pg_partition_tree('t') JOIN pg_class ON oid = relid JOIN pg_index ON indrelid = relid;
TABLE summary;

CREATE DATABASE restored;
\! pg_dump --inserts | psql -Xq -v ON_ERROR_STOP=1 -o /dev/null restored
\c restored
TABLE summary;

-- Over the tables that are there.
\! pg_dump --format=custom | pg_restore --clean --if-exists --exit-on-error --dbname restored
TABLE summary;

-- The keys from a plain table's dump, added after the table was distributed.
\c :original
SET client_min_messages = warning;
CREATE TABLE late (id int NOT NULL);
SELECT FROM create_distributed_table('late', 'id', shard_count => 2, colocate_with => 'none');
SET check_function_bodies = off;
SET row_security = off;
ALTER TABLE ONLY late ADD CONSTRAINT late_pkey PRIMARY KEY (id);
SELECT count(*), bool_and(indisvalid) FROM pg_partition_tree('late') JOIN pg_index ON indrelid = relid;

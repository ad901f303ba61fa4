-- Each change of behaviour that cleave.check lists.
\pset format unaligned
\pset tuples_only on
\pset fieldsep '\n  -> '
SET client_min_messages = warning;

-- What goes for every plain table.
CREATE TABLE t (id int PRIMARY KEY, n int);
CREATE TABLE usual AS SELECT * FROM cleave.check('t', 'id');
SELECT DISTINCT severity FROM usual;
SELECT problem, remedy FROM usual;

CREATE FUNCTION unusual() RETURNS TABLE (problem text, remedy text) LANGUAGE sql AS $$
    SELECT problem, remedy FROM cleave.check('t', 'id') WHERE problem NOT IN (SELECT problem FROM usual)
$$;

-- No key: a unique index on a column that may be NULL is none.
DROP TABLE t;
CREATE TABLE t (id int UNIQUE);
SELECT * FROM unusual();
ALTER TABLE t ADD PRIMARY KEY (id);
SELECT count(*) FROM unusual();

-- Row triggers.
CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER each_row BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION pass();
CREATE TRIGGER each_statement BEFORE INSERT ON t EXECUTE FUNCTION pass();
SELECT * FROM unusual();

-- A type of the user's, whose hash depends on OIDs.
DROP TABLE t;
CREATE TYPE mood AS ENUM ('calm');
CREATE TABLE t (id mood[] PRIMARY KEY);
SELECT * FROM unusual();

-- A distributed table has been through it all, unless its column changes.
CREATE TABLE sharded (a int, b int, PRIMARY KEY (a, b));
SELECT FROM create_distributed_table('sharded', 'a', shard_count => 2);
SELECT count(*) FROM cleave.check('sharded', 'a');
SELECT problem FROM cleave.check('sharded', 'b');

-- A slot whose plugin cleave does not wrap.
SELECT FROM pg_create_logical_replication_slot('raw', 'test_decoding', temporary => true);
SELECT problem, remedy FROM cleave.check('sharded', 'a');

-- The limits are real.
\set VERBOSITY terse
CREATE TABLE moods (id mood PRIMARY KEY);
SELECT FROM create_distributed_table('moods', 'id', shard_count => 2);
INSERT INTO moods VALUES ('calm') RETURNING xmax;
CREATE FUNCTION works_since(version int, statement text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RETURN current_setting('server_version_num')::int / 10000 >= version;
EXCEPTION WHEN invalid_table_definition OR wrong_object_type THEN
    RETURN current_setting('server_version_num')::int / 10000 < version;
END $$;
SELECT works_since(17, 'ALTER TABLE moods ADD n int GENERATED ALWAYS AS IDENTITY');
SELECT works_since(18, 'ALTER TABLE moods ADD FOREIGN KEY (id) REFERENCES moods NOT VALID');
ALTER TABLE moods ADD CHECK (id IS NOT NULL) NO INHERIT;
CREATE TABLE child () INHERITS (moods);
BEGIN;
REINDEX TABLE moods;
ROLLBACK;
DROP TYPE mood CASCADE;
SELECT to_regclass('moods') IS NULL;

-- Each reason for which cleave.check says that a table cannot be distributed.
\pset format unaligned
\pset tuples_only on
\pset fieldsep '\n  -> '
SET client_min_messages = warning;
CREATE FUNCTION obstacles(regclass, text) RETURNS TABLE (problem text, remedy text) LANGUAGE sql
    AS $$ SELECT problem, remedy FROM cleave.check($1, $2) WHERE severity = 'obstacle' $$;

-- None.
CREATE TABLE t (id int PRIMARY KEY, "Name" text, doc json, twice int GENERATED ALWAYS AS (id * 2) STORED);
SELECT count(*) FROM obstacles('t', 'id');

-- No table of the user's.
CREATE VIEW v AS TABLE t;
CREATE MATERIALIZED VIEW m AS SELECT 1 AS id;
CREATE SEQUENCE s;
SELECT * FROM obstacles('v', 'id');
SELECT * FROM obstacles('m', 'id');
SELECT * FROM obstacles('s', 'id');
SELECT * FROM obstacles('t_pkey', 'id');
SELECT * FROM obstacles('pg_class', 'oid');
SELECT * FROM obstacles('cleave_internal.shard', 'shard_id');
SELECT * FROM obstacles(NULL, 'id');
CREATE TABLE member (id int);
ALTER EXTENSION plpgsql ADD TABLE member;
SELECT * FROM obstacles('member', 'id');
CREATE ROLE alice;
CREATE ROLE bob;
ALTER TABLE t OWNER TO alice;
SET ROLE bob;
SELECT * FROM obstacles('t', 'id');
RESET ROLE;

-- The column.
SELECT * FROM obstacles('t', NULL);
SELECT * FROM obstacles('t', 'missing');
SELECT * FROM obstacles('t', 'name');
SELECT * FROM obstacles('t', 'ctid');
SELECT * FROM obstacles('t', 'twice');
SELECT * FROM obstacles('t', 'doc');

-- What a restore without data leaves of a distributed table.
CREATE TABLE restored (id int, n int) PARTITION BY HASH (id);
CREATE TABLE restored_1 PARTITION OF restored FOR VALUES WITH (MODULUS 1, REMAINDER 0);
SELECT * FROM obstacles('restored', 'id');
SELECT count(*) FROM obstacles('restored', 'n');

-- Storage.
CREATE TEMPORARY TABLE fleeting (id int);
SELECT * FROM obstacles('fleeting', 'id');
CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
CREATE UNLOGGED TABLE unlogged (id int) USING other;
SELECT * FROM obstacles('unlogged', 'id');
CREATE TABLE decoded (id int) WITH (user_catalog_table);
SELECT * FROM obstacles('decoded', 'id');
CREATE TABLE parent (id int);
CREATE TABLE child () INHERITS (parent);
SELECT * FROM obstacles('parent', 'id');
SELECT * FROM obstacles('child', 'id');

-- Partitions.
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER far FOREIGN DATA WRAPPER nowhere;
CREATE TABLE events (id int, day int) PARTITION BY LIST (day);
CREATE TABLE near PARTITION OF events FOR VALUES IN (1);
CREATE FOREIGN TABLE remote PARTITION OF events FOR VALUES IN (2) SERVER far;
CREATE TABLE leaving PARTITION OF events FOR VALUES IN (3);
-- What an interrupted DETACH PARTITION CONCURRENTLY leaves.
UPDATE pg_inherits SET inhdetachpending = true WHERE inhrelid = 'leaving'::regclass;
CREATE UNIQUE INDEX ON near (day);
SELECT * FROM obstacles('events', 'id');
SELECT * FROM obstacles('near', 'id');

-- Indexes.
CREATE TABLE orders (id int PRIMARY KEY, tenant text, number int, during int4range,
                     UNIQUE (number, id) INCLUDE (tenant), EXCLUDE USING gist (during WITH &&));
CREATE UNIQUE INDEX by_bytes ON orders (tenant COLLATE "C", id);
CREATE INDEX whole ON orders ((orders IS NULL));
INSERT INTO orders VALUES (1, 'a', 0);
CREATE INDEX CONCURRENTLY failed ON orders ((1 / number));
SELECT * FROM obstacles('orders', 'tenant');

-- Constraints.
CREATE TABLE checked (id int, origin oid GENERATED ALWAYS AS (tableoid) STORED,
                      CONSTRAINT alone CHECK (id > 0) NO INHERIT,
                      CONSTRAINT entire CHECK (checked IS NOT NULL),
                      CONSTRAINT placed CHECK (tableoid <> 0));
ALTER TABLE checked ADD CONSTRAINT unproven FOREIGN KEY (id) REFERENCES t NOT VALID;
SELECT * FROM obstacles('checked', 'id');

-- Triggers. A comparison, a comment or a string is no assignment.
CREATE TABLE fired (id int, id2 int);
CREATE FUNCTION assigns() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id := 1; RETURN NEW; END';
CREATE FUNCTION selects() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN SELECT 1, 2 INTO NEW.id2, NEW.id; RETURN NEW; END';
CREATE FUNCTION compares() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- NEW.id := 1;
    IF NEW.id = 1 THEN NEW.id2 = 2; RAISE 'NEW.id := 1'; END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER assigns BEFORE INSERT ON fired FOR EACH ROW EXECUTE FUNCTION assigns();
CREATE TRIGGER selects BEFORE INSERT ON fired FOR EACH ROW EXECUTE FUNCTION selects();
CREATE TRIGGER compares BEFORE INSERT ON fired FOR EACH ROW EXECUTE FUNCTION compares();
CREATE TRIGGER transition AFTER INSERT ON fired REFERENCING NEW TABLE AS added
    FOR EACH ROW EXECUTE FUNCTION compares();
SELECT * FROM obstacles('fired', 'id');

-- Shards.
CREATE TABLE sharded (id int PRIMARY KEY, n int DEFAULT 0 CHECK (n >= 0) REFERENCES t);
SELECT FROM create_distributed_table('sharded', 'id', shard_count => 2);
SELECT count(*) FROM obstacles('sharded', 'id');
SELECT * FROM obstacles('sharded_100001', 'id');
CREATE VIEW peek AS TABLE sharded_100001;
CREATE INDEX private ON sharded_100002 (n);
SELECT * FROM obstacles('sharded', 'id');

-- The server.
SELECT FROM generate_series(1, current_setting('max_replication_slots')::int) AS n,
            pg_create_physical_replication_slot('slot' || n, temporary => true);
SELECT * FROM obstacles('t', 'id');

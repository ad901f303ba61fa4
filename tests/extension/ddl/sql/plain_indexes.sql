-- Indexes on a distributed table are built, turned into keys and dropped as on a plain one.
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
CREATE TABLE t (gone int, id int, n int, note text);
ALTER TABLE t DROP gone;
INSERT INTO t SELECT g, g, 'n' || g FROM generate_series(1, 8) g;
SELECT FROM create_distributed_table('t', 'id', shard_count => 2);
CREATE VIEW indexes AS
    SELECT indexrelid::regclass::text, indisvalid, indisprimary
    FROM pg_partition_tree('t') JOIN pg_index ON indrelid = relid ORDER BY 1;

CREATE INDEX CONCURRENTLY lowered ON t (lower(note)) WITH (fillfactor = 50) WHERE n > 1;
CREATE INDEX CONCURRENTLY IF NOT EXISTS lowered ON t (n);
TABLE indexes;
SELECT pg_get_indexdef('lowered_100001'::regclass);
SET enable_seqscan = off;
EXPLAIN (COSTS OFF) SELECT id FROM t WHERE lower(note) = 'n2' AND n > 1 AND id = 2;
SELECT id FROM t WHERE lower(note) = 'n2' AND n > 1;
REINDEX INDEX CONCURRENTLY lowered;
BEGIN;
CREATE INDEX CONCURRENTLY ON t (n);
ROLLBACK;
BEGIN;
DROP INDEX CONCURRENTLY lowered;
ROLLBACK;
DROP INDEX CONCURRENTLY lowered;
DROP INDEX CONCURRENTLY IF EXISTS lowered;
CREATE UNIQUE INDEX CONCURRENTLY ON t (n);
TABLE indexes;

-- A failed build leaves an invalid index, and no lock.
INSERT INTO t VALUES (3, 0);
CREATE UNIQUE INDEX CONCURRENTLY key ON t (id);
TABLE indexes;
SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass AND pid = pg_backend_pid();
ALTER TABLE t ADD PRIMARY KEY USING INDEX key;
DROP INDEX CONCURRENTLY key;
DELETE FROM t WHERE n = 0;

CREATE UNIQUE INDEX CONCURRENTLY key ON t (id);
ALTER TABLE t ADD CONSTRAINT t_pkey PRIMARY KEY USING INDEX key;
TABLE indexes;
INSERT INTO t VALUES (NULL);
INSERT INTO t VALUES (1) ON CONFLICT ON CONSTRAINT t_pkey DO UPDATE SET n = 100 RETURNING *;
CREATE TABLE lines (id int REFERENCES t);
INSERT INTO lines VALUES (1), (99);
DROP TABLE lines;
CREATE UNIQUE INDEX CONCURRENTLY pair ON t (id, n);
ALTER TABLE t ADD PRIMARY KEY USING INDEX pair;
ALTER TABLE t DROP CONSTRAINT t_pkey, ADD UNIQUE USING INDEX pair DEFERRABLE INITIALLY DEFERRED;
BEGIN;
INSERT INTO t VALUES (2, 2);
COMMIT;
ALTER TABLE t DROP CONSTRAINT pair;
TABLE indexes;

-- pg_get_indexdef() says ON ONLY, and scripts run what it says.
CREATE INDEX whole ON ONLY t (n);
TABLE indexes;

-- Statements that read or write a distributed table do what they do on a plain one.
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
CREATE TABLE t (gone int, id int PRIMARY KEY, note text, twice int GENERATED ALWAYS AS (id * 2) STORED);
ALTER TABLE t DROP gone;
INSERT INTO t SELECT g, 'n' || g FROM generate_series(1, 8) g;
CREATE VIEW only_view AS SELECT * FROM ONLY t;
CREATE FUNCTION inlined() RETURNS SETOF t LANGUAGE sql STABLE AS 'SELECT * FROM ONLY t';
PREPARE prepared AS SELECT count(*) FROM ONLY t;
EXECUTE prepared;
SELECT FROM create_distributed_table('t', 'id', shard_count => 2);

-- ONLY.
EXECUTE prepared;
SELECT count(*) FROM only_view;
SELECT count(*) FROM inlined();
SELECT min(id), max(id) FROM ONLY t;
SELECT count(*) FROM (SELECT id FROM ONLY t UNION ALL SELECT id FROM ONLY t) AS twice;
SELECT EXISTS (SELECT FROM ONLY t WHERE id = 3), (SELECT note FROM ONLY t WHERE id = 4);
SELECT id FROM ONLY t WHERE id < 3 ORDER BY id FOR UPDATE;
ANALYZE t;
EXPLAIN (COSTS OFF) SELECT * FROM ONLY t WHERE id = 1;
UPDATE ONLY t SET note = 'updated' WHERE id = 1 RETURNING *;
UPDATE only_view SET note = 'through the view' WHERE id = 2 RETURNING *;
DELETE FROM ONLY t WHERE id = 8 RETURNING *;
WITH gone AS (DELETE FROM ONLY t WHERE id = 7 RETURNING id) TABLE gone;
MERGE INTO ONLY t USING (VALUES (6), (9)) AS s(id) ON t.id = s.id
    WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (s.id, 'merged');
SELECT * FROM t ORDER BY id;

-- COPY leaves out dropped and generated columns, and obeys grants and row security.
COPY t TO STDOUT;
COPY t (note, id) TO STDOUT (FORMAT csv, HEADER, FORCE_QUOTE (note));
COPY t (twice) TO STDOUT;
COPY t (missing) TO STDOUT;
BEGIN READ ONLY;
COPY t (id) TO STDOUT;
COMMIT;
CREATE ROLE reader;
GRANT SELECT (id) ON t TO reader;
CREATE POLICY few ON t USING (id < 3);
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
SET ROLE reader;
COPY t TO STDOUT;
COPY t (id) TO STDOUT;
RESET ROLE;

BEGIN;
TRUNCATE ONLY t;
COPY t FROM STDIN (FREEZE);
1	frozen
\.
COMMIT;
TABLE t;

-- On a table with partitions of its own, ONLY means what it did.
CREATE TABLE events (id int, day int) PARTITION BY LIST (day);
CREATE TABLE monday PARTITION OF events FOR VALUES IN (1);
INSERT INTO events VALUES (1, 1);
SELECT FROM create_distributed_table('events', 'id', shard_count => 2);
SELECT (SELECT count(*) FROM ONLY events), (SELECT count(*) FROM ONLY monday);
TRUNCATE ONLY events;

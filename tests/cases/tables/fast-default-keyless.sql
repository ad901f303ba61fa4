-- The old row in the WAL lacks the added columns, and must still match its copy.
-- setup
CREATE TABLE t (id int);
INSERT INTO t SELECT g % 20 FROM generate_series(1, 40) g;
ALTER TABLE t ADD n int DEFAULT 7, ADD v text DEFAULT 'first';
INSERT INTO t VALUES (1, NULL, NULL), (6, NULL, NULL);
-- during
UPDATE t SET n = n + 1 WHERE id < 5 AND n IS NOT NULL
DELETE FROM t WHERE id = 6 AND n = 7

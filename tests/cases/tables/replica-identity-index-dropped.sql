-- The identity names an index that is gone, which makes it none.
-- setup
CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL);
CREATE UNIQUE INDEX t_identity ON t (id, n);
ALTER TABLE t REPLICA IDENTITY USING INDEX t_identity;
DROP INDEX t_identity;
INSERT INTO t SELECT g, 0 FROM generate_series(1, 30) g;
-- during
UPDATE t SET n = 1 WHERE id < 20
DELETE FROM t WHERE id % 7 = 0

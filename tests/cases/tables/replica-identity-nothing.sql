-- setup
CREATE TABLE t (id int PRIMARY KEY, n int);
ALTER TABLE t REPLICA IDENTITY NOTHING;
INSERT INTO t SELECT g, 0 FROM generate_series(1, 30) g;
-- during
UPDATE t SET n = 1 WHERE id < 20
UPDATE t SET id = id + 100 WHERE id % 4 = 0
DELETE FROM t WHERE id % 7 = 0
-- after
SELECT relreplident FROM pg_class WHERE oid = 't'::regclass

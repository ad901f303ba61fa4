-- key: tenant
-- setup
CREATE TABLE t (tenant int, id int, code text NOT NULL, v int, PRIMARY KEY (tenant, id));
CREATE UNIQUE INDEX t_code ON t (code, tenant) INCLUDE (v);
ALTER TABLE t REPLICA IDENTITY USING INDEX t_code;
INSERT INTO t SELECT g % 5, g, 'c' || g, 0 FROM generate_series(1, 40) g;
-- during
UPDATE t SET id = id + 100 WHERE id < 10
UPDATE t SET code = code || 'x' WHERE id % 3 = 0
UPDATE t SET v = 1 WHERE id % 2 = 0
DELETE FROM t WHERE id % 7 = 0
-- after
SELECT relreplident FROM pg_class WHERE oid = 't'::regclass
SELECT indexrelid::regclass FROM pg_index WHERE indrelid = 't'::regclass AND indisreplident

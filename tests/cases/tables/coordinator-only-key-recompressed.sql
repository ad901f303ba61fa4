-- Keys that fit their index only because they were compressed under an earlier storage setting.
-- setup
CREATE TABLE t (id text PRIMARY KEY, n int, filler text) WITH (toast_tuple_target = 128);
ALTER TABLE t ALTER filler SET STORAGE PLAIN;
INSERT INTO t SELECT repeat('compressed', 500) || g, g FROM generate_series(1, 10) g;
ALTER TABLE t ALTER id SET STORAGE EXTERNAL;
INSERT INTO t SELECT (SELECT string_agg(md5(g || '.' || i), '') FROM generate_series(1, 70) i), g, repeat('f', 100)
FROM generate_series(11, 30) g;
-- during
UPDATE t SET filler = 'changed' WHERE n % 2 = 0
UPDATE t SET id = id || 'x' WHERE n IN (13, 14)
DELETE FROM t WHERE n IN (4, 5, 20, 21)
-- after
SELECT n FROM t WHERE id = repeat('compressed', 500) || 2

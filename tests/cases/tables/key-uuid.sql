-- setup
CREATE TABLE t (id uuid PRIMARY KEY, n int);
INSERT INTO t SELECT md5(g::text)::uuid, g FROM generate_series(1, 30) g;
-- during
UPDATE t SET id = md5(id::text)::uuid WHERE n < 10
DELETE FROM t WHERE n = 20
-- after
SELECT n FROM t WHERE id = md5('15')::uuid

-- The primary key is made of containers: an array, a composite, a range and jsonb.
-- setup
CREATE TYPE pair AS (a int, b text);
CREATE TABLE t (id int[], p pair, r numrange, doc jsonb, n int, PRIMARY KEY (id, p, r, doc));
INSERT INTO t SELECT ARRAY[g, NULL], (g, NULL)::pair, numrange(g, NULL), '{"a": 1.0}', g FROM generate_series(1, 30) g;
-- during
UPDATE t SET n = -n WHERE n < 10
UPDATE t SET doc = '{"a": 1.00}', id = id || 1 WHERE n % 3 = 0
DELETE FROM t WHERE n IN (20, 21)
-- after
SELECT n FROM t WHERE id = '{11,NULL}'

-- setup
CREATE TABLE t (id float8 PRIMARY KEY, n int);
INSERT INTO t SELECT 1 + g * 2.3e-16::float8, g FROM generate_series(1, 20) g;
INSERT INTO t VALUES (0, 0), ('NaN', 0), ('-Infinity', 0);
-- during
UPDATE t SET id = '-0' WHERE id = 0
UPDATE t SET n = n + 100 WHERE n % 2 = 0
DELETE FROM t WHERE n = 7
-- after
INSERT INTO t VALUES (0, 1)
SELECT * FROM t WHERE id IN (0, 'NaN')

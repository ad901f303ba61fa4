-- Equal keys with different bytes are one key.
-- setup
CREATE TABLE t (id numeric PRIMARY KEY, n int);
INSERT INTO t SELECT g * 1.0, g FROM generate_series(1, 30) g;
INSERT INTO t VALUES ('NaN', 0), ('Infinity', 0);
-- during
UPDATE t SET id = id * 1.00 WHERE n < 10
BEGIN; DELETE FROM t WHERE id = 12; INSERT INTO t VALUES (12.000, -1); UPDATE t SET n = -2 WHERE id = 12; COMMIT
BEGIN; UPDATE t SET id = 13 WHERE id = 13; DELETE FROM t WHERE id = 13; COMMIT
UPDATE t SET n = 1 WHERE id = 'NaN'
-- after
INSERT INTO t VALUES (5, 0)
SELECT * FROM t WHERE id IN (3, 12, 'NaN', 'Infinity')

-- Old values break their domain's check, so they cannot be read in again.
-- setup
CREATE DOMAIN amount AS int;
CREATE TABLE t (id int PRIMARY KEY, qty amount, n int);
INSERT INTO t SELECT g, g - 10, 0 FROM generate_series(1, 30) g;
ALTER DOMAIN amount ADD CONSTRAINT positive CHECK (VALUE > 0) NOT VALID;
-- during
UPDATE t SET n = 1 WHERE id % 2 = 0
UPDATE t SET id = id + 100 WHERE id = 3
-- after
INSERT INTO t VALUES (200, -1, 0)
ALTER DOMAIN amount VALIDATE CONSTRAINT positive

-- The key's operators are in a schema that is in no search path.
-- setup
CREATE SCHEMA extras;
CREATE EXTENSION citext SCHEMA extras;
CREATE TABLE t (id extras.citext PRIMARY KEY, n int);
INSERT INTO t SELECT 'User' || g, g FROM generate_series(1, 30) g;
-- during
UPDATE t SET id = upper(id) WHERE n < 10
DELETE FROM t WHERE n IN (5, 15)
-- after
SELECT n FROM t WHERE id OPERATOR(extras.=) 'uSeR7'
INSERT INTO t VALUES ('user20', 0)

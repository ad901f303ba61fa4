-- A unique column whose NOT NULL is NOT VALID holds nulls, so it is no key.
-- since: 18
-- setup
CREATE TABLE t (id int UNIQUE, n int);
INSERT INTO t VALUES (NULL, 1), (NULL, 2), (NULL, 3), (4, 4);
ALTER TABLE t ADD NOT NULL id NOT VALID;
-- during
DELETE FROM t WHERE n = 1
UPDATE t SET id = 2 WHERE n = 2
-- after
TABLE t

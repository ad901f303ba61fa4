-- setup
CREATE TABLE t (id int PRIMARY KEY, v text);
-- after
SELECT count(*) FROM t
INSERT INTO t VALUES (1, 'first')

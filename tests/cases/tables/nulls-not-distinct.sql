-- setup
CREATE TABLE t (id int, part int, v text, UNIQUE NULLS NOT DISTINCT (id, part));
INSERT INTO t SELECT nullif(g, 1), NULL, 'v' || g FROM generate_series(1, 20) g;
-- during
UPDATE t SET v = 'changed' WHERE id IS NULL OR id = 2
-- after
INSERT INTO t VALUES (NULL, NULL, 'twin')
INSERT INTO t VALUES (3, NULL, 'twin')

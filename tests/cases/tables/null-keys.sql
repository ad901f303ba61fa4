-- setup
CREATE TABLE t (id int, part int, v text, UNIQUE (id, part));
INSERT INTO t SELECT nullif(g % 5, 0), nullif(g, 10), 'v' || g FROM generate_series(1, 40) g;
INSERT INTO t VALUES (NULL, NULL, 'a'), (NULL, NULL, 'b');
-- during
UPDATE t SET id = NULL WHERE part = 1
UPDATE t SET id = 9 WHERE part = 5
DELETE FROM t WHERE v = 'a'
INSERT INTO t VALUES (NULL, NULL, 'c')
-- after
SELECT v FROM t WHERE id IS NULL
INSERT INTO t VALUES (NULL, NULL, 'd')

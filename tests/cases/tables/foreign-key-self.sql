-- nodes: one
-- setup
CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t ON DELETE CASCADE ON UPDATE CASCADE);
INSERT INTO t SELECT g, nullif(g / 2, 0) FROM generate_series(1, 63) g;
-- during
DELETE FROM t WHERE id = 7
INSERT INTO t VALUES (101, 100), (100, 1)
-- after
INSERT INTO t VALUES (200, 999)
INSERT INTO t SELECT 200 + g, g FROM generate_series(1, 6) g
DELETE FROM t WHERE id = 4
UPDATE t SET id = 305 WHERE id = 5
UPDATE t SET id = 306 WHERE id = 6
SELECT count(*) FROM t

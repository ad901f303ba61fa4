-- A deferrable key is no replica identity, and two rows share its value until the commit.
-- nodes: one
-- setup
CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, pos int, v text,
                CONSTRAINT one_pos UNIQUE (id, pos) DEFERRABLE INITIALLY DEFERRED);
INSERT INTO t SELECT g, g, 'v' || g FROM generate_series(1, 40) g;
-- during
UPDATE t SET id = id + 1
UPDATE t SET id = 43 - id
BEGIN; SET CONSTRAINTS ALL DEFERRED; INSERT INTO t VALUES (5, 0, 'twin'); DELETE FROM t WHERE id = 5 AND v <> 'twin'; COMMIT
-- after
UPDATE t SET id = id + 1
INSERT INTO t VALUES (10, 0, 'twin')
BEGIN; SET CONSTRAINTS t_pkey DEFERRED; INSERT INTO t VALUES (9, 0, 'twin')
COMMIT

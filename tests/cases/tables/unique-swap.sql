-- Rows trade unique values, so no order of the merged changes is free of conflicts.
-- key: tenant
-- setup
CREATE TABLE t (tenant int, id int, code text, PRIMARY KEY (tenant, id), CONSTRAINT one_code UNIQUE (tenant, code));
INSERT INTO t SELECT g % 2, g, 'c' || g FROM generate_series(1, 20) g;
-- during
BEGIN; UPDATE t SET code = 'spare' WHERE id = 2; UPDATE t SET code = 'c2' WHERE id = 4; UPDATE t SET code = 'c4' WHERE id = 2; COMMIT
BEGIN; UPDATE t SET id = 0 WHERE id = 1; UPDATE t SET id = 1 WHERE id = 3; UPDATE t SET id = 3 WHERE id = 0; COMMIT
BEGIN; DELETE FROM t WHERE id = 6; INSERT INTO t VALUES (0, 60, 'c6'), (0, 6, 'c60'); COMMIT
INSERT INTO t VALUES (0, 70, 'c8') ON CONFLICT DO NOTHING
-- after
INSERT INTO t VALUES (0, 71, 'c4')
INSERT INTO t VALUES (0, 72, 'c2') ON CONFLICT ON CONSTRAINT one_code DO UPDATE SET code = 'again' RETURNING id

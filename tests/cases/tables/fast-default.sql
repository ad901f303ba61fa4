-- Old rows do not store the added columns, whose default has changed since.
-- setup
CREATE TABLE t (id int PRIMARY KEY);
INSERT INTO t SELECT generate_series(1, 40);
ALTER TABLE t ADD n int NOT NULL DEFAULT 7, ADD v text DEFAULT 'first', ADD empty text;
ALTER TABLE t ALTER n SET DEFAULT 8, ALTER v DROP DEFAULT;
-- during
UPDATE t SET empty = 'e' WHERE id < 5
DELETE FROM t WHERE id = 6
INSERT INTO t (id) VALUES (50)
-- after
INSERT INTO t (id) VALUES (51) RETURNING *
ALTER TABLE t ADD later int DEFAULT 3

-- The key borrows its operators from text, and the rest of the primary key ignores padding.
-- setup
CREATE TABLE t (id varchar(20), pad bpchar, at timestamptz, n int, PRIMARY KEY (id, pad, at));
INSERT INTO t SELECT 'k' || g, 'p', '2025-01-01 00:00+00', g FROM generate_series(1, 30) g;
INSERT INTO t VALUES ('', '', 'infinity', 0);
-- during
UPDATE t SET pad = 'p  ' WHERE n < 10
UPDATE t SET id = id || 'é' WHERE n % 4 = 0
DELETE FROM t WHERE n = 5
-- after
SELECT n FROM t WHERE id IN ('k7', 'k8é', 'é')
INSERT INTO t VALUES ('k7', 'p', '2025-01-01 01:00+01', 0)

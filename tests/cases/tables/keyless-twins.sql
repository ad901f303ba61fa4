-- No key and no identity. Rows that are equal but not identical are different rows.
-- setup
CREATE TABLE t (id int, n numeric, f float8, span interval, shape box, body text);
ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
INSERT INTO t SELECT 1, n, 0, '1 day' FROM unnest('{1.0,1.00,1.000,1.0,1.0}'::numeric[]) n;
INSERT INTO t (id, f) VALUES (2, 0), (2, '-0'), (2, 'NaN'), (2, 'NaN');
INSERT INTO t (id, span) VALUES (3, '1 day'), (3, '24 hours');
INSERT INTO t (id, shape) VALUES (4, '(0,0),(1,4)'), (4, '(0,0),(2,2)');
INSERT INTO t (id, body) SELECT 5, repeat('x', 9000) || g % 2 FROM generate_series(1, 4) g;
INSERT INTO t (id, body) VALUES (6, ''), (6, NULL), (6, repeat('y', 9000));
-- during
DELETE FROM t WHERE n::text = '1.00'
DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t WHERE n::text = '1.0') AND id = 1
DELETE FROM t WHERE f::text = '-0'
DELETE FROM t WHERE span::text = '24:00:00'
DELETE FROM t WHERE shape ~= '(0,0),(2,2)'
UPDATE t SET n = 7 WHERE body LIKE '%x1'
UPDATE t SET id = 60 WHERE body LIKE 'y%'
DELETE FROM t WHERE id = 6 AND body IS NULL
UPDATE t SET id = id
BEGIN; INSERT INTO t (id) VALUES (7), (7), (7); DELETE FROM t WHERE id = 7; INSERT INTO t (id) VALUES (7); COMMIT
-- after
SELECT relreplident FROM pg_class WHERE oid = 't'::regclass

-- The key that finds a row holds a generated column, and another one is large.
-- setup
CREATE TABLE t (id int, code text, folded text GENERATED ALWAYS AS (lower(code)) STORED, n int,
                big text GENERATED ALWAYS AS (repeat(code, 3000)) STORED, PRIMARY KEY (id, folded));
ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
INSERT INTO t (id, code) SELECT g % 5, 'C' || g FROM generate_series(1, 20) g;
-- during
UPDATE t SET n = 1 WHERE id = 1
UPDATE t SET code = code || 'X' WHERE id = 2
DELETE FROM t WHERE folded = 'c3'

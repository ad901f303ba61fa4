-- since: 18
-- setup
CREATE TABLE t (id int, n int, twice int GENERATED ALWAYS AS (n * 2));
INSERT INTO t SELECT g % 10, g % 4 FROM generate_series(1, 60) g;
-- during
UPDATE t SET n = n + 10 WHERE id < 5
DELETE FROM t WHERE twice = 2
-- after
UPDATE t SET n = 30 WHERE twice = 22 RETURNING twice

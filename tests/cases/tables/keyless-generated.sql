-- setup
CREATE TABLE t (id int, gone int, n int, twice int GENERATED ALWAYS AS (n * 2) STORED, v text);
ALTER TABLE t DROP COLUMN gone;
CREATE INDEX ON t (twice);
INSERT INTO t (id, n, v) SELECT g % 10, g % 4, 'v' FROM generate_series(1, 60) g;
-- during
UPDATE t SET n = n + 10 WHERE id < 5
DELETE FROM t WHERE twice = 2
INSERT INTO t (id, n) VALUES (1, 21)
-- after
INSERT INTO t (id, n) VALUES (1, 22) RETURNING twice
UPDATE t SET n = 30 WHERE twice = 42 RETURNING twice

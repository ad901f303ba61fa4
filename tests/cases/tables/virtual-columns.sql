-- since: 18
-- setup
CREATE TABLE t (id int PRIMARY KEY, gone int, n int, twice int GENERATED ALWAYS AS (n * 2) NOT NULL CHECK (twice < 1000));
ALTER TABLE t DROP gone;
INSERT INTO t (id, n) SELECT g, g FROM generate_series(1, 30) g;
-- during
UPDATE t SET n = n + 10 WHERE twice < 10
INSERT INTO t VALUES (40, 40)
-- after
INSERT INTO t VALUES (41, 41) RETURNING *
INSERT INTO t VALUES (42, 500)
INSERT INTO t VALUES (42, NULL)
UPDATE t SET n = 9 WHERE id = 1 RETURNING twice
UPDATE t SET n = n + 0 * random() WHERE twice = 40 RETURNING t
SELECT twice % 3, sum(twice) FROM t GROUP BY 1
SELECT a.twice, b.twice FROM t a LEFT JOIN t b ON a.id = b.id AND b.twice > 50
PREPARE one (int) AS SELECT twice FROM t WHERE id = $1
SET plan_cache_mode = force_generic_plan
EXECUTE one (7)
ALTER TABLE t ADD half int GENERATED ALWAYS AS (n / 2)
ALTER TABLE t ALTER half SET EXPRESSION AS (n / 3)
SELECT max(half) FROM t
ANALYZE ONLY t

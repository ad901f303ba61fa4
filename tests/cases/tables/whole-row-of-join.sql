-- The whole row of a join, on the side of an outer join that can be null.
-- setup
CREATE TABLE t (id int PRIMARY KEY, n int);
INSERT INTO t SELECT g, g % 3 FROM generate_series(1, 20) g;
-- after
SELECT a.id, j FROM t a LEFT JOIN (t b JOIN t c USING (id)) j ON a.id = j.id AND a.n = 1
SELECT a.id FROM (SELECT id, count(*) FROM t GROUP BY id) a LEFT JOIN (t b JOIN t c USING (id)) j ON a.id = j.id + 1 WHERE j IS NULL

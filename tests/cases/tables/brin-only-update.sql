-- An update that touches only a BRIN index's column adds an entry to that index alone.
-- setup
CREATE TABLE t (id int PRIMARY KEY, at int, v text) WITH (fillfactor = 30);
CREATE INDEX ON t USING brin (at) WITH (pages_per_range = 1);
INSERT INTO t SELECT g, g, 'v' FROM generate_series(1, 300) g;
-- during
UPDATE t SET at = at + 1000 WHERE id % 10 = 0
-- after
UPDATE t SET at = at + 5000 + 0 * random() WHERE id % 7 = 0
SET enable_seqscan = off
SELECT id, at FROM t WHERE at > 1000
SELECT id FROM t WHERE id % 7 = 0 AND id < 100

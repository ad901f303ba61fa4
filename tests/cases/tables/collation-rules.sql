-- since: 16
-- setup
CREATE COLLATION z_first (provider = icu, locale = 'und', rules = '&z < a');
CREATE TABLE t (id int PRIMARY KEY, v text COLLATE z_first);
CREATE INDEX ON t (v);
INSERT INTO t SELECT g, chr(96 + g) FROM generate_series(1, 26) g;
-- after
SELECT v FROM t WHERE v > 'y'
SELECT min(v), max(v) FROM t

-- A new row's generated column has its domain, also in RETURNING and in checks.
-- setup
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE t (id int PRIMARY KEY, twice positive GENERATED ALWAYS AS (id * 2) STORED);
INSERT INTO t SELECT generate_series(1, 10);
-- after
INSERT INTO t VALUES (11), (12) RETURNING twice + 1
WITH added AS (INSERT INTO t SELECT generate_series(13, 20) RETURNING twice + 1 AS odd) SELECT sum(odd) FROM added
ALTER TABLE t ADD CHECK (twice <> 50)
INSERT INTO t VALUES (21), (22)
INSERT INTO t VALUES (24), (25)
INSERT INTO t VALUES (26), (-1)

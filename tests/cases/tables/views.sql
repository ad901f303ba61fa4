-- setup
CREATE TABLE t (gone int, id int PRIMARY KEY, n int);
ALTER TABLE t DROP COLUMN gone;
INSERT INTO t SELECT g, g FROM generate_series(1, 40) g;
CREATE VIEW small AS SELECT * FROM t WHERE n < 10 WITH CHECK OPTION;
CREATE VIEW smaller WITH (security_barrier) AS SELECT id FROM small WHERE n < 5;
CREATE VIEW by_key AS SELECT id, n, count(*) FROM t GROUP BY id;
CREATE VIEW whole AS SELECT t AS whole_row FROM t;
CREATE MATERIALIZED VIEW totals AS SELECT n % 3 AS kind, sum(n) FROM t GROUP BY 1;
CREATE UNIQUE INDEX ON totals (kind);
CREATE FUNCTION fetch_row(wanted int) RETURNS SETOF t LANGUAGE sql
    BEGIN ATOMIC SELECT * FROM t WHERE id = wanted; END;
CREATE FUNCTION total() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT sum(n) FROM t); END';
CREATE TABLE archive (old t);
INSERT INTO archive SELECT t FROM t WHERE id < 3;
-- during
UPDATE small SET n = n - 1
SELECT total()
PREPARE by_id (int) AS SELECT n FROM t WHERE id = $1
EXECUTE by_id (3)
REFRESH MATERIALIZED VIEW totals
-- after
EXECUTE by_id (3)
INSERT INTO small VALUES (100, 2)
INSERT INTO small VALUES (101, 20)
DELETE FROM smaller WHERE id = 2
SELECT total()
SELECT * FROM fetch_row(7)
REFRESH MATERIALIZED VIEW CONCURRENTLY totals
SELECT (old).n FROM archive
DROP TABLE t

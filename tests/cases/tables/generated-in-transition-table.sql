-- If a shard's columns had other places than the table's, an INSERT trigger's transition table would
-- get each row as it was before its generated columns were computed.
-- setup
CREATE TABLE t (id int PRIMARY KEY, wide text, narrow smallint, n int, doubled int GENERATED ALWAYS AS (n * 2) STORED);
INSERT INTO t SELECT g, 'gone', 1, g FROM generate_series(1, 20) g;
ALTER TABLE t DROP wide, DROP narrow;
CREATE TABLE log (id int, n int, doubled int);
CREATE FUNCTION log_added() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO log TABLE added; RETURN NULL; END';
CREATE TRIGGER added AFTER INSERT ON t REFERENCING NEW TABLE AS added EXECUTE FUNCTION log_added();
-- during
INSERT INTO t VALUES (21, 1)
-- after
INSERT INTO t VALUES (22, 2), (23, 3)
COPY t FROM PROGRAM 'echo 24,4' (FORMAT csv)
MERGE INTO t USING (VALUES (25)) v (id) ON t.id = v.id WHEN NOT MATCHED THEN INSERT VALUES (v.id, 5)

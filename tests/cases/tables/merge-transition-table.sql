-- A MERGE inserts a row and then updates one. The UPDATE trigger's table must have the updated row.
-- setup
CREATE TABLE t (id int PRIMARY KEY, note text);
INSERT INTO t SELECT g, 'old' FROM generate_series(1, 20) g;
CREATE TABLE log (event text, id int, note text);
CREATE FUNCTION log_changed() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO log SELECT TG_OP, * FROM changed; RETURN NULL; END';
CREATE TRIGGER updated AFTER UPDATE ON t REFERENCING NEW TABLE AS changed EXECUTE FUNCTION log_changed();
CREATE TRIGGER inserted AFTER INSERT ON t REFERENCING NEW TABLE AS changed EXECUTE FUNCTION log_changed();
-- after
SET enable_hashjoin = off; SET enable_mergejoin = off
MERGE INTO t USING (VALUES (31), (1), (32), (2)) v (id) ON t.id = v.id WHEN MATCHED THEN UPDATE SET note = 'updated' WHEN NOT MATCHED THEN INSERT VALUES (v.id, 'inserted')

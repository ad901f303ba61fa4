-- Statement triggers, with transition tables, over rows with a dropped column.
-- setup
CREATE TABLE t (gone int, id int PRIMARY KEY, n int);
ALTER TABLE t DROP COLUMN gone;
CREATE TABLE audit (what text, total bigint);
INSERT INTO t SELECT g, g FROM generate_series(1, 40) g;
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO audit VALUES (TG_TABLE_NAME || TG_WHEN || TG_OP); RETURN NULL; END $$;
CREATE FUNCTION add_up() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO audit SELECT TG_NAME, sum(n) FROM changed; RETURN NULL; END $$;
CREATE TRIGGER before_all BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON t EXECUTE FUNCTION note();
CREATE TRIGGER truncated AFTER TRUNCATE ON t EXECUTE FUNCTION note();
CREATE TRIGGER inserted AFTER INSERT ON t REFERENCING NEW TABLE changed EXECUTE FUNCTION add_up();
CREATE TRIGGER updated AFTER UPDATE ON t REFERENCING NEW TABLE changed EXECUTE FUNCTION add_up();
CREATE TRIGGER deleted AFTER DELETE ON t REFERENCING OLD TABLE changed EXECUTE FUNCTION add_up();
-- during
UPDATE t SET n = n + 1
TRUNCATE t
INSERT INTO t SELECT g, g FROM generate_series(1, 30) g
-- after
UPDATE t SET n = n * 2 WHERE id > 10
UPDATE t SET id = id + 100 WHERE id < 6
DELETE FROM t WHERE id % 4 = 0
TRUNCATE t
INSERT INTO t SELECT g, g FROM generate_series(1, 9) g

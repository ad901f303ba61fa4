-- The site's event triggers forbid DDL. Reshaping a table is not the user's DDL.
-- setup
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t SELECT g, 'v' FROM generate_series(1, 30) g;
CREATE FUNCTION forbid() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE insufficient_privilege; END';
CREATE EVENT TRIGGER no_drops ON sql_drop EXECUTE FUNCTION forbid();
CREATE EVENT TRIGGER no_ddl ON ddl_command_start EXECUTE FUNCTION forbid();
-- during
UPDATE t SET v = 'changed' WHERE id < 10
-- after
DROP TABLE t

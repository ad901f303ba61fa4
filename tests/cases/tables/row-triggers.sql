-- Row triggers fire once for the application's writes and never for the copy, whatever their mode.
-- setup
CREATE TABLE t (id int PRIMARY KEY, v text, edits int NOT NULL DEFAULT 0);
CREATE TABLE audit (trigger_name text, op text, id int);
INSERT INTO t SELECT g, 'v' || g FROM generate_series(1, 40) g;
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.v = 'skip' THEN RETURN NULL; END IF;
    NEW.edits := NEW.edits + 1;
    RETURN NEW;
END $$;
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO audit VALUES (TG_NAME || coalesce(TG_ARGV[0], ''), TG_OP, coalesce(NEW.id, OLD.id));
    RETURN coalesce(NEW, OLD);
END $$;
CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE TRIGGER before_delete BEFORE DELETE ON t FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER after_all AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note('it''s');
CREATE TRIGGER of_v AFTER UPDATE OF v ON t FOR EACH ROW WHEN (OLD.v <> NEW.v) EXECUTE FUNCTION note();
CREATE TRIGGER off AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER always AFTER INSERT OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER replica AFTER INSERT OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note();
ALTER TABLE t DISABLE TRIGGER off, ENABLE ALWAYS TRIGGER always, ENABLE REPLICA TRIGGER replica;
-- during
INSERT INTO t VALUES (100, 'new'), (101, 'skip')
UPDATE t SET v = 'changed' WHERE id < 5
DELETE FROM t WHERE id = 7
-- after
INSERT INTO t VALUES (102, 'new'), (103, 'skip') RETURNING *
UPDATE t SET v = 'changed' WHERE id < 9 RETURNING *
UPDATE t SET edits = 50 WHERE id = 20
DELETE FROM t WHERE id IN (10, 11, 12)
SET session_replication_role = replica
INSERT INTO t VALUES (104, 'replicated')
RESET session_replication_role
DROP TRIGGER after_all ON t
ALTER TABLE t ENABLE TRIGGER off
INSERT INTO t VALUES (105, 'last')

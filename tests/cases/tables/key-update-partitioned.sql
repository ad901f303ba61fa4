-- Within a partition a new key is an UPDATE. Across partitions it is a DELETE and an INSERT, as without shards.
-- setup
CREATE TABLE t (id int, year int, v text, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
CREATE TABLE t_old (v text, year int NOT NULL, id int NOT NULL);
ALTER TABLE t ATTACH PARTITION t_old FOR VALUES IN (1);
CREATE TABLE t_new PARTITION OF t FOR VALUES IN (2);
INSERT INTO t SELECT g, 1 + g % 2, 'v' FROM generate_series(1, 40) g;
CREATE TABLE notes (id int, year int, FOREIGN KEY (id, year) REFERENCES t ON UPDATE CASCADE);
INSERT INTO notes SELECT id, year FROM t;
CREATE TABLE old_notes (id int, year int, FOREIGN KEY (id, year) REFERENCES t_old (id, year) ON UPDATE CASCADE);
INSERT INTO old_notes SELECT id, year FROM t_old WHERE id <= 20;
CREATE TABLE audit (name text, op text, old_row jsonb, new_row jsonb);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO audit VALUES (TG_NAME, TG_OP, to_jsonb(OLD), to_jsonb(NEW));
    RETURN NULL;
END $$;
CREATE TRIGGER whole AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER only_old AFTER UPDATE OF v ON t_old FOR EACH ROW EXECUTE FUNCTION note();
-- after
UPDATE t SET id = id + 100 WHERE id <= 10
UPDATE t SET id = id + 100, v = 'changed' WHERE id BETWEEN 11 AND 20
UPDATE t_old SET id = id + 100 WHERE id BETWEEN 21 AND 30
UPDATE t SET id = id + 100, year = 1 WHERE id > 30 AND id <= 40 AND year = 2
DELETE FROM notes WHERE id = 103
DELETE FROM t WHERE (tableoid, ctid) IN (SELECT tableoid, ctid FROM t WHERE id = 103) RETURNING id

-- setup
CREATE TABLE t (id int PRIMARY KEY, gone bool NOT NULL DEFAULT false);
CREATE TABLE audit (id int);
INSERT INTO t SELECT generate_series(1, 30);
CREATE RULE log_insert AS ON INSERT TO t DO ALSO INSERT INTO audit VALUES (NEW.id);
CREATE RULE soft_delete AS ON DELETE TO t DO INSTEAD UPDATE t SET gone = true WHERE id = OLD.id;
-- during
INSERT INTO t VALUES (50)
DELETE FROM t WHERE id < 4
-- after
INSERT INTO t VALUES (51)
DELETE FROM t WHERE id > 27
SELECT count(*) FILTER (WHERE gone), count(*) FROM t

-- Orphans that were there before the foreign key survive, and it stays not valid.
-- nodes: one
-- setup
CREATE TABLE t (id int PRIMARY KEY);
INSERT INTO t SELECT generate_series(1, 20);
CREATE TABLE lines (id int);
INSERT INTO lines SELECT generate_series(15, 25);
ALTER TABLE lines ADD CONSTRAINT known FOREIGN KEY (id) REFERENCES t NOT VALID;
-- during
DELETE FROM t WHERE id = 1
-- after
SELECT convalidated FROM pg_constraint WHERE conname = 'known' AND conparentid = 0
INSERT INTO lines VALUES (99)
DELETE FROM t WHERE id = 16
ALTER TABLE lines VALIDATE CONSTRAINT known

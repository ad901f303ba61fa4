-- Foreign keys see an UPDATE, at both ends, when a row changes shard.
-- setup
CREATE TABLE kinds (kind int PRIMARY KEY);
INSERT INTO kinds VALUES (1), (2);
CREATE TABLE t (id int PRIMARY KEY, parent int NOT NULL REFERENCES t ON UPDATE CASCADE ON DELETE CASCADE, kind int REFERENCES kinds INITIALLY DEFERRED);
INSERT INTO t SELECT g, 1 + (g - 1) % 8, 1 FROM generate_series(1, 40) g;
CREATE TABLE notes (id int REFERENCES t ON UPDATE CASCADE ON DELETE CASCADE);
INSERT INTO notes SELECT generate_series(1, 30);
CREATE TABLE pins (id int REFERENCES t);
INSERT INTO pins SELECT generate_series(31, 34);
-- during
UPDATE t SET id = id + 100 WHERE id = 9
-- after
UPDATE t SET id = id + 100 WHERE id <= 30
UPDATE t SET id = id + 100 WHERE id = 31
UPDATE t SET id = id + 100 WHERE id = 32
UPDATE t SET id = id + 100, kind = 3 WHERE id = 35
UPDATE t SET id = id + 100, parent = 77 WHERE id = 36
UPDATE t SET id = id + 100, kind = 2 WHERE id = 37
BEGIN; INSERT INTO t VALUES (50, 101, 3), (51, 101, 3); UPDATE t SET id = id + 100 WHERE id = 50; UPDATE t SET kind = 1 WHERE id = 51; COMMIT
ROLLBACK
BEGIN; UPDATE t SET id = id + 100, kind = 4 WHERE id BETWEEN 38 AND 40; INSERT INTO kinds VALUES (4); COMMIT

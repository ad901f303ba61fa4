-- In REPEATABLE READ, a cascade fails on rows that the transaction cannot see. It sees its own.
-- setup
CREATE TABLE owners (id int PRIMARY KEY);
CREATE TABLE t (id int PRIMARY KEY, owner int REFERENCES owners ON UPDATE CASCADE ON DELETE CASCADE);
INSERT INTO owners SELECT generate_series(1, 4);
INSERT INTO t SELECT g, g % 4 + 1 FROM generate_series(1, 20) g;
-- after
BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO t SELECT generate_series(21, 28), 1; DELETE FROM owners WHERE id = 1; COMMIT
BEGIN ISOLATION LEVEL REPEATABLE READ; UPDATE t SET owner = 2 WHERE owner = 3; UPDATE owners SET id = 5 WHERE id = 2; UPDATE owners SET id = 6 WHERE id = 5; COMMIT

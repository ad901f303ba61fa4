-- Each storage form, changed and left alone in turn within one transaction.
-- setup
CREATE FUNCTION noise(seed int, pieces int) RETURNS text LANGUAGE sql
    RETURN (SELECT string_agg(md5(seed || '.' || g), '') FROM generate_series(1, pieces) g);
CREATE TABLE t (id int PRIMARY KEY, n int, a text, b text COMPRESSION lz4, c text);
ALTER TABLE t ALTER c SET STORAGE EXTERNAL;
INSERT INTO t SELECT g, 0, repeat('inline', 900), repeat(noise(g, 200), 9), noise(g, 200) FROM generate_series(1, 12) g;
INSERT INTO t VALUES (20, 0, repeat(noise(0, 20), 4000), NULL, NULL);
-- during
UPDATE t SET n = 1
BEGIN; UPDATE t SET c = noise(-1, 300) WHERE id < 4; UPDATE t SET b = noise(-2, 300) WHERE id < 6; UPDATE t SET n = 2; COMMIT
BEGIN; UPDATE t SET id = id + 100 WHERE id IN (1, 7); UPDATE t SET id = 7 WHERE id = 8; UPDATE t SET id = 8 WHERE id = 107; UPDATE t SET n = 3; COMMIT
BEGIN; UPDATE t SET id = 209 WHERE id = 9; INSERT INTO t VALUES (9, 0, 'a', 'b', 'c'); UPDATE t SET id = 309 WHERE id = 209; COMMIT
BEGIN; UPDATE t SET c = NULL WHERE id = 10; UPDATE t SET n = 4 WHERE id = 10; COMMIT
INSERT INTO t SELECT 400, n, a, b, c FROM t WHERE id = 11
INSERT INTO t VALUES (12, 5, NULL, noise(5, 300), NULL) ON CONFLICT (id) DO UPDATE SET n = excluded.n
-- after
INSERT INTO t VALUES (500, 0, NULL, repeat('z', 9000), repeat('z', 9000))

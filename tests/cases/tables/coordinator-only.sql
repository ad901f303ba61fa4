-- What holds only while the shards are on the coordinator.
-- setup
CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE TABLE t (id mood, n int, packed text COMPRESSION lz4, PRIMARY KEY (id, n));
INSERT INTO t SELECT (enum_range(NULL::mood))[1 + g % 2], g, repeat('x', 9000) FROM generate_series(1, 10) g;
-- during
UPDATE t SET packed = packed || 'y' WHERE n < 5
ALTER TYPE mood RENAME VALUE 'fine' TO 'calm'
DELETE FROM t WHERE n = 3
-- after
SELECT id, n, pg_column_compression(packed) FROM t

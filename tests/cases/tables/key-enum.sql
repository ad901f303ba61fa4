-- setup
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE TABLE t (id mood, n int, PRIMARY KEY (id, n));
INSERT INTO t SELECT (enum_range(NULL::mood))[1 + g % 3], g FROM generate_series(1, 30) g;
-- during
ALTER TYPE mood ADD VALUE 'angry' BEFORE 'sad'
UPDATE t SET id = 'angry' WHERE n < 5
DELETE FROM t WHERE n = 10
-- after
SELECT n FROM t WHERE id = 'angry'

-- setup
CREATE DOMAIN positive AS bigint NOT NULL CHECK (VALUE > 0);
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE TABLE t (id positive, feeling mood, n positive, PRIMARY KEY (id, feeling));
INSERT INTO t SELECT g * 3000000000, 'fine', g FROM generate_series(1, 30) g;
-- during
UPDATE t SET feeling = 'glad' WHERE n < 10
DELETE FROM t WHERE n = 20
-- after
SELECT n FROM t WHERE id = 9000000000

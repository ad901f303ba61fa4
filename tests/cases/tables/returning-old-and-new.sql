-- since: 18
-- setup
CREATE TABLE t (id int PRIMARY KEY, n int);
INSERT INTO t SELECT g, g FROM generate_series(1, 20) g;
-- after
UPDATE t SET n = n * 10 WHERE id = 2 RETURNING old.n, new.n, n
UPDATE t SET id = id + 100 WHERE id < 6 RETURNING WITH (OLD AS was) was.id, new.id
DELETE FROM t WHERE id = 7 RETURNING old.*, new.n
INSERT INTO t VALUES (8, 0) ON CONFLICT (id) DO UPDATE SET n = -1 RETURNING old.n, new.n
INSERT INTO t VALUES (50, 0) RETURNING old.n, new.n
UPDATE t SET n = 1 WHERE id = 9 RETURNING (SELECT old.n + new.n)
PREPARE bump (int) AS UPDATE t SET n = n + 1 WHERE id = $1 RETURNING old.n, new.n
SET plan_cache_mode = force_generic_plan
EXECUTE bump (10)

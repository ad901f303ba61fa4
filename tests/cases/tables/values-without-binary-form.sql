-- aclitem has no send function, and reg* values print by the search path.
-- setup
CREATE SCHEMA hidden;
CREATE TABLE hidden.target ();
CREATE TABLE t (id int PRIMARY KEY, rights aclitem[], rel regclass, type regtype, fn regproc, role regrole, config regconfig,
                numbers int2vector, at pg_lsn, seen pg_snapshot, place tid);
INSERT INTO t VALUES
    (1, '{pg_monitor=r*w/pg_monitor,=r/pg_monitor}', 'hidden.target', 'int[]', 'abs(int)'::regprocedure, 'pg_monitor', 'english', '1 2', 'A/B', '10:20:11,12', '(1,2)'),
    (2, '{}', 4000000000, '-', '-', '-', NULL, '', NULL, NULL, NULL);
-- during
SET search_path = hidden, public
INSERT INTO t SELECT id + 10, rights, rel, type, fn, role, config, numbers, at, seen, place FROM t
UPDATE t SET at = '0/0' WHERE id = 1

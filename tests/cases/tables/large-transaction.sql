-- More than the decoder keeps in memory, with a part that is rolled back.
-- setup
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t SELECT g, 'old' FROM generate_series(1, 3000) g;
DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET logical_decoding_work_mem = 64', current_database()); END $$;
-- during
BEGIN; UPDATE t SET v = 'new'; SAVEPOINT s; DELETE FROM t WHERE id > 100; ROLLBACK TO s; INSERT INTO t SELECT g, 'late' FROM generate_series(3001, 6000) g; DELETE FROM t WHERE id % 3 = 0; COMMIT
BEGIN; UPDATE t SET v = 'never'; ROLLBACK

# The table has dropped columns and its shards have none, so each change that is made during the job
# must be reformatted on its way. One partition has its columns at yet other positions.

setup
{
    CREATE TABLE readings (gone int, tenant int, lost text, day int, value text, last_gone date,
                           PRIMARY KEY (tenant, day)) PARTITION BY RANGE (day);
    CREATE TABLE readings_old PARTITION OF readings FOR VALUES FROM (0) TO (10);
    ALTER TABLE readings DROP gone, DROP lost;
    CREATE TABLE readings_new PARTITION OF readings FOR VALUES FROM (10) TO (20);
    ALTER TABLE readings DROP last_gone;
    INSERT INTO readings VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 11, 'c'), (4, 12, 'd');

    CREATE TABLE t (gone int, id int PRIMARY KEY, lost text, value text);
    INSERT INTO t SELECT g, g, 'lost', 'v' || g FROM generate_series(1, 4) g;
    ALTER TABLE t DROP gone;
}

teardown { DROP TABLE t, readings; }

session job
setup { SET client_min_messages = warning; SET cleave.shard_count = 4; }
step start_t { SELECT FROM create_distributed_table_concurrently('t', 'id', cutover => 'manual'); }
step start_readings { SELECT FROM create_distributed_table_concurrently('readings', 'tenant', cutover => 'manual'); }
step cut_over { SELECT FROM cleave.cutover((SELECT max(job_id) FROM cleave.jobs)); }
step finish { SELECT cleave.wait(max(job_id)) FROM cleave.jobs; }

session application
step drop_column { ALTER TABLE t DROP lost; }
step begin { BEGIN; }
step insert { INSERT INTO t (id, value) VALUES (5, 'inserted'); }
step update { UPDATE t SET value = 'updated' WHERE id = 1; }
step update_key { UPDATE t SET id = 20 WHERE id = 2; }
step delete { DELETE FROM t WHERE id = 3; }
step commit { COMMIT; }
step read_t { SELECT * FROM t ORDER BY id; }
step write_readings
{
    INSERT INTO readings VALUES (5, 5, 'inserted'), (6, 16, 'inserted');
    UPDATE readings SET day = 13 WHERE tenant = 1;
    UPDATE readings SET tenant = 30, value = 'updated' WHERE tenant = 3;
    DELETE FROM readings WHERE tenant = 4;
}
step read_readings { SELECT * FROM readings ORDER BY tenant; }

permutation drop_column start_t insert update update_key delete cut_over finish read_t
permutation drop_column start_t begin insert update cut_over update_key delete commit finish read_t
permutation start_readings write_readings cut_over finish read_readings

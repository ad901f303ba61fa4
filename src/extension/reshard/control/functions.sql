-- The functions in pg_catalog have Citus's names and arguments, so that migrations run unchanged.

CREATE FUNCTION pg_catalog.create_distributed_table(
    table_name regclass, distribution_column text,
    distribution_type cleave.distribution_type DEFAULT 'hash', colocate_with text DEFAULT 'default',
    shard_count int DEFAULT NULL, wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_create_distributed_table';
COMMENT ON FUNCTION pg_catalog.create_distributed_table IS
    'spreads a table over shards: online, or under a lock when called in a transaction block';

CREATE FUNCTION pg_catalog.create_distributed_table_concurrently(
    table_name regclass, distribution_column text,
    distribution_type cleave.distribution_type DEFAULT 'hash', colocate_with text DEFAULT 'default',
    shard_count int DEFAULT NULL, wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_create_distributed_table_concurrently';
COMMENT ON FUNCTION pg_catalog.create_distributed_table_concurrently IS
    'spreads a table over shards while writes go on';

CREATE FUNCTION pg_catalog.alter_distributed_table(
    table_name regclass, distribution_column text DEFAULT NULL, shard_count int DEFAULT NULL,
    colocate_with text DEFAULT NULL, cascade_to_colocated boolean DEFAULT NULL,
    wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_alter_distributed_table';
COMMENT ON FUNCTION pg_catalog.alter_distributed_table IS
    'changes the distribution column, shard count or colocation of a table';

CREATE FUNCTION pg_catalog.undistribute_table(
    table_name regclass, cascade_via_foreign_keys boolean DEFAULT false,
    wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_undistribute_table';
COMMENT ON FUNCTION pg_catalog.undistribute_table IS 'makes a distributed table a plain one';

CREATE FUNCTION pg_catalog.get_shard_id_for_distribution_column(
    table_name regclass, distribution_value "any")
    RETURNS bigint LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'cleave_shard_of_value';
COMMENT ON FUNCTION pg_catalog.get_shard_id_for_distribution_column IS
    'the shard that holds the rows with this value';

CREATE FUNCTION cleave.split_shard(
    shard_id bigint, parts int DEFAULT 2, node_ids int[] DEFAULT NULL,
    wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_split_shard';
COMMENT ON FUNCTION cleave.split_shard IS 'splits a shard, and those colocated with it';

CREATE FUNCTION cleave.move_shard(
    shard_id bigint, node_id int, wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_move_shard';
COMMENT ON FUNCTION cleave.move_shard IS 'moves a shard, and those colocated with it, to a node';

CREATE FUNCTION cleave.merge_shards(
    shard_ids bigint[], node_id int DEFAULT NULL,
    wait boolean DEFAULT true, cutover text DEFAULT 'auto')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_merge_shards';
COMMENT ON FUNCTION cleave.merge_shards IS 'merges shards, and those colocated with them';

CREATE FUNCTION cleave.wait(job_id bigint) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_wait';
COMMENT ON FUNCTION cleave.wait IS
    'waits until a job has ended or is ready for a manual cutover, and returns its state';

CREATE FUNCTION cleave.cancel(job_id bigint) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_cancel';
COMMENT ON FUNCTION cleave.cancel IS 'stops a job, waits for its clean-up, and returns its state';

CREATE FUNCTION cleave.cutover(job_id bigint) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_cutover';
COMMENT ON FUNCTION cleave.cutover IS 'lets a manual job cut over, and returns its state';

CREATE FUNCTION cleave.pause(job_id bigint) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_pause';
COMMENT ON FUNCTION cleave.pause IS 'makes a job rest until cleave.resume(), and returns its state';

CREATE FUNCTION cleave.resume(job_id bigint) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_resume';
COMMENT ON FUNCTION cleave.resume IS
    'lets a job go on, with the settings that this session has set, and returns its state';

CREATE FUNCTION cleave.verify(job_id bigint)
    RETURNS TABLE (table_name regclass, shard_id bigint, key text, problem text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_verify';
COMMENT ON FUNCTION cleave.verify IS
    'compares a job''s new shards with their sources, and returns the keys that differ';


-- A table that was partitioned before it was distributed goes on gaining and losing partitions.
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
CREATE TABLE events (id int, day int, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
CREATE TABLE monday PARTITION OF events FOR VALUES IN (1);
INSERT INTO events SELECT generate_series(1, 4), 1;
SELECT FROM create_distributed_table('events', 'id', shard_count => 2);
CREATE VIEW layout AS
    SELECT table_name::text, distribution_column, colocation_id, count(relation) AS shards
    FROM cleave_internal.distributed_table JOIN cleave_internal.shard USING (table_name)
    GROUP BY 1, 2, 3 ORDER BY 1;

CREATE TABLE tuesday PARTITION OF events FOR VALUES IN (2);
CREATE TABLE IF NOT EXISTS tuesday PARTITION OF events FOR VALUES IN (2);
CREATE TABLE wednesday (LIKE events);
ALTER TABLE events ATTACH PARTITION wednesday FOR VALUES IN (3);
CREATE TABLE weekend PARTITION OF events FOR VALUES IN (6, 7) PARTITION BY LIST (day);
CREATE TABLE sunday PARTITION OF weekend FOR VALUES IN (7);
INSERT INTO events SELECT generate_series(1, 4), day FROM unnest('{2, 3, 7}'::int[]) AS day;
ALTER TABLE events RENAME id TO key;
TABLE layout;

-- A partition that has rows already.
CREATE TABLE thursday (LIKE events);
INSERT INTO thursday SELECT generate_series(1, 4), 4;
ALTER TABLE events ATTACH PARTITION thursday FOR VALUES IN (4);
SELECT day, count(*) FROM events GROUP BY day ORDER BY day;
DROP TABLE thursday;

ALTER TABLE events DETACH PARTITION monday;
ALTER TABLE events DETACH PARTITION tuesday CONCURRENTLY;
ALTER TABLE events ATTACH PARTITION tuesday FOR VALUES IN (2);
DROP TABLE wednesday;
TABLE layout;
DROP TABLE events;
TABLE layout;
SELECT count(*) FROM monday;

-- setup
CREATE TABLE t (id int, v text, at point, span int4range, doc jsonb, PRIMARY KEY (id) INCLUDE (v) WITH (fillfactor = 60));
CREATE INDEX ON t USING hash (v);
CREATE INDEX ON t USING brin (id int4_minmax_multi_ops (values_per_range = 16)) WITH (pages_per_range = 2);
CREATE INDEX ON t USING gist (span);
CREATE INDEX ON t USING spgist (at);
CREATE INDEX ON t USING gin (doc jsonb_path_ops);
CREATE INDEX ON t (v COLLATE "C" text_pattern_ops DESC NULLS LAST);
CREATE INDEX twin_one ON t (v);
CREATE INDEX twin_two ON t (v);
CREATE UNIQUE INDEX like_the_key ON t (id) INCLUDE (v);
INSERT INTO t SELECT g, 'v' || g, point(g, g), int4range(g, g + 3), jsonb_build_object('n', g % 5) FROM generate_series(1, 60) g;
-- during
UPDATE t SET v = 'w', at = '(0,0)', span = '[500,600)', doc = '{"n": 9}' WHERE id % 10 = 0
-- after
SET enable_seqscan = off
SELECT id FROM t WHERE v = 'w'
SELECT id FROM t WHERE span @> 550
SELECT id FROM t WHERE at ~= '(0,0)'
SELECT id FROM t WHERE doc @> '{"n": 9}'
DROP INDEX twin_one
REINDEX TABLE t

-- SQL text has no place for the operator of IS DISTINCT FROM, NULLIF, CASE x WHEN and a comparison of
-- rows. Without citext's schema on the search path, a reader of such text would compare as text does.
-- setup
CREATE SCHEMA ext;
CREATE EXTENSION citext SCHEMA ext;
SET search_path = public, ext;
CREATE DOMAIN not_void AS citext CHECK (VALUE IS DISTINCT FROM 'void');
CREATE FUNCTION is_gold(tier citext) RETURNS boolean IMMUTABLE RETURN tier IS NOT DISTINCT FROM 'gold';
CREATE FUNCTION rank_of(tier citext) RETURNS int IMMUTABLE BEGIN ATOMIC
  SELECT max(n) FROM (SELECT tier) given JOIN (VALUES ('gold'::citext, 1), ('tin', 2)) known (tier, n) USING (tier);
END;
CREATE TABLE t (id int, state citext CHECK (nullif(state, 'lost') IS NOT NULL OR state IS NULL),
                tier not_void, n int, flag boolean, note varchar(6));
CREATE UNIQUE INDEX one_open ON t (id) WHERE state IS NOT DISTINCT FROM 'open';
CREATE UNIQUE INDEX one_late ON t (id) WHERE (n, state) > (100, 'm');
CREATE UNIQUE INDEX one_gold ON t (id) WHERE is_gold(tier);
CREATE UNIQUE INDEX one_tin ON t (id) WHERE rank_of(tier) = 2;
INSERT INTO t SELECT g, (ARRAY['OPEN', 'Shut', NULL])[g % 3 + 1], NULL, nullif(g % 4, 0), g % 2 = 0
FROM generate_series(1, 24) g;
RESET search_path;
-- during
INSERT INTO t VALUES (30, 'Open')
-- after
INSERT INTO t VALUES (3, 'Open')
INSERT INTO t VALUES (3, 'LOST')
INSERT INTO t (id, tier) VALUES (40, 'GOLD'), (40, 'Gold')
INSERT INTO t (id, tier) VALUES (41, 'TIN'), (41, 'Tin')
INSERT INTO t (id, n, state) VALUES (42, 100, 'N'), (42, 100, 'Z')
SELECT count(*) FROM t WHERE state IS NOT DISTINCT FROM 'open'
SET search_path = public, ext
SELECT count(*) FROM t WHERE state IS NOT DISTINCT FROM 'open'
SELECT id FROM t WHERE state IS DISTINCT FROM 'open'
SELECT id FROM t WHERE state IS DISTINCT FROM tier
SELECT id FROM t WHERE (n, state) IS DISTINCT FROM (1, 'SHUT')
SELECT count(*) FROM t WHERE nullif(state, 'open') IS NULL
SELECT nullif(state, 'shut'), count(*) FROM t GROUP BY 1
SELECT sum(CASE state WHEN 'open' THEN CASE n WHEN 1 THEN 10 ELSE 1 END WHEN 'SHUT' THEN 100 END) FROM t
SELECT id FROM t WHERE CASE flag WHEN true THEN n > 1 WHEN false THEN n = 1 END
SELECT id FROM t WHERE (n, state) >= (2, 'open')
SELECT id FROM t WHERE (state, n, id) < ('shut', 2, 12)
SELECT count(*) FILTER (WHERE ((state, n) > ('open', 2)) IS NULL), count(*) FILTER (WHERE (n, state) <= (2, 'p')) FROM t
SELECT id FROM t WHERE state IN ('open', 'other') AND greatest(state, 'p') = 'P'
SELECT count(*) FROM t a JOIN t b USING (id, state)
UPDATE t SET note = CASE state WHEN 'open' THEN 'ours' ELSE 'theirs' END WHERE id = 6 RETURNING note
UPDATE t SET note = nullif(state || 'longer', 'x') WHERE id = 6
ALTER TABLE t ADD CHECK (CASE state WHEN 'shut' THEN false ELSE true END)
ALTER DOMAIN not_void ADD CHECK (nullif(VALUE, 'none') IS NOT NULL OR VALUE IS NULL)
ALTER TABLE t ADD is_open boolean GENERATED ALWAYS AS (state IS NOT DISTINCT FROM 'open') STORED
CREATE UNIQUE INDEX one_shut ON t (id, (CASE state WHEN 'shut' THEN 1 END) DESC NULLS LAST) INCLUDE (n) WITH (fillfactor = 70)
INSERT INTO t VALUES (1, 'SHUT')
ALTER TABLE t DROP is_open
ALTER TABLE t ALTER n TYPE bigint USING CASE state WHEN 'shut' THEN n + 10 ELSE n END
ALTER TABLE t ALTER note TYPE text USING (state, n) > ('open', 1)
ALTER TABLE t ALTER state TYPE text
INSERT INTO t VALUES (1, 'SHUT'), (3, 'Open')
DELETE FROM t WHERE state IS DISTINCT FROM 'OPEN' RETURNING id

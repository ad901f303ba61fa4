-- Workers store the coordinator's OIDs, and have others for the same objects.
-- setup
CREATE TABLE other ();
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TYPE origin AS (source regclass, line int);
CREATE TEXT SEARCH CONFIGURATION own (COPY = german);
CREATE TABLE t (id int, attachment oid, lang regconfig, kind regtype, source regclass CHECK (source <> 'other'::regclass),
                kinds regtype[], mood mood, body text);
CREATE UNIQUE INDEX one_mood ON t (id) WHERE kind = 'mood'::regtype;
CREATE UNIQUE INDEX one_list ON t (id) WHERE kinds && '{mood}'::regtype[];
CREATE UNIQUE INDEX one_text ON t (id, to_tsvector(lang, body));
INSERT INTO t SELECT g, 900000 + g, (ARRAY['english', 'own'])[g % 2 + 1]::regconfig,
  (ARRAY['mood', 'int'])[g % 2 + 1]::regtype, 't', '{mood,int}', 'ok', 'Katzen' FROM generate_series(1, 20) g;
-- during
UPDATE t SET attachment = NULL WHERE id = 5
-- after
SELECT id FROM t WHERE attachment = 900002
SELECT count(*), max(attachment) FROM t WHERE attachment::bigint <> 0
SELECT id FROM t WHERE lang = 'own'::regconfig
SELECT count(*) FROM t WHERE lang IN ('english'::regconfig, 'french'::regconfig) AND source = 't'::regclass
SELECT count(*) FROM t WHERE kind = pg_typeof(mood) AND 'mood'::regtype = ANY (kinds)
SELECT kind::text, count(*) FROM t GROUP BY 1
SELECT count(*) FROM t WHERE pg_partition_root(source) IS NULL AND id = 0
SELECT count(*) FROM t WHERE hashenum(mood) = hashenum('ok'::mood) AND hash_array(ARRAY[mood]) = hash_array('{ok}'::mood[])
SELECT count(*) FROM t WHERE to_tsvector(lang, body) @@ 'katz'
SELECT count(*) FROM t WHERE to_tsvector('own', body) @@ 'katz'
INSERT INTO t (id, kind) VALUES (2, 'mood')
INSERT INTO t (id, kinds) VALUES (2, '{mood}')
INSERT INTO t (id, source) VALUES (2, 'other')
INSERT INTO t (id, lang, body) VALUES (1, 'own', 'Katze')
CREATE TEXT SEARCH CONFIGURATION later (COPY = english)
INSERT INTO t (id, lang, body) VALUES (30, 'later', 'cats'), (30, 'later', 'cat')
ALTER TABLE t ADD CHECK (lang <> 'own'::regconfig)
ALTER TABLE t ADD words tsvector GENERATED ALWAYS AS (to_tsvector(lang, body)) STORED
UPDATE t SET lang = 'later' WHERE id = 4 RETURNING lang, words
DELETE FROM t USING (VALUES (1), (2)) v (n) WHERE id = n AND attachment = 900001
ALTER TABLE t ADD usual regconfig DEFAULT 'own', ADD others regtype[] DEFAULT '{mood}'
ALTER TABLE t ADD CHECK (kind::text IN ('mood', 'integer'))
ALTER TABLE t ADD origin origin
UPDATE t SET origin = '(other,1)' WHERE id = 6
CREATE UNIQUE INDEX ON t (id) WHERE origin = '(other,1)'::origin
INSERT INTO t (id, origin) VALUES (6, '(other,1)')

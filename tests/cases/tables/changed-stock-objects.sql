-- The site changes what initdb and extensions have made, before and after workers get the table.
-- setup
CREATE EXTENSION unaccent;
CREATE EXTENSION citext;
CREATE EXTENSION hstore;
ALTER TEXT SEARCH CONFIGURATION french ALTER MAPPING FOR word, hword, hword_part WITH unaccent, french_stem;
ALTER FUNCTION unaccent(text) IMMUTABLE;
ALTER FUNCTION to_char(timestamp, text) IMMUTABLE;
CREATE OR REPLACE FUNCTION exist(hstore, text) RETURNS boolean IMMUTABLE RETURN $1 -> lower($2) IS NOT NULL;
CREATE FUNCTION dutch_words(text) RETURNS tsvector IMMUTABLE LANGUAGE plpgsql
  AS $$ BEGIN RETURN to_tsvector('dutch', $1); END $$;
CREATE TABLE t (id int, name text, remark text, note text, at timestamp, tags hstore, words tsvector);
CREATE INDEX ON t (unaccent(name));
CREATE UNIQUE INDEX ON t (id, to_tsvector('french', name));
CREATE UNIQUE INDEX ON t (id, to_tsvector('english', remark));
CREATE UNIQUE INDEX ON t (id, public.dutch_words(note));
CREATE UNIQUE INDEX ON t (id, to_char(at, 'YYYY'));
CREATE UNIQUE INDEX ON t (id) WHERE exist(tags, 'KEY');
CREATE UNIQUE INDEX ON t (id) WHERE defined(tags, 'LATE');
INSERT INTO t SELECT g, (ARRAY['crème brûlée', 'the who'])[g % 2 + 1], NULL, NULL, '2020-02-02', 'key=>1'
FROM generate_series(1, 20) g;
-- after
SELECT id FROM t WHERE unaccent(name) = 'creme brulee'
SELECT count(*) FROM t WHERE to_tsvector('french', name) @@ to_tsquery('french', 'brulee')
SELECT count(*) FROM t WHERE to_char(at, 'YYYY') = '2020' AND exist(tags, 'KEY') AND tags ? 'KEY'
UPDATE t SET words = to_tsvector('french', name) WHERE id = 2 RETURNING words
INSERT INTO t (id, name) VALUES (2, 'creme brulee')
INSERT INTO t (id, at) VALUES (2, '2020-12-12')
INSERT INTO t (id, tags) VALUES (2, 'key=>2')
PREPARE italian AS SELECT count(*) FROM t WHERE to_tsvector('italian', name) @@ 'who'
PREPARE simple AS SELECT count(*) FROM t WHERE to_tsvector('simple', name) @@ 'who'
EXECUTE italian
EXECUTE simple
ALTER TEXT SEARCH DICTIONARY italian_stem (StopWords = english)
ALTER TEXT SEARCH CONFIGURATION simple DROP MAPPING FOR asciiword
EXECUTE italian
EXECUTE simple
ALTER TEXT SEARCH DICTIONARY english_stem (StopWords)
SELECT count(*) FROM t WHERE to_tsvector('english', name) @@ to_tsquery('english', 'who')
INSERT INTO t (id, remark) VALUES (30, 'the'), (30, 'who')
ALTER TEXT SEARCH DICTIONARY english_stem (StopWords = german)
INSERT INTO t (id, remark) VALUES (31, 'der'), (31, 'das')
ALTER TEXT SEARCH CONFIGURATION dutch ALTER MAPPING FOR asciiword WITH english_stem
INSERT INTO t (id, note) VALUES (32, 'walking'), (32, 'walked')
CREATE OR REPLACE FUNCTION defined(hstore, text) RETURNS boolean IMMUTABLE RETURN $1 -> lower($2) IS NOT NULL
INSERT INTO t (id, tags) VALUES (33, 'late=>1'), (33, 'late=>2')
SELECT count(*) FROM t WHERE defined(tags, 'KEY')
ALTER FUNCTION unaccent(text) RENAME TO plain_letters
CREATE INDEX ON t (plain_letters(remark))
UPDATE pg_proc SET provolatile = 'i' WHERE proname IN ('unaccent', 'array_to_string')
CREATE INDEX ON t (unaccent('unaccent', array_to_string(ARRAY[name, remark], ' ')))

-- Functions that are marked immutable read the session's settings, or a table.
-- setup
CREATE TABLE banned (word text);
INSERT INTO banned VALUES ('spam');
CREATE FUNCTION day_of(timestamptz) RETURNS date IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1::date; END';
CREATE FUNCTION as_date(text) RETURNS date IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1::date; END';
CREATE FUNCTION stems(text) RETURNS tsvector IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN to_tsvector($1); END';
CREATE FUNCTION is_allowed(text) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
  AS 'BEGIN RETURN $1 IS NULL OR $1 NOT IN (SELECT word FROM public.banned); END';
CREATE EXTENSION pg_trgm;
CREATE FUNCTION is_greeting(text) RETURNS boolean IMMUTABLE RETURN $1 % 'hello';
CREATE FUNCTION prefix(text) RETURNS text IMMUTABLE RETURN left($1, current_setting('shop.Prefix', true)::int);
CREATE DOMAIN dish AS text;
CREATE TABLE t (id int, at timestamptz, written text, body text, word text, line text, code text,
                dish dish DEFAULT 'ham');
CREATE UNIQUE INDEX ON t (id) WHERE is_greeting(line);
CREATE UNIQUE INDEX ON t (id, prefix(code));
CREATE UNIQUE INDEX ON t (id, day_of(at));
CREATE UNIQUE INDEX ON t (id, as_date(written));
CREATE UNIQUE INDEX ON t (id, stems(body));
INSERT INTO t (id) SELECT generate_series(1, 20);
ALTER TABLE t ADD CHECK (is_allowed(word));
-- after
SET TimeZone = 'Asia/Tokyo'
SET DateStyle = 'ISO, DMY'
SET default_text_search_config = german
INSERT INTO t (id, at) VALUES (1, '2020-01-02 08:00'), (1, '2020-01-02 10:00')
INSERT INTO t (id, at) VALUES (2, '2020-01-01 23:00')
INSERT INTO t (id, at) VALUES (2, '2020-01-02 01:00')
INSERT INTO t (id, written) VALUES (3, '01/02/2020'), (3, '2020-02-01')
INSERT INTO t (id, body) VALUES (4, 'Katzen'), (4, 'Katze')
SET pg_trgm.similarity_threshold = 0.1
INSERT INTO t (id, line) VALUES (7, 'help me'), (7, 'hexagon')
SELECT set_config('shop.prefix', '2', false)
INSERT INTO t (id, code) VALUES (8, 'abc')
INSERT INTO t (id, word) VALUES (5, 'spam')
INSERT INTO t (id, word) VALUES (5, 'ham')
REINDEX TABLE t
INSERT INTO t (id, code) VALUES (8, 'abd')
INSERT INTO t (id, at) VALUES (2, '2020-01-02 20:00')
ALTER TABLE t ADD CHECK (at::date < '2020-01-02')
SET quote_all_identifiers = on
SELECT count(*) FROM t WHERE quote_ident(word) = 'ham'
RESET ALL
SET shop.prefix = 2
INSERT INTO t (id, at) VALUES (6, '2020-01-02 08:00+09'), (6, '2020-01-02 10:00+09')
DELETE FROM t WHERE at IS NOT NULL
ALTER TABLE t ADD CONSTRAINT again CHECK (is_allowed(word))
ALTER TABLE t ADD CHECK (is_allowed(replace(word, 'h', 'sp')))
ALTER TABLE t ADD CONSTRAINT later CHECK (is_allowed(replace(word, 'h', 'sp'))) NOT VALID
ALTER TABLE t VALIDATE CONSTRAINT later
ALTER TABLE t DROP CONSTRAINT later, ALTER word TYPE varchar(9)
ALTER TABLE t ALTER word TYPE text USING replace(word, 'h', 'sp')
ALTER TABLE t ADD other text DEFAULT 'spam' CHECK (is_allowed(other))
SET shop.banned = 'ham'
ALTER TABLE t ADD CHECK (word <> current_setting('shop.banned', true))
ALTER DOMAIN dish ADD CHECK (VALUE <> current_setting('shop.banned', true))
ALTER DOMAIN dish ADD CHECK (is_allowed(VALUE))
SELECT conname, convalidated FROM pg_constraint WHERE contypid = 'dish'::regtype
INSERT INTO banned VALUES ('ham')
ALTER TABLE t RENAME CONSTRAINT again TO renamed
ALTER TABLE t ADD bytes bytea DEFAULT 'a'
SET bytea_output = escape
ALTER TABLE t ADD CHECK (bytes::text <> 'a')
ALTER TABLE t ADD CHECK (bytes::text <> 'b')
INSERT INTO t (id, bytes) VALUES (9, 'b')
RESET bytea_output
DELETE FROM t WHERE code IS NOT NULL

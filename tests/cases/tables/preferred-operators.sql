-- The site has operators, casts and orders that a worker would lack, or prefer where they were not meant.
-- setup
CREATE TABLE t (id int, tags int[], n int, day date, doc json);
CREATE UNIQUE INDEX one_tagged ON t (id) WHERE tags @> '{1}';
CREATE EXTENSION intarray;
CREATE INDEX ON t (icount(tags));
CREATE CAST (int AS text) WITH FUNCTION to_hex(int);
CREATE CAST (date AS int) WITHOUT FUNCTION;
CREATE UNIQUE INDEX one_letter ON t (id) WHERE n::text = 'a';
CREATE INDEX ON t ((day::int));
CREATE FUNCTION shorter(json, json) RETURNS int IMMUTABLE RETURN length($1::text) - length($2::text);
CREATE FUNCTION is_shorter(json, json) RETURNS boolean IMMUTABLE RETURN shorter($1, $2) < 0;
CREATE FUNCTION is_as_long(json, json) RETURNS boolean IMMUTABLE RETURN shorter($1, $2) = 0;
CREATE OPERATOR < (function = is_shorter, leftarg = json, rightarg = json);
CREATE OPERATOR = (function = is_as_long, leftarg = json, rightarg = json);
CREATE OPERATOR CLASS by_length DEFAULT FOR TYPE json USING btree
  AS OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 shorter(json, json);
INSERT INTO t SELECT g, ARRAY[g % 2, NULL], g, date '2000-01-01' + g, repeat('1', g)::json
FROM generate_series(1, 20) g;
-- after
INSERT INTO t VALUES (1, '{NULL,1}')
INSERT INTO t (id, n) VALUES (10, 10)
SELECT id FROM t WHERE n::text = 'b'
SELECT count(*) FROM t WHERE day::int > 15
SELECT id FROM t ORDER BY doc LIMIT 2
SELECT count(*) FROM t WHERE greatest(doc, '1234') IS NOT NULL AND ARRAY[doc] = ARRAY['12'::json]
SELECT count(*) FROM t GROUP BY doc
ALTER TABLE t ADD flag boolean
UPDATE pg_cast SET castcontext = 'a' WHERE (castsource, casttarget) = ('int'::regtype, 'bool'::regtype)
UPDATE t SET flag = n WHERE id = 3
ALTER TABLE t ADD code text COLLATE "C" DEFAULT 'x'
SELECT count(*) FROM t WHERE chr(65 + length(code)) COLLATE "C" < 'a' AND code COLLATE "default" > 'Y'

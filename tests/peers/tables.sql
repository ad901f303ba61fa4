-- The source that both Debezium and cleave stream follow. changes.sql comes after their snapshots.

CREATE EXTENSION hstore;
CREATE EXTENSION ltree;
CREATE EXTENSION citext;
CREATE TYPE mood AS ENUM ('sad', 'so, so', 'glad');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN price AS numeric(8, 2);
CREATE DOMAIN moment AS timestamp(3);

-- Each becomes two columns of every_type: NAME, and NAME_array.
CREATE TABLE samples (name text, type text, texts text[]);
INSERT INTO samples VALUES
  ('bool', 'boolean', '{t,f}'),
  ('int2', 'smallint', '{-32768,32767}'),
  ('int4', 'integer', '{-2147483648,2147483647}'),
  ('int8', 'bigint', '{-9223372036854775808,9223372036854775807}'),
  ('oid', 'oid', '{0,4294967295}'),
  ('float4', 'real', '{1.1,3.4028235e38,1e-45,-0,NaN,Infinity,-Infinity}'),
  ('float8', 'double precision', '{0.1,1.7976931348623157e308,5e-324,-0,NaN,Infinity,-Infinity}'),
  ('numeric', 'numeric', '{0,-1.50,123456789012345678901234567890.123456789,1e-20,NaN,Infinity,-Infinity}'),
  ('numeric_10_2', 'numeric(10,2)', '{0,-12345678.90,0.05,NaN}'),
  ('numeric_5_0', 'numeric(5)', '{-99999,1234}'),
  ('numeric_rounded', 'numeric(5,-2)', '{1234500}'),
  ('money', 'money', '{12.34,-0.05,92233720368547758.07}'),
  ('text', 'text', ARRAY['', E'a "b"\n\t\\ é 𝄞 \x01', 'NULL', '{a,b}']),
  ('varchar', 'varchar(10)', '{"a b "}'),
  ('bpchar', 'char(4)', '{ab,""}'),
  ('char', '"char"', '{a}'),
  ('name', 'name', '{pg_class}'),
  ('bytea', 'bytea', ARRAY['\x', '\x00ff10', '\xdeadbeef01']),
  ('bit1', 'bit(1)', '{0,1}'),
  ('bit12', 'bit(12)', '{100000000011,000000000001,000000000000}'),
  ('varbit', 'bit varying', '{101,0010,"",1000000001}'),
  ('varbit12', 'bit varying(12)', '{101,0010,100000000011}'),
  ('date', 'date', '{2024-02-29,1969-12-31,0001-01-01,"0044-03-15 BC",12345-01-01,infinity,-infinity}'),
  ('time', 'time', '{00:00,23:59:59.999999,24:00}'),
  ('time0', 'time(0)', '{12:34:56}'),
  ('time3', 'time(3)', '{12:34:56.789,24:00}'),
  ('timetz', 'timetz', '{12:34:56.789+00,12:34:56+05:30,00:00:00.000001-08}'),
  ('timestamp', 'timestamp', '{"2024-02-29 12:34:56.789012","1969-12-31 23:59:59.999999",1500-01-01,"0044-03-15 BC",12345-01-01,infinity,-infinity}'),
  ('timestamp0', 'timestamp(0)', '{"2024-02-29 12:34:56"}'),
  ('timestamp3', 'timestamp(3)', '{"2024-02-29 12:34:56.789","1969-12-31 23:59:59.999",infinity,-infinity}'),
  ('timestamptz', 'timestamptz', '{"2024-02-29 12:34:56.789012+02","2024-01-01 00:00+00","2024-01-01 00:00:00.12+00","1500-01-01 00:00+00","0044-03-15 00:00+00 BC","12345-01-01 00:00+00",infinity,-infinity}'),
  ('timestamptz0', 'timestamptz(0)', '{"2024-02-29 12:34:56+02"}'),
  ('timestamptz3', 'timestamptz(3)', '{"2024-02-29 12:34:56.7+02"}'),
  ('interval', 'interval', '{0,04:05:06.78,"1 year 2 months 3 days 04:05:06.78","-1 year -2 months 3 days -04:05:06.000001",-00:00:00.5,100:00}'),
  ('uuid', 'uuid', '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}'),
  ('json', 'json', ARRAY['{"b": 1,  "a": [1.50, null]}', 'null', '"text"']),
  ('jsonb', 'jsonb', ARRAY['{"b": 1,  "a": [1.50, null]}', 'null', '"text"']),
  ('jsonpath', 'jsonpath', ARRAY['$.a[*]']),
  ('xml', 'xml', ARRAY['<a b="c">d</a>']),
  ('inet', 'inet', '{192.0.2.1,192.0.2.1/24,2001:db8::1}'),
  ('cidr', 'cidr', '{192.0.2.0/24}'),
  ('macaddr', 'macaddr', '{08:00:2b:01:02:03}'),
  ('macaddr8', 'macaddr8', '{08:00:2b:01:02:03:04:05}'),
  ('point', 'point', ARRAY['(1.5,-2)']),
  ('line', 'line', ARRAY['{1,2,3}']),
  ('lseg', 'lseg', ARRAY['[(0,0),(1,1)]']),
  ('box', 'box', ARRAY['(1,1),(0,0)']),
  ('path', 'path', ARRAY['[(0,0),(1,1),(2,0)]', '((0,0),(1,1),(2,0))']),
  ('polygon', 'polygon', ARRAY['((0,0),(1,1),(2,0))']),
  ('circle', 'circle', ARRAY['<(1,2),3>']),
  ('tsvector', 'tsvector', ARRAY['a:1 fat:2B']),
  ('tsquery', 'tsquery', ARRAY['fat & !cat']),
  ('int4range', 'int4range', ARRAY['[1,5)', 'empty', '(,3)']),
  ('int8range', 'int8range', ARRAY['[1,9223372036854775807)']),
  ('numrange', 'numrange', ARRAY['(1.10,2.5]']),
  ('daterange', 'daterange', ARRAY['[2024-01-01,2024-03-01)']),
  ('tsrange', 'tsrange', ARRAY['[2024-01-01 10:00,infinity)']),
  ('tstzrange', 'tstzrange', ARRAY['[2024-01-01 10:00+02,)']),
  ('int4multirange', 'int4multirange', ARRAY['{[1,3),[5,7)}']),
  ('int8multirange', 'int8multirange', ARRAY['{}']),
  ('nummultirange', 'nummultirange', ARRAY['{[1.5,3]}']),
  ('datemultirange', 'datemultirange', ARRAY['{[2024-01-01,)}']),
  ('tsmultirange', 'tsmultirange', ARRAY['{[2024-01-01,)}']),
  ('tstzmultirange', 'tstzmultirange', ARRAY['{[2024-01-01 00:00+00,)}']),
  ('pg_lsn', 'pg_lsn', '{16/B374D848}'),
  ('pg_snapshot', 'pg_snapshot', ARRAY['10:20:10,14']),
  ('tid', 'tid', ARRAY['(1,2)']),
  ('xid', 'xid', '{42}'),
  ('xid8', 'xid8', '{42}'),
  ('cid', 'cid', '{42}'),
  ('regclass', 'regclass', '{pg_class}'),
  ('regtype', 'regtype', '{integer}'),
  ('enum', 'mood', '{sad,"so, so"}'),
  ('composite', 'pair', ARRAY['(1,"a b")']),
  ('domain_numeric', 'price', '{12.50}'),
  ('domain_timestamp', 'moment', '{"2024-02-29 12:34:56.789"}'),
  ('hstore', 'hstore', ARRAY['a=>1, "b c"=>NULL', '']),
  ('ltree', 'ltree', '{a.b.c}'),
  ('citext', 'citext', '{MiXed}');

-- A row has one value, which its key names, so that a difference shows by itself.
DO $$
BEGIN
  EXECUTE (SELECT format('CREATE TABLE every_type (id text PRIMARY KEY, %s)',
                         string_agg(format('%I %s, %I %2$s[]', name, type, name || '_array'), ', '))
           FROM samples);
END $$;

CREATE PROCEDURE insert_samples(phase text) LANGUAGE plpgsql AS $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    SELECT format('INSERT INTO every_type (id, %I) VALUES (%L, %s)',
                  field, concat_ws(' ', phase, field, number), value)
    FROM samples, unnest(texts) WITH ORDINALITY AS sample (text, number),
         LATERAL (VALUES (name, format('%L::%s', text, type)),
                         (name || '_array', format('ARRAY[%L::%s, NULL]', text, type))) AS v (field, value)
  LOOP
    EXECUTE statement;
  END LOOP;
  INSERT INTO every_type (id, int4_array) VALUES
    (phase || ' int4_array empty', '{}'),
    (phase || ' int4_array nested', '{{1,2},{3,4}}'),
    (phase || ' int4_array bounds', '[0:1]={1,2}');
END $$;
CALL insert_samples('snapshot');

CREATE TABLE keyed (n int NOT NULL, b text, a int, note text, PRIMARY KEY (a, b));
CREATE TABLE whole (id int PRIMARY KEY, n int NOT NULL, large text);
CREATE TABLE toasted (id int PRIMARY KEY, n int, large text, bytes bytea, document jsonb,
                      texts text[], numbers int[], pairs hstore);
CREATE TABLE indexed (id int PRIMARY KEY, code text NOT NULL UNIQUE, n int);
CREATE TABLE shifted (place int PRIMARY KEY DEFERRABLE, note text, at timestamptz);
CREATE TABLE keyless (n int, note text);
CREATE TABLE emptied (id int PRIMARY KEY);
CREATE TABLE defaults (id serial PRIMARY KEY, n int DEFAULT 7, note text NOT NULL DEFAULT 'none');
CREATE TABLE "Odd name" ("Key" int PRIMARY KEY, "a b" text);
CREATE TABLE finish (id int PRIMARY KEY);

ALTER TABLE whole REPLICA IDENTITY FULL, ALTER large SET STORAGE EXTERNAL;
ALTER TABLE toasted ALTER large SET STORAGE EXTERNAL, ALTER bytes SET STORAGE EXTERNAL,
  ALTER document SET STORAGE EXTERNAL, ALTER texts SET STORAGE EXTERNAL,
  ALTER numbers SET STORAGE EXTERNAL, ALTER pairs SET STORAGE EXTERNAL;
ALTER TABLE indexed REPLICA IDENTITY USING INDEX indexed_code_key;
ALTER TABLE shifted REPLICA IDENTITY FULL;
ALTER TABLE keyless REPLICA IDENTITY FULL;

INSERT INTO keyed SELECT i, 'k' || i, i, NULL FROM generate_series(1, 8) i;
INSERT INTO shifted SELECT i, 'n' || i / 2, '2026-01-01' FROM generate_series(1, 6) i;
INSERT INTO emptied VALUES (1);
INSERT INTO finish VALUES (1);

CREATE PUBLICATION feed FOR TABLE every_type, keyed, whole, toasted, indexed, keyless, emptied,
  shifted, defaults, "Odd name", finish;

-- The job's sessions start with formats that lose or garble values, in rows and in definitions.
-- setup
CREATE TABLE t (id int PRIMARY KEY, f float8 DEFAULT '0.30000000000000004' CHECK (f <> '0.10000000000000002'),
                day date CHECK (day <> '2025-03-04'), span interval CHECK (span <> '-1 day -2 hours'),
                v text CHECK (v <> 'é\😀'), list text[] CHECK (list <> '{NULL}'), at timestamptz);
CREATE INDEX ON t (id) WHERE f > '0.10000000000000002' AND at > '2025-03-04 00:00+00' AND v <> 'a\b';
INSERT INTO t SELECT g, g / 7.0, date '2025-04-01' + g, '-1 day +2 hours', '😀\', '{NULL,a}', '2025-03-04 02:00+00' FROM generate_series(1, 20) g;
DO $$
DECLARE
    setting text;
BEGIN
    FOREACH setting IN ARRAY ARRAY[
        'DateStyle = ''SQL, DMY''', 'IntervalStyle = sql_standard', 'TimeZone = ''Asia/Kolkata''',
        'extra_float_digits = -10', 'bytea_output = escape', 'client_encoding = LATIN1', 'array_nulls = off',
        'standard_conforming_strings = off', 'backslash_quote = off', 'quote_all_identifiers = on',
        'transform_null_equals = on', 'search_path = nowhere', 'xmloption = document'] LOOP
        EXECUTE format('ALTER DATABASE %I SET %s', current_database(), setting);
    END LOOP;
END $$;
-- during
UPDATE t SET f = f / 3 WHERE id < 10
-- after
INSERT INTO t (id, f, day) VALUES (30, 0.1, '2025-04-03')
INSERT INTO t (id, f) VALUES (31, '0.10000000000000002')
INSERT INTO t (id, day) VALUES (32, '2025-03-04')
INSERT INTO t (id, span) VALUES (33, '-1 day -2 hours')
INSERT INTO t (id, v) VALUES (34, 'é\😀')
INSERT INTO t (id, list) VALUES (35, '{NULL}')
INSERT INTO t (id) VALUES (36) RETURNING f

-- setup
CREATE TABLE t (id int PRIMARY KEY, v text, padded char(5), one "char", label name, raw bytea, bits varbit,
                page xml, doc json, tree jsonb, path jsonpath, words tsvector, search tsquery);
INSERT INTO t VALUES
    (1, E'tab\there\nline\r\\N \\. "q" é 😀', 'a', '\377', 'name', '\x00ff5c', '101', 'a fragment <b/>',
     '{"a":  1, "a": "\u0000"}', '{"n": 1.50}', '$.a[*] ? (@ > 1)', $$'it''s':1A,3 'b c':2$$, 'a <2> !(b | c:*)'),
    (2, '', '', '', '', '', '', '<?xml version="1.1" standalone="yes"?><!DOCTYPE a><a/>', 'null', 'null', '$', '', ''),
    (3, '\N', NULL, NULL, NULL, NULL, NULL, '', NULL, NULL, NULL, NULL, NULL);
-- during
SET client_encoding = LATIN1; SET bytea_output = escape; SET xmloption = document
INSERT INTO t SELECT id + 10, v, padded, one, label, raw, bits, page, doc, tree, path, words, search FROM t
UPDATE t SET padded = 'b' WHERE id = 1

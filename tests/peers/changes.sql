CALL insert_samples('insert');

INSERT INTO keyed SELECT i, 'é' || i, i, 'new' FROM generate_series(9, 16) i;
UPDATE keyed SET n = -n WHERE a % 2 = 0;
UPDATE keyed SET a = a + 100 WHERE a % 3 = 0;
DELETE FROM keyed WHERE a % 5 = 0;

INSERT INTO whole SELECT i, 0, repeat('x', 3000) FROM generate_series(1, 3) i;
UPDATE whole SET n = 1 WHERE id = 1;
UPDATE whole SET id = 4 WHERE id = 2;
DELETE FROM whole WHERE id = 3;

INSERT INTO toasted
SELECT i, 0, large, large::bytea, to_jsonb(large), ARRAY[large], array_fill(7, '{750}'), hstore('k', large)
FROM generate_series(1, 3) i, repeat('x', 3000) large;
UPDATE toasted SET n = 1 WHERE id = 1;
UPDATE toasted SET id = 4 WHERE id = 2;
DELETE FROM toasted WHERE id = 3;

INSERT INTO indexed VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 0), (4, 'd', 0);
UPDATE indexed SET n = 1 WHERE id = 1;
UPDATE indexed SET code = 'z' WHERE id = 2;
UPDATE indexed SET id = 5 WHERE id = 3;
DELETE FROM indexed WHERE id = 4;

UPDATE shifted SET place = place + 1;
UPDATE shifted SET place = 9 - place;

INSERT INTO keyless VALUES (1, 'a'), (2, NULL);
UPDATE keyless SET note = 'b' WHERE n = 1;
DELETE FROM keyless WHERE n = 2;

INSERT INTO emptied VALUES (2);
TRUNCATE emptied;
INSERT INTO emptied VALUES (3);

INSERT INTO defaults DEFAULT VALUES;
INSERT INTO defaults (n, note) VALUES (1, 'given'), (NULL, 'null');
DELETE FROM defaults WHERE id = 2;

INSERT INTO "Odd name" VALUES (1, 'a');

INSERT INTO finish VALUES (2);

-- A domain whose check reads a table that only the coordinator has.
-- setup
CREATE TABLE banned (word text);
INSERT INTO banned VALUES ('spam');
CREATE FUNCTION is_allowed(text) RETURNS boolean STABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN NOT EXISTS (SELECT FROM public.banned WHERE word = $1); END';
CREATE DOMAIN dish AS text CHECK (is_allowed(VALUE));
CREATE TYPE meal AS (main dish, price int);
CREATE TABLE t (id int PRIMARY KEY, dish dish, sides dish[], meal meal, note text);
INSERT INTO t SELECT g, 'ham', '{egg}', '(ham,1)', 'tea' FROM generate_series(1, 20) g;
-- during
UPDATE t SET dish = 'egg', sides = '{ham}' WHERE id = 1
-- after
INSERT INTO t VALUES (21, 'egg', '{ham}', '(egg,2)', 'tea')
INSERT INTO t VALUES (22, 'spam')
INSERT INTO t (id) VALUES (23)
UPDATE t SET dish = 'bean' WHERE id = 2
UPDATE t SET sides = '{bean}' WHERE id = 2
UPDATE t SET sides = '{spam}' WHERE id = 2
UPDATE t SET note = 'milk' WHERE id = 3
SELECT id FROM t WHERE sides = '{bean}'
ALTER TABLE t ADD other dish DEFAULT 'ham'
ALTER TABLE t ADD third dish
ALTER TABLE t ALTER note TYPE dish
ALTER TABLE t ADD bad dish DEFAULT 'spam'
ALTER TABLE t ADD worse dish[] DEFAULT ARRAY['spam']
ALTER TABLE t ADD drink text DEFAULT 'spam'
ALTER TABLE t ALTER drink DROP DEFAULT
ALTER TABLE t ALTER drink TYPE dish
ALTER TABLE t ALTER drink TYPE dish[] USING ARRAY[drink]
ALTER DOMAIN dish RENAME CONSTRAINT dish_check TO allowed
UPDATE t SET dish = drink WHERE id = 4

-- table: "Odd ""Schema"""."it's a {} %s \ table.with a name of sixty-three bytes: ééééé"
-- key: Key "Column"
-- setup
CREATE SCHEMA "Odd ""Schema""";
CREATE TABLE "Odd ""Schema"""."it's a {} %s \ table.with a name of sixty-three bytes: ééééé" (
    "Key ""Column""" int CONSTRAINT "primary; key" PRIMARY KEY,
    "select" text CONSTRAINT "check $$ {}" CHECK ("select" <> '{}\'), "a,b" int, "$1" int);
CREATE INDEX "an index with a name that is as long as a name can be: first 01"
    ON "Odd ""Schema"""."it's a {} %s \ table.with a name of sixty-three bytes: ééééé" ("select");
CREATE INDEX "an index with a name that is as long as a name can be: first 02"
    ON "Odd ""Schema"""."it's a {} %s \ table.with a name of sixty-three bytes: ééééé" ("a,b");
CREATE VIEW v AS TABLE "Odd ""Schema"""."it's a {} %s \ table.with a name of sixty-three bytes: ééééé";
INSERT INTO v SELECT g, 'v', g, g FROM generate_series(1, 30) g;
-- during
UPDATE v SET "select" = 'from' WHERE "a,b" < 9
DELETE FROM v WHERE "$1" = 20
-- after
INSERT INTO v VALUES (40, '{}\')
INSERT INTO v VALUES (1, 'twin')

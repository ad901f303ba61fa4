-- Turns the tables of tables.sql into a target for Debezium's messages.

DROP PUBLICATION feed;
TRUNCATE every_type, keyed, shifted, emptied;

-- The columns that Debezium leaves out.
SELECT format('ALTER TABLE every_type DROP %I', attname)
FROM pg_attribute
WHERE attrelid = 'every_type'::regclass AND attnum > 0 AND (
  attname ~ '^(cid|composite|.*multirange|jsonpath|pg_lsn|pg_snapshot|reg.*|tid|tsquery|xid8?)(_array)?$' OR
  attname ~ '^(domain_.*|interval|money|name|point|varbit.*|xml)_array$')
\gexec

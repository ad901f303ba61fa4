-- The partition key of a randomly distributed table is drawn_key(the table, no_key()). The server
-- accepts only an immutable key that is no constant, and never folds a call that returns a record.
CREATE FUNCTION cleave_internal.no_key() RETURNS record
    LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'cleave_no_key';

CREATE FUNCTION cleave_internal.drawn_key(table_name regclass, no_key record) RETURNS int
    LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'cleave_drawn_key';


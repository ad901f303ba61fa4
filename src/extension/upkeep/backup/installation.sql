-- The server for which the catalog's OIDs hold. pg_upgrade carries this row to another.
CREATE TABLE cleave_internal.installation (
    system_identifier bigint PRIMARY KEY,
    -- The last run of that server that a worker accepted as its coordinator; empty on a copy.
    run text
);
INSERT INTO cleave_internal.installation SELECT system_identifier FROM pg_catalog.pg_control_system();

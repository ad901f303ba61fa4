-- What lets a job end cleanly.

CREATE FUNCTION cleave_internal.set_space_aside(wanted boolean) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_set_space_aside';
REVOKE EXECUTE ON FUNCTION cleave_internal.set_space_aside FROM PUBLIC;

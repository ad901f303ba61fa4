CREATE TABLE cleave_internal.job_swap (
    job_id bigint PRIMARY KEY,
    made_by xid8 NOT NULL
);
-- After the functions and views.
REVOKE EXECUTE ON FUNCTION cleave_internal.set_space_aside FROM PUBLIC;

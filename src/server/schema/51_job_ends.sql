-- What lets a job end cleanly.

-- The transaction of a job's cutover, until the job has ended. Its commit records name the workers
-- that may not have committed it yet.
CREATE TABLE cleave_internal.job_swap (
    job_id bigint PRIMARY KEY,
    made_by xid8 NOT NULL
);

CREATE FUNCTION cleave_internal.set_space_aside(wanted boolean) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_set_space_aside';
REVOKE EXECUTE ON FUNCTION cleave_internal.set_space_aside FROM PUBLIC;

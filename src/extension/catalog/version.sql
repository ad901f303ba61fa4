\echo Use "CREATE EXTENSION cleave" or "ALTER EXTENSION cleave UPDATE" to load this file. \quit

-- A package's files are on disk at once, and its library is loaded only by a restart.
DO $$
DECLARE
    files text := (SELECT extversion FROM pg_extension WHERE extname = 'cleave');
    loaded text := current_setting('cleave.version', true);
BEGIN
    IF loaded <> files THEN
        RAISE 'cannot install version % of cleave while the server has loaded version %', files, loaded
            USING ERRCODE = '55CL4', HINT = 'Restart the server, so that it loads the new library.';
    END IF;
END
$$;


-- After the functions and views.
REVOKE EXECUTE ON FUNCTION cleave.refresh_workers FROM PUBLIC;

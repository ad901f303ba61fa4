-- After the functions and views.
GRANT SELECT ON cleave.errands TO PUBLIC;
REVOKE EXECUTE ON FUNCTION cleave.abandon_errands FROM PUBLIC;

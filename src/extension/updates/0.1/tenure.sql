ALTER TABLE cleave_internal.installation ADD run text;
-- After the functions and views.
REVOKE EXECUTE ON FUNCTION cleave.take_over, cleave.create_restore_point FROM PUBLIC;

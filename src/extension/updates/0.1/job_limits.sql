ALTER TABLE cleave_internal.job ADD limits text NOT NULL DEFAULT '';

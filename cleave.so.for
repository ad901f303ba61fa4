/tmp/pg/18/bin build/dev

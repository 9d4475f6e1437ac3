"""Every question that operators ask of the database. These modules only read, and hold all of the SQL in `odf.app`."""

"""Reading users' tables, times and periods."""

"""The event log, and the SQLite and PostgreSQL stores that hold it."""

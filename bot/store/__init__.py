"""The database. The only importer of SQLAlchemy."""

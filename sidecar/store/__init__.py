"""The SQLite database: log, spend, sticky models and private marks."""

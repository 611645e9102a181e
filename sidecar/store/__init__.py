"""The SQLite database: log, spend, pins and private marks."""

"""The one reader of CSV, TSV, JSONL and JSON tables, which can also write them back, wider.

Each row keeps its own text, so that what comes back differs only by what was added.
"""

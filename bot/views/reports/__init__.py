"""The answers to the commands that ask about the cluster.

The module for a command offers up to three forms: `page` for people, `data` for JSON and `csv_table` for CSV. Scripts
depend on the JSON fields and the CSV columns, so those keep their names. After a change to a type that `data` returns,
run `python -m tools.json_schema`, which writes the schemas in schema/ from those types.
"""

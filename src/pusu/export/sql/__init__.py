"""A model as a SQL query. `statement.py` writes the whole of it."""

"""DuckDB, which holds a projection of the streams that can be deleted and rebuilt."""

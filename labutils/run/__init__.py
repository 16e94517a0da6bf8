"""Run a reader's program, record what it did, and judge the record."""

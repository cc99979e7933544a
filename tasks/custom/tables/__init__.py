"""Tables that users write: CSV, TSV and JSON Lines, and the values in their cells."""

"""Files, object stores, SQL and memory. This stage hands on a Source."""

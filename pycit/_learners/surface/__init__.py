"""The automatic regression: search for the terms that the data support, then fit them by ridge."""

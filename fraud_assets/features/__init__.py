"""Row features in SQL; card and merchant history in Polars."""

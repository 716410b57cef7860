"""The read-only web page, and the JSON API behind it."""

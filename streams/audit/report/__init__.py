"""A period or a what-if as one HTML file, and its resource-hours as CSV."""

"""Elastic resource pools and gang admission, after Peloton."""

"""Nodes, their pods, and whether a gang fits on them."""

"""A gang's way through both gates, and what can end its run."""

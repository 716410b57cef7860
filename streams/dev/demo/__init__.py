"""A small simulated cluster that acts on the decisions, and the services that it needs."""

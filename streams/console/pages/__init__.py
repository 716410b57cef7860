"""What the API answers about a cluster: each is a function of a replica and a query."""

"""The Faust app, its shards, the commit and the metrics."""

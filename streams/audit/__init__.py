"""The past, found by deciding the journal again. Nothing is written to Kafka."""

"""CPU suppression eviction, after Katalyst."""

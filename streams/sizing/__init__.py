"""The cheapest pool of equal nodes that holds a set of pods."""

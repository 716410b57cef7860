"""Queues, cohorts and preemption, after Kueue."""

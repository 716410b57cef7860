"""Sluicegate decides who may run on a shared compute cluster and who must leave."""

__version__ = "0.1.0"

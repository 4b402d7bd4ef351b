"""Answering a query: filter, plan, rank, explain."""

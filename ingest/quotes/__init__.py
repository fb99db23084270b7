"""Vendors' prices, kept under the vendors' own symbols, and the price rows that are derived from them.

Whose a price is, and what it was as traded, can depend on files that come later. So the workspace keeps the
quotes, and every ingest derives their rows of `prices` afresh: the order of the runs does not matter.
"""

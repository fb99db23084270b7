"""Everything that imports Feast: its objects, its two stores, and reading history through it."""

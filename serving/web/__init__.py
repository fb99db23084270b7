"""The HTTP API and the page. Importing any of this imports FastAPI."""

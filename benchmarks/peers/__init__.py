"""The peers that run in an environment of their own. Each prints its seconds and its answer as JSON."""

"""The walk-forward test: yearly refits beside baselines, their statistics and the report."""

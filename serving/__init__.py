"""Online store and model bundle to scores. Nothing here imports torch or Feast."""

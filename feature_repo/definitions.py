"""Steelyard's entities, feature views and feature service, where `feast apply` looks for them."""

from pathlib import Path

from steelyard.feature_repo.feast_plugin.objects import objects_of_repo

globals().update(objects_of_repo(Path(__file__).resolve().parent))

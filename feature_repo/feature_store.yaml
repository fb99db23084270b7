project: steelyard
provider: local
registry: registry.db
offline_store:
  type: steelyard.feature_repo.feast_plugin.offline.ReleaseOfflineStore
online_store:
  type: steelyard.feature_repo.feast_plugin.online.PackedOnlineStore
entity_key_serialization_version: 3

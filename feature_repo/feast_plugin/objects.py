"""The catalogue as Feast entities, feature views and a feature service."""

from pathlib import Path

from feast import Entity, FeatureService, FeatureView, Field, FileSource, RepoConfig, ValueType
from feast.types import Float32, Int32, String

from ...core.workspace import Workspace, is_workspace
from ..catalogue import VIEWS
from ..releases import Schema, open_release, schema_of

SERVICE = "steelyard"
SOURCE = "published_features"
OWNER = "steelyard"
_TYPES = {"Float32": Float32, "Int8": Int32}


class PublishedSource(FileSource):
    """Its path is a placeholder, for which the offline store puts the published release's file."""

    def validate(self, config: RepoConfig) -> None:
        pass


def feast_objects(schema: Schema) -> dict[str, Entity | FeatureView | FeatureService]:
    company = Entity(name="company", join_keys=["company_id"], value_type=ValueType.STRING)
    month = Entity(name="month", value_type=ValueType.STRING, description="YYYY-MM; online also `latest`")
    source = PublishedSource(name=SOURCE, path="features.parquet", timestamp_field="event_timestamp")
    keys = [Field(name=entity.join_key, dtype=String) for entity in (company, month)]
    views = {
        view: FeatureView(
            name=view,
            entities=[company, month],
            schema=keys + [Field(name=name, dtype=_TYPES[dtype]) for name, dtype in features.items()],
            source=source,
            owner=OWNER,
        )
        for view, features in schema.items()
    }
    service = FeatureService(name=SERVICE, features=list(views.values()))
    return {"company": company, "month": month, **views, "service": service}


def objects_of_repo(folder: Path) -> dict[str, Entity | FeatureView | FeatureService]:
    """The objects of the folder's published release, or the default ones if it has none."""
    published = is_workspace(folder) and Workspace(folder).state.release
    return feast_objects(open_release(Workspace(folder)).record.views if published else schema_of(VIEWS))

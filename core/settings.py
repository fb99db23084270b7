"""The settings in a workspace's `steelyard.toml`."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from .errors import SteelyardError, describe


class Section(BaseModel):
    """A table of a TOML file that users write: unknown keys and wrong types are errors."""

    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, allow_inf_nan=False, hide_input_in_errors=True
    )


class DataSettings(Section):
    filing_lag_months: int = Field(3, ge=1, le=24, description="Wait for a statement with no filing date")
    stale_months: int = Field(18, ge=1, le=120, description="Ignore periods that ended longer ago than this")
    carry_months: int = Field(12, ge=0, le=120, description="Carry a missing feature forward this long")


class UniverseSettings(Section):
    min_listed_months: int = Field(36, ge=0, le=1200, description="Months that a member has been public")
    min_market_cap: float = Field(100e6, ge=0, description="Dollars, when the index stands at index_base")
    index_base: float = Field(1073.87, gt=0, description="The S&P 500's close for January 2010")


class FeatureSettings(Section):
    extended: bool = Field(False, description="Add volatility, EV yield, dividend yield, size and sector")
    extras: bool = Field(False, description="Add the columns of your extras table")


class ModelSettings(Section):
    horizon_months: int = Field(12, ge=1, le=120, description="How far ahead the label looks")
    trials: int = Field(12, ge=0, description="Optuna trials; 0 uses the default hyperparameters")
    max_epochs: int = Field(30, ge=1, description="The longest that one fit may run")
    patience: int = Field(6, ge=1, description="Stop after this many epochs without a better validation IC")
    ensemble_size: int = Field(8, ge=1, le=50, description="Networks averaged, each from its own seed")
    by_sector: bool = Field(False, description="A model for each sector; turns on features.extended")
    seed: int = Field(0, ge=0, lt=2**31, description="The same data and seed give the same model")


class OnlineSettings(Section):
    months: int = Field(13, ge=1, description="Months of features kept in the online store")
    # It may hold a password, so it is left out of every dump and repr.
    url: str = Field(
        "", exclude=True, repr=False, description="redis://HOST:PORT/DB; empty keeps a SQLite file here"
    )

    @field_validator("url")
    @classmethod
    def _is_redis(cls, url: str) -> str:
        if url and not re.fullmatch(r"(rediss?://[^/?#]+(/\d*)?|unix://[^/?#]*/[^?#@]+)(\?[^#@]*)?", url):
            raise ValueError(
                "write redis://[USER:PASSWORD@]HOST:PORT/DB, or rediss:// for TLS, "
                "with any / ? # or % in the password percent-encoded"
            )
        return url


class Settings(Section):
    data: DataSettings = DataSettings()
    universe: UniverseSettings = UniverseSettings()
    features: FeatureSettings = FeatureSettings()
    model: ModelSettings = ModelSettings()
    online: OnlineSettings = OnlineSettings()

    @property
    def extended(self) -> bool:
        """Whether the `extended` view is in use: sector models find a company's sector in it."""
        return self.features.extended or self.model.by_sector

    def of_release(self) -> dict[str, Any]:
        """The settings that features and labels depend on."""
        kept = self.model_dump(include={"data": True, "universe": True, "model": {"horizon_months"}})
        return kept | {"features": {"extended": self.extended, "extras": self.features.extras}}

    def to_toml(self) -> str:
        lines = ["# Steelyard settings. A key that is left out takes its default."]
        for name, section in self:
            lines += ["", f"[{name}]"]
            for key, field in type(section).model_fields.items():
                # JSON's values are TOML's, but for surrogate pairs and a bare DEL.
                value = json.dumps(getattr(section, key), ensure_ascii=False).replace("\x7f", "\\u007f")
                lines.append(f"{key} = {value}  # {field.description}")
        return "\n".join(lines) + "\n"


Document = TypeVar("Document", bound=Section)


def read_toml(path: Path, model: type[Document]) -> Document:
    try:
        return model.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise SteelyardError(f"{path} is not valid TOML: {error}") from error
    except ValidationError as error:
        raise SteelyardError(f"{path}: {describe(error)}") from error

"""All that brings an earlier checkpoint format up to date. A field that a format lacks has its default."""

from typing import Any

from .errors import Refusal

FORMAT_VERSION = 4
# Format 2 stored a hash and the held-out scores of each training series. They are not loaded, and so not saved again.
RETIRED_TENSORS = [r"summary\.seen_(keys|scores)$"]


def check_format(version: int) -> None:
    """Refuse a checkpoint of a later release."""
    if version > FORMAT_VERSION:
        raise Refusal(
            f"This checkpoint has format version {version}, and this release of hf_instructts reads up to version "
            f"{FORMAT_VERSION}. Upgrade hf_instructts."
        )


def migrate_domain(fields: dict[str, Any], version: int) -> dict[str, Any]:
    """The fields of one domain of a classifier."""
    if version < 2 and (fitted_on := fields["quantizer"].get("fitted_on")):  # only the quantizer named the columns
        columns = {name: fitted_on.get(name) for name in ("label_column", "group_column")}
        quantizer = fields["quantizer"] | {"fitted_on": migrate_fitted_on(fitted_on, version)}
        return columns | fields | {"quantizer": quantizer}
    return fields


def migrate_fitted_on(fitted_on: dict[str, Any] | None, version: int) -> dict[str, Any] | None:
    """The columns and labels that a quantizer's summary was fitted to."""
    if version < 2 and fitted_on:  # it had a hash of all the rows, and no labels
        return {name: value for name, value in fitted_on.items() if name != "fingerprint"}
    return fitted_on


def migrate_features(features: list[list[str]] | None) -> list[list[str]]:
    """The parts of a quantizer's features, which formats 1 and 2 did not name."""
    views = ("shape", "change", "standardised", "level")
    return features or [
        *([kind, view] for kind in ("shares", "sizes", "wins") for view in views),
        ["steps", "statistics"],
    ]


def editor_has_jumps(version: int) -> bool:
    """Whether a trained editor has the earlier networks: no events, and a shortcut that jumps along the flow."""
    return version < 4


def migrate_roles(roles: list[str]) -> list[str]:
    """The ready editor's word roles, which formats 1 and 2 name by one letter."""
    names = dict(a="amount", s="small", l="large", w="place", p="period", d="duration", n="count", c="channel")
    return [names.get(role, role) for role in roles]

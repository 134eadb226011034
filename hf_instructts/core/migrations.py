"""All that brings an earlier checkpoint format up to date. A field that a format lacks has its default."""

from typing import Any

from .errors import Refusal

FORMAT_VERSION = 2


def check_format(version: int) -> None:
    """Refuse a checkpoint of a later release."""
    if version > FORMAT_VERSION:
        raise Refusal(
            f"This checkpoint has format version {version}, and this release of hf_instructts reads up to version "
            f"{FORMAT_VERSION}. Upgrade hf_instructts."
        )


def migrate_domain(fields: dict[str, Any], version: int) -> dict[str, Any]:
    """The fields of one domain of a classifier."""
    if version < 2:  # only the quantizer named the columns
        fitted_on = fields["quantizer"].get("fitted_on") or {}
        fields = {name: fitted_on.get(name) for name in ("label_column", "group_column")} | fields
    return fields

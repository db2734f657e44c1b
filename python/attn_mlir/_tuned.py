"""The schedules that the tuner found best, kept beside the kernel cache."""

import json
from pathlib import Path
from typing import NamedTuple

from attn_mlir import _cache
from attn_mlir._capi import Device
from attn_mlir._ir import Variant

_FORMAT_VERSION = 1
# Each format has its own file, so that no release overwrites one that it cannot read.
_FILE_NAME = f"schedules-v{_FORMAT_VERSION}.json"


def path() -> Path:
    return _cache.directory() / _FILE_NAME


def _name_fields(record: NamedTuple) -> dict[str, object]:
    """Leaves out those with their defaults, so that a new field changes no stored key."""
    defaults = record._field_defaults
    return {n: x for n, x in record._asdict().items() if n not in defaults or x != defaults[n]}


def _key(variant: Variant, device: Device) -> str:
    """Leaves out what has no bearing on the best schedule."""
    general = variant._replace(
        options=variant.options._replace(scale=None, bottom_right=False),
        segment_ids=("int32",) if variant.segment_ids or variant.offsets else (),
        offsets=(),
        has_dlse=False,
    )
    fields = _name_fields(general) | {"options": _name_fields(general.options)}
    return f"{device.name}, {device.target}: {json.dumps(fields, sort_keys=True)}"


def _load() -> dict[str, str]:
    try:
        document = json.loads(_cache.read(_FILE_NAME))
        return dict(document["schedules"]) if document["version"] == _FORMAT_VERSION else {}
    except (OSError, ValueError, TypeError, KeyError):
        return {}


def find(variant: Variant, device: Device) -> str | None:
    return _load().get(_key(variant, device))


def save(variant: Variant, device: Device, schedules: str | None) -> None:
    """With None, the compiler's defaults apply again."""
    entries = _load()
    entries.pop(_key(variant, device), None)
    if schedules is not None:
        entries[_key(variant, device)] = schedules
    document = {"version": _FORMAT_VERSION, "schedules": entries}
    _cache.write(_FILE_NAME, json.dumps(document, indent=1).encode())

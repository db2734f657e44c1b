"""The schedules that the tuner starts from, and the steps that it may take."""

import re
from collections.abc import Iterator

from attn_mlir import _tools
from attn_mlir.runtime.variants import Variant

Schedules = dict[str, dict[str, str]]
"""Each kernel's fields, as `#tile.schedule` spells them."""

_SWITCH = ("false", "true")

# Fields that only make sense together change together.
_GPU_STEPS: dict[tuple[str, ...], list[tuple[object, ...]]] = {
    ("rows", "groups", "blocks"): [
        *((rows, groups, 1) for rows, groups in [(64, 1), (64, 2), (128, 2), (192, 3), (256, 2)]),
        *((256, 4, 1), (64, 1, 2), (64, 1, 3)),
    ],
    ("columns",): [(n,) for n in (32, 48, 64, 80, 96, 112, 128, 160, 176, 192)],
    ("rows", "groups", "columns", "stages", "store_panels"): [
        (128, 2, 128, 2, 2),
        (192, 3, 64, 3, 1),
        (192, 3, 80, 2, 1),
    ],
    ("set_kib",): [(2048,), (8192,), (32768,)],
    ("stages",): [(2,), (3,), (4,)],
    ("exchange_stages",): [(1,), (2,)],
    ("prefetched",): [(0,), (1,), (2,)],
    ("prefetched", "stages"): [(2, 2), (1, 3)],
    ("prefetched", "exchange_stages"): [(2, 1), (1, 2)],
    ("rotate",): [(0,), (1,), (2,)],
    ("store_panels",): [(0,), (1,), (2,)],
    ("bulk_sums", "store_panels", "prefetched"): [("true", 2, 1), ("false", 1, 0)],
    ("lead",): [(0,), (1,), (2,)],
    ("rotate", "lead", "exchange_stages"): [(8, 2, 2), (0, 1, 1)],
    ("folds",): [(value,) for value in _SWITCH],
    ("loader_registers",): [(24,), (40,)],
    ("guess",): [(value,) for value in _SWITCH],
    ("turns",): [(value,) for value in _SWITCH],
    ("reverse",): [(value,) for value in _SWITCH],
}
_SYNCHRONOUS_STEPS: dict[tuple[str, ...], list[tuple[object, ...]]] = {
    ("rows", "groups"): [(32, 2), (64, 4), (64, 8), (128, 4), (128, 8), (256, 8)],
    ("columns",): [(n,) for n in (16, 32, 48, 64, 96, 128)],
    ("stages",): [(1,), (2,)],
    ("in_registers",): [(0,), (1,), (2,)],
    ("lead",): [(0,), (2,)],
}
_TILE_STEPS: dict[tuple[str, ...], list[tuple[object, ...]]] = {
    ("rows",): [(n,) for n in (16, 32, 64, 96, 128, 256)],
    ("columns",): [(n,) for n in (32, 64, 96, 128, 256)],
}

# The `finish` kernel has no schedule of its own.
_TUNABLE = ("forward", "backward", "backward_q", "prepare")


def defaults(variant: Variant, target: str) -> Schedules:
    """Reads the compiler's choices from the IR that it makes."""
    converted = _tools.transform(variant.build(), f"--convert-attn-to-tile=target={target}")
    launches = re.findall(r'tile\.launch "(\w+)" items .*? schedule \S*<(.*?)>', converted)
    return {
        kernel: dict(re.findall(r"(\w+) = (\w+)", fields))
        for kernel, fields in launches
        if kernel in _TUNABLE
    }


def neighbors(schedules: Schedules, target: str) -> Iterator[tuple[str, Schedules]]:
    """All that are one step away, each with a description of its step."""
    for kernel, fields in schedules.items():
        steps = _SYNCHRONOUS_STEPS if fields.get("synchronous") == "true" else _GPU_STEPS
        if target == "cpu" or kernel == "prepare":
            steps = _TILE_STEPS
        for names, choices in steps.items():
            for values in choices:
                change = dict(zip(names, map(str, values), strict=True))
                if fields | change != fields:
                    yield f"{kernel}: {_spell(change)}", schedules | {kernel: fields | change}


def _spell(fields: dict[str, str]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in fields.items())


def spell(schedules: Schedules) -> str:
    """The inside of `tile.schedules`."""
    return ", ".join(f"{name} = #tile.schedule<{_spell(f)}>" for name, f in schedules.items())

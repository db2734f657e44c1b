"""The contract of FP8 attention, for every framework. The names are cuDNN's."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from attn_mlir import _arguments, _custom
from attn_mlir._arguments import Array, Framework

FORWARD_SCALES = ("descale_q", "descale_k", "descale_v", "descale_s", "scale_s", "scale_o")
SCALES = (
    *FORWARD_SCALES,
    *("descale_o", "descale_dO", "descale_dP", "scale_dQ", "scale_dK", "scale_dV", "scale_dP"),
)
FORWARD_AMAXES = ("amax_s", "amax_o")
BACKWARD_AMAXES = ("amax_dQ", "amax_dK", "amax_dV", "amax_dP")

OCP, FNUZ = ("float8_e4m3fn", "float8_e5m2"), ("float8_e4m3fnuz", "float8_e5m2fnuz")
FORMATS = OCP + FNUZ
HALVES = ("bfloat16", "float16")
LARGEST_ACTIVATION = 448.0
"""That of OCP's E4M3, which bounds FNUZ's too."""
# Half of E5M2's, since what is scaled to it is a bound from before rounding.
LARGEST_GRADIENT = 57344.0 / 2
# The product of two scales stays within float32.
LARGEST_EXPONENT = 60
# That of the longest row. Where no row sees a key, the amax is zero.
_LEAST_AMAX_S = 2.0**-30


class Types(NamedTuple):
    """The dtypes that do not follow from q's."""

    out: str
    dout: str = ""
    gradients: str = ""


def count_numbers(is_backward: bool) -> tuple[int, int]:
    """How many scales a kernel takes, and how many amaxes it gives."""
    if is_backward:
        return len(SCALES), len(BACKWARD_AMAXES)
    return len(FORWARD_SCALES), len(FORWARD_AMAXES)


def check_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Returns them without those of `attention` that ask for nothing."""
    given = {name: keywords[name] for name in _custom.Arguments._fields if name in keywords}
    _custom.refuse(_custom.Arguments(**given), "in FP8")
    others = {name: value for name, value in keywords.items() if name not in given}
    _arguments.check_keywords(others, _arguments.KEYWORDS)
    return others


def check_dtype(name: str, dtype: object, allowed: tuple[str, ...]) -> str:
    found = str(dtype).removeprefix("torch.")
    if found not in allowed:
        raise TypeError(f"{name} has dtype {found}, but must have one of {', '.join(allowed)}")
    return found


def check_result_dtype(name: str, dtype: object) -> str:
    return check_dtype(name, dtype, FORMATS + HALVES)


def check_saved(
    framework: Framework, q: Array, v: Array, out: Array, lse: Array, dout: Array
) -> None:
    batch, length, heads, _ = q.shape
    tokens = [batch, length, heads, v.shape[3]]
    for name, array, shape, dtypes in (
        ("out", out, tokens, FORMATS + HALVES),
        ("lse", lse, [batch, heads, length], ("float32",)),
        ("dout", dout, tokens, FORMATS),
    ):
        _arguments.check_array(framework, name, array, [str(size) for size in shape])
        if list(array.shape) != shape:
            raise ValueError(f"{name} has shape {list(array.shape)}, but must have {shape}")
        check_dtype(name, array.dtype, dtypes)


def check_wanted(wanted: str) -> None:
    if not isinstance(wanted, str) or not wanted or set(wanted) - set("qkv"):
        raise ValueError(f"wanted is {wanted!r}, but must have some of the letters q, k and v")


def check_complete(params: Mapping[str, Any], is_backward: bool) -> None:
    names = [name for name in SCALES if name != "scale_o"] if is_backward else FORWARD_SCALES
    if missing := [name for name in names if name not in params]:
        raise ValueError(f"fp8_params lacks {', '.join(missing)}")


def list_scales(framework: Framework, params: Mapping[str, Any], is_backward: bool) -> list[Any]:
    """In the kernels' order, each a number or an array of one element."""
    if not isinstance(params, Mapping):
        raise TypeError(f"fp8_params is a {type(params).__name__}, but must be a dictionary")
    if unknown := [name for name in params if name not in SCALES + BACKWARD_AMAXES]:
        raise ValueError(f"fp8_params has {unknown[0]!r}, but the scales are {', '.join(SCALES)}")
    check_complete(params, is_backward)
    given = {"scale_o": 1.0, **params}
    for name, value in params.items():
        if isinstance(value, framework.array_type):
            check_dtype(name, value.dtype, ("float32",))
            if math.prod(value.shape) != 1:
                raise ValueError(f"{name} has shape {list(value.shape)}, but must be one number")
        elif isinstance(value, bool) or not isinstance(value, (int, float)):
            raise TypeError(
                f"{name} is {value!r}, but must be a {framework.array_name} or a number"
            )
        elif name in SCALES and not 0 < value <= _arguments.LARGEST_F32:
            raise ValueError(f"{name} is {value}, but must be positive, and finite in float32")
    return [given[name] for name in (SCALES if is_backward else FORWARD_SCALES)]


def manage_forward(scales: Sequence[Any], largest: float) -> dict[str, Any]:
    """From those of q, k and v, the scales for a 16-bit result. No weight is above 1."""
    descales = *(1 / scale for scale in scales), 1 / largest
    return dict(zip(FORWARD_SCALES, (*descales, largest, 1.0), strict=True))


def manage_backward(
    forward: Mapping[str, Any], amax_s: Any, dout_scale: Any, dp_scale: Any
) -> dict[str, Any]:
    """The largest weight goes to the top of the format, since in long rows all are small."""
    largest = amax_s.clip(min=_LEAST_AMAX_S)
    found = {
        "scale_s": forward["scale_s"] / largest,
        "descale_s": forward["descale_s"] * largest,
        "descale_dO": 1 / dout_scale,
        "descale_dP": 1 / dp_scale,
        "scale_dP": dp_scale,
    }
    return dict.fromkeys(SCALES, 1.0) | dict(forward) | found


def bound_dp(dout_norm: Any, descale_v: Any, scale: float | None, q: Array, v: Array) -> Any:
    """No dP is larger: it is a weight times scale * dout . (v - out). E5M2 has the range to afford
    the bound, so no amax has to be carried from one step to the next."""
    factor = q.shape[3] ** -0.5 if scale is None else abs(scale)
    return dout_norm * descale_v * (2 * factor * LARGEST_ACTIVATION * math.sqrt(v.shape[3]))

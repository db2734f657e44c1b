"""Asks the compiler what a target accepts. The answer is the one that a compilation would give."""

import numbers
import re
from collections.abc import Collection

from attn_mlir import _arguments, _capi, _custom, _fp8, _ir
from attn_mlir._scalars import Table, Trace

# Stand-ins for the arrays that the features bring.
_TABLES = {
    "bias": Table("bias", "f32", 4),
    "mask": Table("mask", "i1", 4),
    "alibi_slopes": Table("alibi_slopes", "f32", 2),
    "sinks": Table("sinks", "f32", 1),
    "dropout": Table("seed", "i32", 1),
}
FEATURES = ("softcap", *_TABLES, "score_mod", "mask_mod", "bias_gradient", "deterministic")


def _dtype_name(name: str, dtype: object, allowed: Collection[str]) -> str:
    text = dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    if text not in allowed:
        raise TypeError(f"{name} is {dtype!r}, but must be one of {', '.join(allowed)}")
    return text


def _index_dtypes(**dtypes: object) -> tuple[str, ...]:
    """The queries' dtype and, if they have their own, the keys'."""
    (name, dtype), (kv_name, kv_dtype) = dtypes.items()
    if dtype is None and kv_dtype is not None:
        raise ValueError(f"{kv_name} is given, so {name} must be given too")
    return tuple(_dtype_name(n, d, _ir.INTEGER_TYPES) for n, d in dtypes.items() if d is not None)


def _head_size(name: str, size: object) -> int:
    if isinstance(size, bool) or not isinstance(size, numbers.Integral):
        raise TypeError(f"{name} is {size!r}, but must be an integer")
    if not 0 <= int(size) < 1 << 63:
        raise ValueError(f"{name} is {size}, but must be a size that an array can have")
    return int(size)


def _target_name(target: object) -> str:
    if gpu := re.fullmatch(r"cuda(?::(\d{1,9}))?", str(target)):
        return _capi.gpu(int(gpu[1] or 0)).target
    if not str(target).isprintable():
        raise ValueError(f"target is {target!r}, but must be a target's name or a device")
    return str(target)


def _check_features(features: Collection[str]) -> set[str]:
    if isinstance(features, str) or not isinstance(features, Collection):
        raise TypeError(f"features is {features!r}, but must be a list of names")
    for name in features:
        if name not in FEATURES:
            raise ValueError(f"features has {name!r}, but may have only {', '.join(FEATURES)}")
    return {*features, "bias"} if "bias_gradient" in features else set(features)


def _customize(features: set[str]) -> _custom.Custom | None:
    if features <= {"deterministic"}:
        return None
    score, mask = Trace("score_mod"), Trace("mask_mod")
    logit, _, head, *_ = score.arguments()
    *_, i, j = mask.arguments()
    tables = (table for name, table in _TABLES.items() if name in features)
    return _custom.Custom(
        softcap=1.0 if "softcap" in features else None,
        dropout=0.5 if "dropout" in features else 0.0,
        score_mod=score.finish(logit.add(head)) if "score_mod" in features else "",
        mask_mod=mask.finish(i.ne(j)) if "mask_mod" in features else "",
        operands=tuple(_custom.Operand(table, (False,) * table.rank) for table in tables),
    )


def state_call(
    dtype: object,
    head_size: int,
    v_head_size: int | None = None,
    segment_ids: object = None,
    kv_segment_ids: object = None,
    cu_seqlens: object = None,
    kv_cu_seqlens: object = None,
    plan: bool = False,
    features: Collection[str] = (),
) -> tuple[_ir.Variant, _ir.Variant]:
    """The forward and the backward of such a call."""
    _arguments.check_flag("plan", plan)
    used = _check_features(features)
    forward = _ir.Variant(
        _dtype_name("dtype", dtype, _ir.FLOAT_TYPES),
        _head_size("head_size", head_size),
        _head_size("v_head_size", head_size if v_head_size is None else v_head_size),
        group_size=1,
        options=_arguments.Options(),
        segment_ids=_index_dtypes(segment_ids=segment_ids, kv_segment_ids=kv_segment_ids),
        offsets=_index_dtypes(cu_seqlens=cu_seqlens, kv_cu_seqlens=kv_cu_seqlens),
        planned=plan,
        custom=_customize(used),
    )
    if forward.dtype in _fp8.FORMATS:
        forward = forward._replace(fp8=_fp8.Types(*[forward.dtype] * 3))
    if plan and not forward.segment_ids and not forward.offsets:
        raise ValueError("plan is True, so segment_ids or cu_seqlens must be given")
    backward = forward._replace(gradients=(True,) * 3, deterministic="deterministic" in used)
    if forward.custom and "bias_gradient" in used:
        backward = backward._replace(custom=forward.custom._replace(gradients=("bias",)))
    return forward, backward


def why_unsupported(
    target: object,
    dtype: object,
    head_size: int,
    v_head_size: int | None = None,
    *,
    segment_ids: object = None,
    kv_segment_ids: object = None,
    cu_seqlens: object = None,
    kv_cu_seqlens: object = None,
    plan: bool = False,
    features: Collection[str] = (),
    backward: bool = True,
) -> str | None:
    """None if `target` can run such attention, and otherwise the reason. Nothing is compiled.

    `target` is a name such as "gfx942", or a GPU of this machine such as "cuda:0". The ids and
    offsets are given by their dtypes, and a dtype is a framework's or its name. `features`
    names the other arguments of `attention` that the call has.
    """
    _arguments.check_flag("backward", backward)
    indices = segment_ids, kv_segment_ids, cu_seqlens, kv_cu_seqlens
    variants = state_call(dtype, head_size, v_head_size, *indices, plan, features)
    name = _target_name(target)
    for variant in variants[: 1 + backward]:
        try:
            _capi.check_support(_ir.build_module(variant), name)
        except ValueError as error:
            return re.sub(r"^.*?'attn\.[\w.]+' op ", "", str(error).splitlines()[0])
    return None

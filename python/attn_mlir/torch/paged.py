"""Attention over a paged cache, and the writing of new tokens into one."""

from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

from attn_mlir.core import paged
from attn_mlir.core.spec import Arrays, Window
from attn_mlir.runtime import capi, kernels, variants
from attn_mlir.torch import calls, internals, launches, operators
from attn_mlir.torch.framework import CASTABLE, TORCH, check_devices, get_device

_APPENDED = {"tokens": "new", "pool": "cache", "table": "page_table", "offsets": "cu_seqlens"}


def _check_plain(arrays: Arrays, function: str) -> None:
    for name, tensor in arrays.items():
        if hasattr(tensor, "device_mesh"):
            raise TypeError(f"{name} is a DTensor, but {function} takes each rank's local tensors")
    if internals.is_transformed() or internals.is_forward_mode():
        raise ValueError(f"{function} supports neither torch.func's transforms nor forward mode")
    if operators.needs_gradients(arrays):
        name = next(name for name, tensor in arrays.items() if tensor.requires_grad)
        raise ValueError(
            f"{name} requires a gradient, but {function} has none; call it under torch.no_grad()"
        )


class _Replays:
    """Lets a call like an earlier one skip the checks. `names` are those of its arguments."""

    def __init__(self, names: dict[str, str]) -> None:
        self._names = names
        self._launches: dict[Hashable, Any] = {}

    def find(self, given: dict[str, Any], key: Hashable) -> tuple[Any, Arrays] | None:
        if (launch := self._launches.get(key)) is None:
            return None
        return launch, {name: given[self._names.get(name, name)] for name in launch.names}

    def remember(self, given: dict[str, Any], key: Any, arrays: Arrays, launch: Any) -> None:
        def is_given(name: str, tensor: Tensor) -> bool:
            original: Any = given.get(self._names.get(name, name))
            # Flat tokens have gained a batch.
            is_flat = name in ("q", "tokens") and given.get("descale") is None
            return original is tensor or (is_flat and original.dtype == tensor.dtype)

        if calls.OPAQUE not in key and all(is_given(*entry) for entry in arrays.items()):
            if len(self._launches) >= launches.MOST_REMEMBERED:
                self._launches.clear()
            self._launches[key] = launch


_attentions, _appends = _Replays(paged.ARGUMENTS), _Replays(_APPENDED)


def _autocast(given: dict[str, Any], name: str, pool: str) -> dict[str, Any]:
    """A pool cannot be cast, so under autocast the tokens follow it, unless it is FP8."""
    tokens, cache = given[name], given[pool]
    if not (isinstance(tokens, Tensor) and isinstance(cache, Tensor)):
        return given
    device = "cuda" if tokens.is_cuda else "cpu"
    if not (torch.is_autocast_enabled(device) and tokens.dtype in CASTABLE):
        return given
    dtype = cache.dtype if cache.dtype in CASTABLE else torch.get_autocast_dtype(device)
    return given | {name: tokens.to(dtype)}


def _make_key(given: dict[str, Any]) -> tuple[Any, ...]:
    pools = (given[name] for name in ("k_cache", "v_cache") if type(given[name]) is Tensor)
    return *calls.make_key(given), *map(launches.get_misalignment, pools)


def _attend(given: dict[str, Any]) -> Arrays:
    key = None if internals.is_watched() else _make_key(given)
    if key is not None and (found := _attentions.find(given, key)):
        results: Arrays = found[0].run(found[1], drops_lse=not given["return_lse"])
        return results
    if calls.breaks_graph(given):
        return torch.compiler.disable(_attend)(given)  # type: ignore[no-any-return]
    spec, arrays = paged.check_call(TORCH, given)
    _check_plain(arrays, "paged_attention")
    if key is None or not operators.is_direct(arrays):
        return operators.call_operator(spec, arrays)
    launch = launches.find(spec, arrays)
    _attentions.remember(given, key, arrays, launch)
    return launch.run(arrays)


def paged_attention(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    lengths: Tensor,
    page_table: Tensor | None = None,
    cu_seqlens: Tensor | None = None,
    *,
    starts: Tensor | None = None,
    causal: bool = False,
    window: Window | None = None,
    scale: float | None = None,
    softcap: float | None = None,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    alibi_slopes: Tensor | None = None,
    sinks: Tensor | None = None,
    score_mod: Callable[..., Any] | None = None,
    mask_mod: Callable[..., Any] | None = None,
    k_descale: Tensor | float | None = None,
    v_descale: Tensor | float | None = None,
    invariant: bool = False,
    return_lse: bool = False,
) -> Any:
    """`attention` for requests whose keys and values lie in a paged cache. It has no gradient.

    A request's queries are its last tokens. Functions see the request as `b`, and `i` and `j`
    count from its first key. Nothing is read on the host, so a CUDA graph may replay the call with
    other lengths, tables and offsets.

    Args:
        q: [requests, Sq, Hq, Dqk], or [tokens, Hq, Dqk] with `cu_seqlens`.
        k_cache: [pages, page size, Hkv, Dqk], with q's dtype or in FP8.
        v_cache: [pages, page size, Hkv, Dv].
        lengths: [requests]: the count of each one's keys, the new ones included.
        page_table: [requests, most pages]: each one's pages, in order. By default, request `r`
            has the one page `r`.
        cu_seqlens: [requests + 1] offsets that divide the tokens of `q` into requests.
        starts: [requests]: the first key that each one sees.
        bias, mask: They broadcast to [requests, Hq, Sq or tokens, keys]: a row for each of `q`'s,
            and a column for each key of the longest request, or more.
        k_descale, v_descale: What the caches' elements are multiplied by: one number, or [Hkv].

    Returns:
        `out`, shaped like `q` but with Dv, or the pair of it and `lse`. Both are NaN for a request
        whose length is out of range, or that needs a page outside the cache.
    """
    given = {
        "q": q, "k_cache": k_cache, "v_cache": v_cache, "lengths": lengths,
        "page_table": page_table, "cu_seqlens": cu_seqlens, "starts": starts, "causal": causal,
        "window": window, "scale": scale, "softcap": softcap, "bias": bias, "mask": mask,
        "alibi_slopes": alibi_slopes, "sinks": sinks, "score_mod": score_mod, "mask_mod": mask_mod,
        "k_descale": k_descale, "v_descale": v_descale, "invariant": invariant,
        "return_lse": return_lse,
    }  # fmt: skip
    if internals.is_watched() or internals.is_any_autocast_enabled():
        given = _autocast(given, "q", "k_cache")
    return paged.select_results(given, _attend(given))


class _Append:
    """All of an append that stays the same for tensors of the same layouts."""

    def __init__(self, arrays: Arrays) -> None:
        self._device = check_devices(arrays, "pool")
        self._variant = variants.variant_of_append(arrays)
        program = kernels.get_program(self._variant, get_device(self._device))
        self.names = program.parameter_names
        self._arguments = program.encode(arrays, launches.describe_layout)

    def run(self, arrays: Arrays) -> None:
        program = kernels.get_program(self._variant, get_device(self._device))
        encoded = capi.relocate(self._arguments, [arrays[name].data_ptr() for name in self.names])
        program.run(encoded, self._allocate, Tensor.data_ptr, *launches.get_queue(self._device))
        torch.autograd.graph.increment_version(arrays["pool"])

    def _allocate(self, size: int) -> Tensor:
        return torch.empty(size, dtype=torch.uint8, device=self._device)


def _launch_append(*tensors: Tensor | None) -> None:
    names = "pool", "tokens", "lengths", "table", "offsets"
    arrays = {name: t for name, t in zip(names, tensors, strict=True) if t is not None}
    _Append(arrays).run(arrays)


_NAME = "attn_mlir::append"
torch.library.define(
    _NAME,
    "(Tensor(a!) pool, Tensor tokens, Tensor lengths, Tensor? table, Tensor? offsets) -> ()",
    tags=(torch.Tag.pt2_compliant_tag,),
)
torch.library.impl(_NAME, ("cpu", "cuda"), internals.untraced(_launch_append))
torch.library.register_fake(_NAME, lambda *_: None)


def append_to_cache(
    cache: Tensor,
    new: Tensor,
    lengths: Tensor,
    page_table: Tensor | None = None,
    cu_seqlens: Tensor | None = None,
    *,
    descale: Tensor | float | None = None,
) -> None:
    """Writes each request's last keys, or values, into `cache`, in place.

    `new` is shaped like the `q` of the `paged_attention` that follows, and the other arguments are
    that call's too, so `lengths` already counts the new tokens. They are divided by `descale`, and
    saturate if the cache is FP8. A token whose place is not in the cache is dropped.
    """
    given = {
        "cache": cache, "new": new, "lengths": lengths, "page_table": page_table,
        "cu_seqlens": cu_seqlens, "descale": descale,
    }  # fmt: skip
    if internals.is_watched() or internals.is_any_autocast_enabled():
        given = _autocast(given, "new", "cache")
    key = None if internals.is_watched() else calls.make_key(given)
    if key is not None and (found := _appends.find(given, key)):
        found[0].run(found[1])
        return
    arrays = paged.check_append(TORCH, given)
    _check_plain(arrays, "append_to_cache")
    if key is None or not operators.is_direct(arrays):
        optional = arrays.get("table"), arrays.get("offsets")
        torch.ops.attn_mlir.append(cache, arrays["tokens"], arrays["lengths"], *optional)
        return
    launch = _Append(arrays)
    _appends.remember(given, key, arrays, launch)
    launch.run(arrays)

"""Importing this lets Hugging Face Transformers take `attn_implementation="attn_mlir"`."""

from typing import Any

import torch
from torch import Tensor
from transformers.masking_utils import AttentionMaskInterface
from transformers.modeling_utils import AttentionInterface

from attn_mlir._hf_masks import Mask, describe_mask
from attn_mlir.torch import attention, plan_attention, segment_ids_from_positions

__all__: list[str] = []

_NAME = "attn_mlir"

# What some models pass to change their scores, or to choose their keys.
_UNSUPPORTED = ("head_mask", "indices", "block_indices")


def _refuse_unsupported(module: torch.nn.Module, options: dict[str, Any]) -> None:
    asked = [name for name in _UNSUPPORTED if options.get(name) is not None]
    if options.get("output_attentions"):
        asked.append("output_attentions")
    if asked:
        raise ValueError(
            f"{type(module).__name__} asks for {asked[0]}, which {_NAME} does not support;"
            " use attn_implementation='eager'"
        )


def _is_across(module: torch.nn.Module, causal: bool) -> bool:
    """Whether the keys are another sequence's. Models have three ways to say so."""
    return not causal and (
        "CrossAttention" in type(module).__name__
        or bool(getattr(module, "is_cross_attention", False))
        or bool(getattr(module, "is_decoder", False))
    )


def _mask_of(module: torch.nn.Module, given: object, options: dict[str, Any]) -> Mask:
    if isinstance(given, Mask):
        return given
    if given is not None:
        raise ValueError(
            f"{type(module).__name__} was given a dense attention_mask, which {_NAME} does not"
            " support; pass the model a [batch, length] mask, or position_ids"
        )
    # The model built no mask, so its layers say what they want.
    if (causal := options.get("is_causal")) is None:
        causal = getattr(module, "is_causal", not _is_across(module, causal=False))
        # BridgeTower's layers claim to be causal outside a decoder, and eagerly are not.
        causal = causal and getattr(module, "is_decoder", True)
    mask = Mask(causal=bool(causal))
    if size := options.get("sliding_window"):
        mask.narrow_window(size - 1, size - 1)
    return mask


def _ids_from_offsets(offsets: Tensor, batch: int, length: int) -> Tensor:
    """The offsets count through the rows of the batch, one after another."""
    tokens = torch.arange(batch * length, device=offsets.device, dtype=offsets.dtype)
    return torch.searchsorted(offsets, tokens, right=True, out_int32=True).view(batch, length)


def _ids_from_positions(positions: Tensor, is_real: Tensor | None) -> Tensor:
    if is_real is None:
        return segment_ids_from_positions(positions)
    # The position of a padding token is arbitrary, so compare with the real token before it.
    is_real = is_real[:, -positions.shape[1] :]
    places = torch.arange(positions.shape[1], device=positions.device)
    latest_real = torch.where(is_real, places, 0).cummax(1).values
    restarts = is_real[:, 1:] & (positions[:, 1:] <= positions.gather(1, latest_real[:, :-1]))
    restarts &= is_real.gather(1, latest_real[:, :-1])
    return torch.nn.functional.pad(restarts, (1, 0)).cumsum(1, dtype=torch.int32)


def _documents(mask: Mask, batch: int, length: int, options: dict[str, Any]) -> Tensor | None:
    """The queries' document ids, from the most explicit of the ways to give them."""
    if (offsets := options.get("cu_seq_lens_q")) is not None:
        return _ids_from_offsets(offsets, batch, length)
    for ids in (options.get("seq_idx"), mask.documents):
        if ids is not None:
            return ids.expand(batch, length)
    positions = options.get("position_ids", mask.positions)
    if isinstance(positions, Tensor) and positions.shape[1:] == (length,) and length > 1:
        return _ids_from_positions(positions.expand(batch, length), mask.is_real)
    return None


def _segment_ids(
    mask: Mask, q: Tensor, k: Tensor, options: dict[str, Any], is_across: bool
) -> tuple[Tensor | None, Tensor | None]:
    batch, length, kv_length = q.shape[0], q.shape[1], k.shape[1]
    ids = kv_ids = None
    kv_offsets = options.get("cu_seq_lens_k")
    if kv_offsets is not None or mask.causal or (length == kv_length and not is_across):
        ids = kv_ids = _documents(mask, batch, length, options)
    if ids is not None and kv_offsets is not None:
        kv_ids = _ids_from_offsets(kv_offsets, batch, kv_length)
    elif ids is not None and length != kv_length:
        # The cached keys belong to the document that the first query continues.
        kv_ids = torch.cat([ids[:, :1].expand(batch, kv_length - length), ids], dim=1)
    if mask.is_real is not None:
        # As in eager attention, padding hides keys and leaves the queries alone.
        if ids is None or kv_ids is None:
            ids = q.new_zeros((batch, length), dtype=torch.int32)
            kv_ids = q.new_zeros((batch, kv_length), dtype=torch.int32)
        kv_ids = torch.where(mask.is_real, kv_ids, -1)
    return ids, None if kv_ids is ids else kv_ids


def _mask_arguments(
    mask: Mask, q: Tensor, k: Tensor, options: dict[str, Any], is_across: bool, is_shared: bool
) -> dict[str, Any]:
    ids, kv_ids = _segment_ids(mask, q, k, options, is_across)
    band: dict[str, Any] = {
        "causal": mask.causal,
        "window": (mask.left, mask.right),
        "corner": "bottom_right",
    }
    if ids is not None and is_shared:
        return {"plan": plan_attention(ids, kv_ids, **band)}
    return {"segment_ids": ids, "kv_segment_ids": kv_ids, **band}


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: object = None,
    dropout: float = 0.0,
    scaling: float | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """The entry in `AttentionInterface`, whose operands are [batch, heads, length, head size]."""
    _refuse_unsupported(module, options)
    mask = _mask_of(module, attention_mask, options)
    q, k, v = query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2)
    bias = options.get("position_bias")
    if mask.kv_length is not None and mask.kv_length != k.shape[1]:
        if not mask.causal or mask.kv_length > k.shape[1]:
            raise ValueError(f"the mask is for {mask.kv_length} keys, but there are {k.shape[1]}")
        k, v = k[:, : mask.kv_length], v[:, : mask.kv_length]
        bias = None if bias is None else bias[..., : mask.kv_length]
    # Some models hand the keys' own mask to a layer that has other queries.
    is_shared = mask is attention_mask and mask.length == q.shape[1]
    is_across = _is_across(module, mask.causal)
    arguments = mask.arguments if is_shared else {}
    if is_across not in arguments:
        arguments[is_across] = _mask_arguments(mask, q, k, options, is_across, is_shared)
    out = attention(
        q,
        k,
        v,
        **arguments[is_across],
        scale=scaling,
        softcap=options.get("softcap"),
        bias=bias,
        sinks=options.get("s_aux", options.get("sinks")),
        dropout=dropout,
    )
    return out, None


AttentionInterface.register(_NAME, _attend)
AttentionMaskInterface.register(_NAME, describe_mask)

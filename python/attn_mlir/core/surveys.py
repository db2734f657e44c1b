"""Works out a mask function's blocks once, for every framework."""

from collections.abc import Callable
from typing import Any

from attn_mlir.core import arguments
from attn_mlir.core.framework import Framework
from attn_mlir.core.spec import Arrays, Interface, Runner, Spec

# As the compiler has them for a call that plans a function.
_BLOCK, _PARTIAL, _FULL = 128, 1, 2


def plan_mask(
    framework: Framework,
    describe: Callable[[Spec, Arrays], Interface],
    run: Runner,
    given: arguments.Given,
    like: Any,
) -> Callable[..., Any]:
    mask_mod, names = given["mask_mod"], ("batch", "heads", "length", "kv_length")
    if not callable(mask_mod):
        raise TypeError(f"mask_mod is a {type(mask_mod).__name__}, but must be a function")
    for name in names:
        arguments.check_integer(name, given[name], 0, framework.integer_types)
    batch, heads, length, kv_length = sizes = [given[name] for name in names]
    if any(size == 0 for size in sizes):
        return mask_mod  # type: ignore[no-any-return]

    def describe_blocks(batches: int, heads: int) -> Arrays:
        zero = framework.count(0, 1, like)
        return {
            name: framework.broadcast(zero, (batches, (tokens + _BLOCK - 1) // _BLOCK, heads, 1))
            for name, tokens in (("q", length), ("k", kv_length))
        }

    arrays = describe_blocks(batch, heads)
    spec = Spec(plans=True, **arguments.trace_functions(framework, given, arrays, sizes))
    seen = describe(spec, arrays).indices
    by_batch, by_head = "batch" in seen, "heads" in seen
    arrays |= describe_blocks(batch if by_batch else 1, heads if by_head else 1)
    flags = run(spec, arrays)["flags"]

    def planned(b: Any, h: Any, i: Any, j: Any) -> Any:
        flag = flags[b if by_batch else 0, h if by_head else 0, i // _BLOCK, j // _BLOCK]
        return (flag == _FULL) | ((flag == _PARTIAL) & mask_mod(b, h, i, j))

    return planned

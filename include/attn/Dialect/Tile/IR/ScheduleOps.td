//===- ScheduleOps.td - Channels, roles and futures --------*- tablegen -*-===//
//
// The ops that scheduling passes add to a kernel. Where one has a `layout`,
// distribution has run, and its vectors are one thread's share of a tile.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_TILE_IR_SCHEDULEOPS_TD
#define ATTN_DIALECT_TILE_IR_SCHEDULEOPS_TD

include "attn/Dialect/Tile/IR/TileAttrs.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_ChannelOp : Tile_Op<"channel"> {
  let summary = "Creates an empty channel";
  let results = (outs Res<Tile_ChannelType, "", [MemAlloc]>:$channel);
  let assemblyFormat = "attr-dict `:` type($channel)";
  let hasVerifier = 1;
}

def Tile_FetchOp : Tile_Op<"fetch"> {
  let summary = "Starts a `tile.load` into a channel";
  let description = [{
    Waits for a free stage, and returns while the copy is still under way.
  }];
  let arguments = (ins Tile_ChannelType:$channel, AnyStridedMemRef:$buffer,
                       Variadic<I32>:$indices, DenseI64ArrayAttr:$box);
  let assemblyFormat = [{
    $buffer `[` $indices `]` `box` $box `into` $channel attr-dict
    `:` type($buffer) `,` type($channel)
  }];
  let hasVerifier = 1;
}

def Tile_SendOp : Tile_Op<"send"> {
  let summary = "Waits for a free stage of a channel and writes a tile to it";
  let arguments = (ins Tile_ChannelType:$channel, Tile_Tile:$tile,
                       OptionalAttr<Tile_LayoutAttr>:$layout);
  let assemblyFormat = [{
    $tile `into` $channel attr-dict `:` type($tile) `,` type($channel)
  }];
  let hasVerifier = 1;
}

def Tile_ReceiveOp : Tile_Op<"receive", [
    TypesMatchWith<"the slot holds the channel's payload", "channel", "slot",
                   "::mlir::attn::tile::getSlotType($_self)">]> {
  let summary = "Waits for a channel's next tile";
  let description = [{ The tile keeps its stage until it is released. }];
  let arguments = (ins Tile_ChannelType:$channel);
  let results = (outs Tile_SlotType:$slot);
  let assemblyFormat = "$channel attr-dict `:` type($channel)";
}

def Tile_ReadOp : Tile_Op<"read"> {
  let summary = "The tile in a slot";
  let description = [{
    A product takes such an operand straight from the slot, unless the read is
    `held` in registers.
  }];
  let arguments = (ins Arg<Tile_SlotType, "", [MemRead]>:$slot, UnitAttr:$held,
                       OptionalAttr<Tile_LayoutAttr>:$layout);
  let results = (outs Tile_Tile:$tile);
  let assemblyFormat = [{
    (`held` $held^)? $slot attr-dict `:` type($slot) `->` type($tile)
  }];
  let hasVerifier = 1;
}

def Tile_ReleaseOp : Tile_Op<"release"> {
  let summary = "Frees a slot's stage for the next payload";
  let description = [{ No product that reads the slot may be in flight. }];
  let arguments = (ins Tile_SlotType:$slot);
  let assemblyFormat = "$slot attr-dict `:` type($slot)";
  let hasVerifier = 1;
}

def Tile_PostOp : Tile_Op<"post"> {
  let summary = "Waits for a free stage of a channel and writes scalars to it";
  let arguments = (ins Tile_ChannelType:$channel, Variadic<I32>:$values);
  let assemblyFormat = "$values `into` $channel attr-dict `:` type($channel)";
  let hasVerifier = 1;
}

def Tile_TakeOp : Tile_Op<"take"> {
  let summary = "Waits for a channel's next scalars";
  let description = [{
    Every role that takes from the channel sees every payload. A stage is free
    once they all have taken it.
  }];
  let arguments = (ins Tile_ChannelType:$channel);
  let results = (outs Variadic<I32>:$values);
  let assemblyFormat = [{
    $channel attr-dict `:` type($channel) `->` type($values)
  }];
  let hasVerifier = 1;
}

def Tile_ProductOp : Tile_Op<"product"> {
  let summary = "Starts a matrix product";
  let description = [{
    Computes `acc + lhs * rhs`, with each operand transposed first if its flag
    is set. Without `acc` the sum starts at zero. A slot operand is read at any
    time until the result has been awaited.

    `acc` may be an earlier product's future. This one then continues that sum,
    and only its own result is awaited.
  }];
  let arguments = (ins AnyTypeOf<[Tile_Tile, Tile_SlotType]>:$lhs,
                       Tile_SlotType:$rhs,
                       Optional<AnyTypeOf<[Tile_Tile, Tile_FutureType]>>:$acc,
                       UnitAttr:$transpose_lhs, UnitAttr:$transpose_rhs,
                       OptionalAttr<Tile_LayoutAttr>:$layout);
  let results = (outs Tile_FutureType:$future);
  let assemblyFormat = [{
    $lhs (`transposed` $transpose_lhs^)? `,` $rhs (`transposed` $transpose_rhs^)?
    (`plus` $acc^ `:` type($acc))? attr-dict
    `from` type($lhs) `,` qualified(type($rhs)) `->` type($future)
  }];
  let extraClassDeclaration = [{
    /// The product whose sum this one continues, if any.
    ProductOp getEarlier();
    /// The product that continues this one's sum, if any.
    ProductOp getLater();
  }];
  let hasVerifier = 1;
}

def Tile_AwaitOp : Tile_Op<"await", [
    TypesMatchWith<"the result is the future's value", "future", "tile",
                   "::llvm::cast<FutureType>($_self).getValue()">]> {
  let summary = "Waits for a product and returns its result";
  let description = [{
    Products finish in the order they were started. `pending` is the number
    that were started after this one, and may stay in flight.
  }];
  let arguments = (ins Tile_FutureType:$future, I64Attr:$pending);
  let results = (outs Tile_Tile:$tile);
  let assemblyFormat = "$future `pending` $pending attr-dict `:` type($future)";
  let hasVerifier = 1;
}

def Tile_LhsSumsOp : Tile_Op<"lhs_sums", [Pure]> {
  let summary = "What an awaited product would give for a column of ones";
  let description = [{
    That is the sum of each row of its left operand. The matrix unit finds it
    along with the product, and the warps need not hold the operand.
  }];
  let arguments = (ins Tile_Tile:$product);
  let results = (outs FixedVectorOfRankAndType<[1], [F32]>:$sums);
  let assemblyFormat = "$product attr-dict `:` type($product) `->` type($sums)";
  let hasVerifier = 1;
}

def Tile_RoleOp : Tile_Op<"role", [NoRegionArguments, NoTerminator,
                                   SingleBlock]> {
  let summary = "Code that some of a block's warps run beside the other roles";
  let description = [{
    The roles of a launch stand last in its body, start together, and talk only
    through channels. A role is run by `groups` groups of warps, which share its
    tiles; with `groups 0` it is scalar code that one thread runs, or one for
    each of several `slabs` of tensor memory.
  }];
  let arguments = (ins StrAttr:$label, I64Attr:$groups,
                       DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive]>,
                                         "1">:$slabs);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    $label `groups` $groups attr-dict-with-keyword $bodyRegion
  }];
  let hasVerifier = 1;
}

def Tile_TakeTurnOp : Tile_Op<"take_turn"> {
  let summary = "Waits until the previous group of the role has passed the turn";
  let description = [{
    The first group starts with the turn. Takes and passes alternate.
  }];
  let assemblyFormat = "attr-dict";
}

def Tile_PassTurnOp : Tile_Op<"pass_turn"> {
  let summary = "Gives the turn to the next group of the role";
  let assemblyFormat = "attr-dict";
}

def Tile_AtomicAddOp : Tile_Op<"atomic_add"> {
  let summary = "One thread's addition of a short, aligned vector to memory";
  let arguments = (ins FixedVectorOfRankAndType<[1], [F16, F32]>:$value,
                       Arg<MemRefOf<[F16, F32]>, "", [MemRead, MemWrite]>:$buffer,
                       Variadic<Index>:$indices);
  let assemblyFormat = [{
    $value `,` $buffer `[` $indices `]` attr-dict
    `:` type($value) `,` type($buffer)
  }];
}

def Tile_SharedMemoryOp : Tile_Op<"shared_memory", [Pure]> {
  let summary = "The block's on-chip memory, aligned to 1024 bytes";
  let results = (outs MemRefRankOf<[I8], [1]>:$memory);
  let assemblyFormat = "attr-dict `:` type($memory)";
}

def Tile_HookOp : Tile_Op<"hook"> {
  let summary = "Calls a function of the runtime's simulator";
  let description = [{
    In a simulated kernel these stand for the waits of the ops above. The `note`
    is for the simulator's reports.
  }];
  let arguments = (ins StrAttr:$callee, StrAttr:$note, Variadic<I32>:$arguments);
  let results = (outs I32:$result);
  let assemblyFormat = "$callee `(` $arguments `)` $note attr-dict";
}

#endif // ATTN_DIALECT_TILE_IR_SCHEDULEOPS_TD

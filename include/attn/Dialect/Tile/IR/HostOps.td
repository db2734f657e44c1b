//===- HostOps.td - Programs and launches ------------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_TILE_IR_HOSTOPS_TD
#define ATTN_DIALECT_TILE_IR_HOSTOPS_TD

include "attn/Dialect/Tile/IR/TileAttrs.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_ProgramOp : Tile_Op<"program", [
    FunctionOpInterface, IsolatedFromAbove, NoTerminator, SingleBlock,
    SymbolTable]> {
  let summary = "A sequence of kernel launches on one target";
  let description = [{
    The arguments are device buffers and `index` scalars. The body becomes the
    launch plan that the runtime follows, so it is straight-line code: integer
    `arith`, `memref.dim`, `memref.transpose` and the ops of this file.
    Launches run in order. After outlining, the body also holds a `module` named
    `kernels`.

    ```mlir
    tile.program @scale(%x: memref<?x64xf32>) attributes {target = "cpu"} {
      tile.launch "scale" items %n { ^bb0(%item: i32): ... }
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypeAttrOf<FunctionType>:$function_type,
                       StrAttr:$target,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "StringRef":$name, "TypeRange":$arguments,
                                 "StringRef":$target)>];
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    static constexpr StringLiteral kKernelsName = "kernels";

    Block *getBody() { return &getBodyRegion().front(); }
    ArrayRef<Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ArrayRef<Type> getResultTypes() { return {}; }
    Region *getCallableRegion() { return &getBodyRegion(); }
  }];
}

def Tile_RunOp : Tile_Op<"run", [
    AttrSizedOperandSegments, DestinationStyleOpInterface,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a program from a host function, and waits for it";
  let description = [{
    The program's arguments are `inputs`, then `outputs`, which it overwrites
    without reading. They are tensors, or memrefs with any strides.

    ```mlir
    %y = tile.run @scale(%x : tensor<8x64xf32>) outs(%e : tensor<8x64xf32>)
        -> tensor<8x64xf32>
    ```
  }];
  let arguments = (ins
    FlatSymbolRefAttr:$program,
    Variadic<AnyTypeOf<[AnyRankedTensor, AnyStridedMemRef, Index]>>:$inputs,
    Variadic<AnyTypeOf<[AnyRankedTensor, AnyStridedMemRef]>>:$outputs);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $program `(` ($inputs^ `:` type($inputs))? `)`
    `outs` `(` $outputs `:` type($outputs) `)` attr-dict (`->` type($results)^)?
  }];
  let extraClassDeclaration = [{
    MutableOperandRange getDpsInitsMutable() { return getOutputsMutable(); }
  }];
}

class Tile_HostOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, traits # [HasParent<"ProgramOp">]>;

def Tile_RequireOp : Tile_HostOp<"require"> {
  let summary = "Refuses the call, before any launch, unless a condition holds";
  let description = [{
    Each `{}` in the message stands for the next of `values`.
  }];
  let arguments = (ins I1:$condition, StrAttr:$message,
                       Variadic<Index>:$values);
  let assemblyFormat = "$condition `,` $message (`(` $values^ `)`)? attr-dict";
}

def Tile_WorkspaceOp : Tile_HostOp<"workspace"> {
  let summary = "Device memory that lives for one run of the program";
  let description = [{
    The buffer is dense, row-major and aligned to 256 bytes. If `zeroed`, it is
    cleared before the first launch; otherwise its contents are undefined.
  }];
  let arguments = (ins Variadic<Index>:$sizes, UnitAttr:$zeroed);
  let results = (outs Res<AnyMemRef, "", [MemAlloc]>:$buffer);
  let assemblyFormat = [{
    (`zeroed` $zeroed^)? `(` $sizes `)` attr-dict `:` type($buffer)
  }];
  let hasVerifier = 1;
}

def Tile_ProcessorCountOp : Tile_HostOp<"processor_count", [Pure]> {
  let summary = "The device's number of multiprocessors, or of CPU threads";
  let results = (outs I32:$count);
  let assemblyFormat = "attr-dict";
}

def Tile_TensorMapOp : Tile_HostOp<"tensor_map", [Pure]> {
  let summary = "Describes a buffer to the copy engine";
  let description = [{
    One copy moves a `box` of elements, given outermost first. On chip the box
    is row-major, with its 16-byte chunks swizzled over `swizzle` bytes (0, 64 or
    128). Elements outside the buffer load as zero and are not stored.
  }];
  let arguments = (ins AnyStridedMemRef:$buffer, DenseI64ArrayAttr:$box,
                       I64Attr:$swizzle);
  let results = (outs Tile_TensorMapType:$map);
  let assemblyFormat = [{
    $buffer `box` $box `swizzle` $swizzle attr-dict `:` type($buffer)
  }];
}

def Tile_LaunchOp : Tile_HostOp<"launch", [
    AutomaticAllocationScope, NoTerminator, SingleBlock]> {
  let summary = "Runs its body once for each work item";
  let description = [{
    The body's argument counts from 0 to `items`. Items may run at the same
    time, and are started in order. The body uses the program's values freely.

    A body with tiles has a `schedule`; one without is scalar code. Once
    `threads` is set, an item is a block of so many threads with `shared_bytes`
    of on-chip memory, and the body is the code of one thread.

    With a `guard`, the items do nothing unless that cell is positive. An
    earlier launch can thus choose between later ones, while the host runs on.

    Launches with the same `team` may run at the same time, as the items of one
    launch do, although they write the same buffers.
  }];
  let arguments = (ins StrAttr:$kernel, I32:$items,
                       Optional<MemRefRankOf<[I32], [0]>>:$guard,
                       OptionalAttr<I64Attr>:$team,
                       OptionalAttr<Tile_ScheduleAttr>:$schedule,
                       OptionalAttr<I64Attr>:$threads,
                       OptionalAttr<I64Attr>:$shared_bytes);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "StringRef":$kernel, "Value":$items,
                                 CArg<"ScheduleAttr", "{}">:$schedule)>];
  let assemblyFormat = [{
    $kernel `items` $items (`guard` $guard^ `:` type($guard))?
    (`team` $team^)? (`schedule` $schedule^)? (`threads` $threads^)?
    (`shared` $shared_bytes^)? attr-dict-with-keyword $bodyRegion
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    BlockArgument getItem() { return getBody()->getArgument(0); }
  }];
}

def Tile_CallOp : Tile_HostOp<"call"> {
  let summary = "Launches an outlined kernel";
  let description = [{
    `kernel` names a function of the program's `kernels` module. Its parameters
    are `arguments`, each memref expanded by MLIR's usual calling convention.
    On a GPU the grid has `items` blocks. On the CPU, where `threads` is absent,
    the function takes the item as one more, first, parameter, and each of the
    runtime's threads needs `shared_bytes` of scratch memory.
  }];
  let arguments = (ins StrAttr:$kernel, I32:$items,
                       Variadic<AnyType>:$arguments,
                       OptionalAttr<I64Attr>:$threads,
                       OptionalAttr<I64Attr>:$shared_bytes);
  let assemblyFormat = [{
    $kernel `items` $items (`threads` $threads^)? (`shared` $shared_bytes^)?
    ` ` `(` $arguments `)` attr-dict (`:` type($arguments)^)?
  }];
}

#endif // ATTN_DIALECT_TILE_IR_HOSTOPS_TD

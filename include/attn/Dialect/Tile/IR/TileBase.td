//===- TileBase.td - The tile dialect and its types --------*- tablegen -*-===//

#ifndef ATTN_DIALECT_TILE_IR_TILEBASE_TD
#define ATTN_DIALECT_TILE_IR_TILEBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::mlir::attn::tile";
  let summary = "Programs of kernels over block-sized vectors";
  let description = [{
    A tile is a 1-D or 2-D `vector` that one work item owns. Kernels compute on
    tiles with `arith`, `math`, `scf`, `vector.contract` and
    `vector.multi_reduction`; this dialect adds what those lack. Scalars in a
    kernel are `i32` wherever they can be, since GPUs pay for wider ones.

    The dialect is private to the compiler and may change in any release.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"
  ];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    /// On a program's argument: its name, for error messages and tools.
    static constexpr StringLiteral kNameAttr = "tile.name";
    /// On a program's argument: the program writes it and never reads it.
    static constexpr StringLiteral kWrittenAttr = "tile.written";
    /// On a program's argument: kernels need its address and outer strides to
    /// be multiples of so many bytes, and its last stride to be 1. The runtime
    /// works on a copy of a buffer that is laid out otherwise.
    static constexpr StringLiteral kAlignmentAttr = "tile.alignment";
    /// On a reduction in a loop: each step completes its sums, so that their
    /// bits do not depend on the loop's form.
    static constexpr StringLiteral kStepwiseAttr = "tile.stepwise";

  private:
    void registerAttributes();
  }];
}

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

class Tile_Type<string name, string typeMnemonic>
    : TypeDef<Tile_Dialect, name> {
  let mnemonic = typeMnemonic;
}

def Tile_Tile : FixedVectorOfRank<[1, 2]>;

def Tile_ChannelType : Tile_Type<"Channel", "channel"> {
  let summary = "A bounded queue in on-chip memory";
  let description = [{
    Holds up to `stages` payloads, first in, first out. A payload is a tile, or
    a tuple of scalars. The channel tracks its own stage and phase.
  }];
  let parameters = (ins "int64_t":$stages, "Type":$payload);
  let assemblyFormat = "`<` $stages `,` $payload `>`";
}

def Tile_SlotType : Tile_Type<"Slot", "slot"> {
  let summary = "A tile that sits in a stage of a channel";
  let parameters = (ins "VectorType":$tile);
  let assemblyFormat = "`<` $tile `>`";
}

def Tile_FutureType : Tile_Type<"Future", "future"> {
  let summary = "The result of a product that is still in flight";
  let parameters = (ins "VectorType":$value);
  let assemblyFormat = "`<` $value `>`";
}

def Tile_AreaType : Tile_Type<"Area", "area"> {
  let summary = "Columns of tensor memory that hold one tile";
  let parameters = (ins "VectorType":$tile);
  let assemblyFormat = "`<` $tile `>`";
}

def Tile_TensorMapType : Tile_Type<"TensorMap", "tensor_map"> {
  let summary = "A copy engine's description of a buffer";
}

#endif // ATTN_DIALECT_TILE_IR_TILEBASE_TD

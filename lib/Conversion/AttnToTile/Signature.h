//===- Signature.h - The arguments of a tile program ------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_SIGNATURE_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_SIGNATURE_H

#include "attn/Dialect/Attn/IR/Axes.h"
#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "attn/Target/Target.h"

namespace mlir::attn {

/// A program's arguments, and what the caller passes for them. Each method that
/// adds one argument returns it. Inputs come before outputs.
class Signature {
public:
  Signature(tile::ProgramOp program, const Target &target)
      : program(program), target(target) {}

  /// Neighbours of one name share an argument.
  void addInputs(ArrayRef<NamedTensor> tensors);
  void addOutputs(ArrayRef<NamedTensor> tensors);
  /// The buffer of one of those tensors; null for null. Where one value was
  /// added several times, as `k` and `v` may be, each call gives the next.
  Value claim(Value tensor);

  Value addOutput(const NamedTensor &tensor);
  Value addIndex(StringRef name, Value index);
  /// With any strides, so that it is never copied. A memref is written.
  Value addElementwise(const NamedTensor &operand);
  /// For a tensor whose sizes are its own, and which is read by elements.
  Value addCapture(StringRef name, Value tensor);
  Value addCaptureGradient(StringRef name, Value tensor);
  /// Lets one of the buffers have any address and strides, with no copy.
  void allowAnyLayout(Value buffer);

  const Target &getTarget() const { return target; }
  ArrayRef<Value> getInputs() const { return inputs; }
  /// The tensors that were added, as the program's own buffers.
  ArrayRef<NamedTensor> getBuffers() const { return buffers; }

private:
  BlockArgument addArgument(StringRef name, Type type);
  BlockArgument addBuffer(const NamedTensor &tensor);
  Value markWritten(BlockArgument buffer);

  tile::ProgramOp program;
  const Target &target;
  SmallVector<Value> inputs;
  SmallVector<NamedTensor> buffers;
  /// The tensors that have not been claimed, each with its buffer.
  SmallVector<std::pair<Value, Value>> unclaimed;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_SIGNATURE_H

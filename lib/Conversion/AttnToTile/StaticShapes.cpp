//===- StaticShapes.cpp - Programs for one set of sizes -------------------===//

#include "StaticShapes.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::attn;

using Sizes = DenseMap<Axis, int64_t>;

static LogicalResult addGivenSizes(ModuleOp module, Sizes &sizes) {
  Attribute given = module->getAttr(kSizesAttr);
  if (!given)
    return success();
  auto add = [&](NamedAttribute entry) {
    auto axis = llvm::StringSwitch<std::optional<Axis>>(entry.getName())
                    .Case("batch", Axis::Batch)
                    .Case("length", Axis::QueryLength)
                    .Case("kv_length", Axis::KeyLength)
                    .Case("heads", Axis::QueryHeads)
                    .Case("kv_heads", Axis::KeyHeads)
                    .Case("offsets", Axis::Offsets)
                    .Default(std::nullopt);
    auto size = dyn_cast<IntegerAttr>(entry.getValue());
    if (!axis || !size || !size.getType().isSignlessInteger(64) ||
        size.getInt() < 0)
      return false;
    sizes.try_emplace(*axis, size.getInt());
    return true;
  };
  auto entries = dyn_cast<DictionaryAttr>(given);
  if (entries && llvm::all_of(entries, add))
    return success();
  return emitError(module.getLoc())
         << kSizesAttr
         << " must be a dictionary of sizes, among batch, length, kv_length, "
            "heads, kv_heads and offsets";
}

static void addDefaultSizes(Sizes &sizes, int64_t groupSize) {
  using enum Axis;
  sizes.try_emplace(Batch, 1);
  sizes.try_emplace(Offsets, 9);
  sizes.try_emplace(QueryLength, sizes.lookup_or(KeyLength, 1024));
  sizes.try_emplace(KeyLength, sizes.lookup(QueryLength));
  sizes.try_emplace(QueryHeads, sizes.lookup_or(KeyHeads, 8) * groupSize);
  sizes.try_emplace(KeyHeads, sizes.lookup(QueryHeads) / groupSize);
}

LogicalResult mlir::attn::makeShapesStatic(tile::ProgramOp program,
                                           ArrayRef<NamedTensor> buffers,
                                           AttentionOpInterface op,
                                           const MaskSummary &mask,
                                           int64_t groupSize) {
  SmallVector<NamedTensor> tensors = op.getInputTensors();
  tensors.append(mask.getTensors());
  tensors.append(op.getResultTensors());
  Sizes sizes;
  for (const NamedTensor &tensor : tensors)
    for (auto [axis, size] :
         llvm::zip(tensor.axes, tensor.getType().getShape()))
      if (ShapedType::isStatic(size))
        sizes.try_emplace(axis, size);
  if (failed(addGivenSizes(op->getParentOfType<ModuleOp>(), sizes)))
    return failure();
  addDefaultSizes(sizes, groupSize);

  for (NamedTensor buffer : buffers) {
    auto shape = llvm::map_to_vector(
        buffer.axes, [&](Axis axis) { return sizes.lookup(axis); });
    buffer.value.setType(
        MemRefType(MemRefType::Builder(cast<MemRefType>(buffer.value.getType()))
                       .setShape(shape)));
  }
  program.setType(FunctionType::get(program.getContext(),
                                    program.getBody()->getArgumentTypes(), {}));
  return success();
}

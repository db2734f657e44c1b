//===- Pins.cpp - Holding values in place ---------------------------------===//

#include "Pins.h"

#include "SharedMemory.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

Type tile::getStructType(ValueRange fields) {
  return LLVM::LLVMStructType::getLiteral(fields.front().getContext(),
                                          llvm::to_vector(fields.getTypes()));
}

Values tile::unpack(ThreadBuilder &b, Value aggregate) {
  Values fields;
  auto type = cast<LLVM::LLVMStructType>(aggregate.getType());
  for (int64_t i = 0; i < std::ssize(type.getBody()); ++i)
    fields.push_back(LLVM::ExtractValueOp::create(b, aggregate, i));
  return fields;
}

Values tile::emitTiedAsm(ThreadBuilder &b, StringRef text, ValueRange tied,
                         ValueRange inputs) {
  auto getClass = [](Value value) -> std::string {
    if (value.getType().isF32())
      return "f";
    return value.getType().isInteger(64) ? "l" : "r";
  };
  SmallVector<std::string> constraints;
  for (Value value : tied)
    constraints.push_back("=" + getClass(value));
  for (size_t i = 0; i < tied.size(); ++i)
    constraints.push_back(std::to_string(i));
  llvm::append_range(constraints, llvm::map_range(inputs, getClass));
  bool isSingle = tied.size() == 1;
  auto call = LLVM::InlineAsmOp::create(
      b, isSingle ? tied.front().getType() : getStructType(tied),
      llvm::to_vector(llvm::concat<Value>(tied, inputs)), text,
      llvm::join(constraints, ","), /*has_side_effects=*/true,
      /*is_align_stack=*/false, LLVM::tailcallkind::TailCallKind::None,
      /*asm_dialect=*/nullptr, /*operand_attrs=*/nullptr);
  return isSingle ? Values{call.getRes()} : unpack(b, call.getRes());
}

Values tile::pin(ThreadBuilder &b, ValueRange registers) {
  return emitTiedAsm(b, "", registers);
}

static void keepInPlace(ThreadBuilder &b, Operation *op) {
  Value result = op->getResult(0);
  auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  b.setInsertionPointAfter(op);
  Values registers = getElementTypeOrSelf(result).isF32()
                         ? b.toElements(result)
                         : packRegisters(b, result);
  Value pinned = b.createOrFold<vector::BitCastOp>(
      result.getType(), b.fromElements(pin(b, registers)));
  for (OpOperand *use : uses)
    use->set(pinned);
}

void tile::pinVectorWork(ThreadBuilder &b, LaunchOp launch) {
  for (math::Exp2Op op : collectOps<math::Exp2Op>(launch))
    if (isa<VectorType>(op.getType()))
      keepInPlace(b, op);
  for (arith::TruncFOp op : collectOps<arith::TruncFOp>(launch))
    if (auto type = dyn_cast<VectorType>(op.getType());
        type && type.getElementTypeBitWidth() == 16 &&
        type.getNumElements() % 2 == 0 &&
        llvm::any_of(op->getUsers(), [](Operation *user) {
          return isa<scf::YieldOp>(user) && isa<scf::IfOp>(user->getParentOp());
        }))
      keepInPlace(b, op);
}

void tile::pinCarriedSums(ThreadBuilder &b, LaunchOp launch) {
  for (scf::ForOp loop : collectOps<scf::ForOp>(launch))
    for (Value next : llvm::to_vector(loop.getYieldedValues()))
      if (Operation *op = next.getDefiningOp();
          isa_and_nonnull<arith::AddFOp, math::FmaOp, vector::FromElementsOp>(
              op) &&
          op->getParentOp() == loop && isa<VectorType>(next.getType()) &&
          getElementTypeOrSelf(next).isF32())
        keepInPlace(b, op);
}

void tile::pinGuardedLoads(ThreadBuilder &b, LaunchOp launch) {
  for (scf::IfOp branch : collectOps<scf::IfOp>(launch))
    if (auto type = branch.getNumResults() == 1
                        ? dyn_cast<VectorType>(branch.getResultTypes().front())
                        : nullptr;
        type && type.getElementType().isF32() && type.getNumElements() == 1 &&
        !branch.thenBlock()->getOps<memref::LoadOp>().empty())
      keepInPlace(b, branch);
}

void tile::pinClippedStores(ThreadBuilder &b, LaunchOp launch) {
  for (auto view : collectOps<memref::ReinterpretCastOp>(launch))
    if (isa<scf::IfOp>(view->getParentOp()) && view.getType().getRank() > 1)
      pinInvariants(b, *view->getParentRegion());
}

void tile::separateAccumulators(ThreadBuilder &b, LaunchOp launch) {
  for (ProductOp op : collectOps<ProductOp>(launch)) {
    auto spread =
        op.getAcc() ? op.getAcc().getDefiningOp<vector::ShuffleOp>() : nullptr;
    if (!spread)
      continue;
    b.setInsertionPoint(spread);
    // Grids have one dimension, but ptxas does not know that.
    Expr zero = b(gpu::BlockIdOp::create(b, gpu::Dimension::y)).toI32();
    Values source = b.toElements(spread.getV1()), elements;
    DenseSet<int64_t> seen;
    for (int64_t position : spread.getMask()) {
      Value element = source[position % source.size()];
      Value bits = arith::BitcastOp::create(b, b.getI32Type(), element);
      elements.push_back(
          seen.insert(position).second
              ? element
              : arith::BitcastOp::create(b, b.getF32Type(), zero ^ bits));
    }
    op.getAccMutable().assign(b.fromElements(pin(b, elements)));
  }
}

void tile::separateJoins(ThreadBuilder &b, LaunchOp launch) {
  for (scf::IfOp branch : collectOps<scf::IfOp>(launch)) {
    // Lanes take a product together, so they can all meet here.
    if (branch.thenBlock()->getOps<ProductOp>().empty() ||
        !isa<scf::IfOp>(branch.thenYield()->getPrevNode()))
      continue;
    b.setInsertionPoint(branch.thenYield());
    synchronizeWarp(b);
  }
}

void tile::pinInvariants(ThreadBuilder &b, Region &body) {
  SetVector<Value> inputs;
  getUsedValuesDefinedAbove(body, inputs);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&body.front());
  SmallVector<gpu::ThreadIdOp> threads;
  body.walk([&](gpu::ThreadIdOp op) { threads.push_back(op); });
  Value thread = b(pin(b, b.getThread())[0]).toIndex();
  for (gpu::ThreadIdOp op : threads)
    op.replaceAllUsesWith(thread);

  for (Value input : inputs) {
    if (input.getDefiningOp<gpu::ThreadIdOp>())
      replaceAllUsesInRegionWith(input, thread, body);
    if (!input.getType().isInteger(32) || matchPattern(input, m_Constant()))
      continue;
    Value pinned = pin(b, input)[0];
    input.replaceUsesWithIf(pinned, [&](OpOperand &use) {
      return use.getOwner() != pinned.getDefiningOp() &&
             body.isAncestor(use.getOwner()->getParentRegion());
    });
  }
}

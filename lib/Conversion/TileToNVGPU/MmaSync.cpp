//===- MmaSync.cpp - A warp's primitives, for sm_80 and later -------------===//

#include "MmaSync.h"

#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// `nvgpu.mma.sync` would do, but for bf16.
static Value multiply(ThreadBuilder &b, MmaOp op, Value lhs, Value rhs,
                      Value acc) {
  using enum NVVM::MMATypes;
  Type element = op.getLhs().getType().getElementType();
  NVVM::MMATypes type = element.isF32() ? tf32 : element.isF16() ? f16 : bf16;
  auto getRegisters = [&](Value fragment) {
    int64_t count = cast<VectorType>(fragment.getType()).getNumElements() *
                    element.getIntOrFloatBitWidth() / 32;
    Values words = b.toElements(vector::BitCastOp::create(
        b, VectorType::get(count, b.getI32Type()), fragment));
    for (Value &word : words)
      if (type == f16)
        word = LLVM::BitcastOp::create(b, VectorType::get(2, element), word);
    return words;
  };
  Values left = getRegisters(lhs), right = getRegisters(rhs);
  Values sums = b.toElements(acc);
  Value result = NVVM::MmaOp::create(
      b,
      LLVM::LLVMStructType::getLiteral(
          b.getContext(), SmallVector<Type>(sums.size(), b.getF32Type())),
      left, right, sums, op.getShape(), std::nullopt, std::nullopt,
      std::array{type, type},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  for (auto [i, sum] : llvm::enumerate(sums))
    sum = LLVM::ExtractValueOp::create(b, result, static_cast<int64_t>(i));
  return b.fromElements(sums);
}

/// Two tf32 numbers whose sum is `x` to within 2^-21 of it. The instruction
/// ignores an operand's low 13 bits, so adding half of that rounds.
static std::pair<Value, Value> split(ThreadBuilder &b, Value x) {
  constexpr int64_t kStep = 1 << 13;
  auto type = cast<VectorType>(x.getType());
  auto toBits = [&](Value value) {
    return b(arith::BitcastOp::create(b, type.clone(b.getI32Type()), value));
  };
  Value high = arith::BitcastOp::create(b, type, toBits(x) & -kStep);
  return {high,
          arith::BitcastOp::create(b, type, toBits(b(x) - high) + kStep / 2)};
}

static Value lower(ThreadBuilder &b, MmaOp op) {
  if (!op.getLhs().getType().getElementType().isF32())
    return multiply(b, op, op.getLhs(), op.getRhs(), op.getAcc());

  // The matrix unit rounds its sums toward zero, a bias that would grow with
  // the depth. So it only sums this step's terms, the small ones first.
  auto [lhsHigh, lhsLow] = split(b, op.getLhs());
  auto [rhsHigh, rhsLow] = split(b, op.getRhs());
  Value sum = multiply(b, op, lhsLow, rhsHigh, Expr(b, op.getType(), 0));
  sum = multiply(b, op, lhsHigh, rhsLow, sum);
  return b(multiply(b, op, lhsHigh, rhsHigh, sum)) + op.getAcc();
}

static Value lower(ThreadBuilder &b, LoadMatrixOp op) {
  int64_t count = op.getType().getNumElements() / 2;
  Value pairs = nvgpu::LdMatrixOp::create(
      b, VectorType::get({count, 2}, op.getType().getElementType()),
      op.getRun(), Expr::index(b, 0), op.getTransposed(), count);
  Values elements;
  for (int64_t i = 0; i < count; ++i)
    elements.append(b.toElements(vector::ExtractOp::create(b, pairs, i)));
  return b.fromElements(elements);
}

static Value lower(ThreadBuilder &b, LoadRunOp op) {
  VectorType type = op.getType();
  auto load = [&]() -> Values {
    return {vector::LoadOp::create(
        b, type, op.getMemory(), b(op.getStart()) + op.getOffset(),
        /*nontemporal=*/false,
        llvm::Align(type.getNumElements() * type.getElementTypeBitWidth() /
                    8))};
  };
  return buildIf(b, op.getInside(), load, Expr(b, type, 0))[0];
}

static Value lower(ThreadBuilder &b, CopyRunOp op) {
  MemRefType run = op.getRun().getType();
  // Only whole runs of 16 bytes can bypass the first cache.
  bool isWide = run.getNumElements() * run.getElementTypeBitWidth() == 128;
  Values operands = {Expr::index(b, 0), b(op.getStart()) + op.getOffset(),
                     b(op.getCount()).toIndex()};
  nvgpu::DeviceAsyncCopyOp::create(
      b, op.getRun(), operands[0], op.getMemory(), operands[1],
      b.getIndexAttr(run.getNumElements()), operands[2],
      isWide ? b.getUnitAttr() : UnitAttr());
  return {};
}

static Value lower(ThreadBuilder &b, AwaitCopiesOp) {
  auto group = nvgpu::DeviceAsyncCreateGroupOp::create(b, ValueRange());
  nvgpu::DeviceAsyncWaitOp::create(b, group, b.getI32IntegerAttr(0));
  return {};
}

void tile::lowerWarpOps(LaunchOp launch, const Target &target) {
  for (Operation *op : collectOps<Operation *>(launch))
    TypeSwitch<Operation *>(op)
        .Case<MmaOp, LoadMatrixOp, LoadRunOp, CopyRunOp, AwaitCopiesOp>(
            [&](auto primitive) {
              ThreadBuilder b(op, target);
              if (Value result = lower(b, primitive))
                op->getResult(0).replaceAllUsesWith(result);
              op->erase();
            });
}

//===- TPUDialect.h - The part of Mosaic that we emit -----------*- C++ -*-===//
//
// Private to the compiler: anything here may change in any release.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_TPU_IR_TPUDIALECT_H
#define ATTN_DIALECT_TPU_IR_TPUDIALECT_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "attn/Dialect/TPU/IR/TPUDialect.h.inc"
#include "attn/Dialect/TPU/IR/TPUEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "attn/Dialect/TPU/IR/TPUAttrs.h.inc"
#define GET_OP_CLASSES
#include "attn/Dialect/TPU/IR/TPUOps.h.inc"

namespace mlir::attn::tpu {

/// The shape of a vector register, in 32-bit elements.
constexpr int64_t kSublanes = 8, kLanes = 128;

// A kernel is a function with these attributes. Its arguments are an i32 for
// each axis of the grid, the tables, a block of each input and output, and the
// scratch buffers, which last from step to step.

constexpr StringLiteral kGridAttr = "iteration_bounds";
constexpr StringLiteral kAxisKindsAttr = "dimension_semantics";
constexpr StringLiteral kNumTablesAttr = "scalar_prefetch";
constexpr StringLiteral kNumScratchAttr = "scratch_operands";
constexpr StringLiteral kCoreAttr = "tpu.core_type";
/// A dictionary for each block, with its shape and the function that takes the
/// grid's indices and the tables to its position, counted in blocks.
constexpr StringLiteral kWindowsAttr = "window_params";
constexpr StringLiteral kWindowShapeAttr = "window_bounds";
constexpr StringLiteral kWindowFunctionAttr = "transform_indices";

MemRefType getBufferType(ArrayRef<int64_t> shape, Type element,
                         MemorySpace space);

/// Whether `type` is a buffer of static shape in `space`.
bool livesIn(Type type, MemorySpace space);

/// Null if the program has no such function.
func::FuncOp lookupKernel(CustomCallOp call);

/// The arguments of a verified kernel that stand for a call's tables, inputs
/// and outputs.
ArrayRef<BlockArgument> getBuffers(func::FuncOp kernel);

} // namespace mlir::attn::tpu

#endif // ATTN_DIALECT_TPU_IR_TPUDIALECT_H

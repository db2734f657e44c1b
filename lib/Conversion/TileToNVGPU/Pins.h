//===- Pins.h - Holding values in place -------------------------*- C++ -*-===//
//
// LLVM moves code with no regard for products in flight, or for how few
// registers are free. It moves nothing across inline PTX that ties a value.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_TILETONVGPU_PINS_H
#define ATTN_LIB_CONVERSION_TILETONVGPU_PINS_H

#include "attn/Dialect/Tile/Transforms/ThreadCode.h"

namespace mlir::attn::tile {

/// Inline PTX gives several results as one struct.
Type getStructType(ValueRange fields);
Values unpack(ThreadBuilder &b, Value aggregate);

/// Inline PTX that updates `tied` in place. Its operands are numbered: `tied`,
/// as many unused ones, then `inputs`.
Values emitTiedAsm(ThreadBuilder &b, StringRef text, ValueRange tied,
                   ValueRange inputs = {});

/// Emits no instruction, but keeps the making of `registers` above this point
/// and their uses below it. To LLVM, registers in flight are plain values; if
/// it moved one across a fence or a wait, ptxas would serialize the products.
Values pin(ThreadBuilder &b, ValueRange registers);

/// Keeps LLVM from sinking exponentials past a later wait, and so out of the
/// shadow of the products in flight, and from merging the roundings that end
/// the sides of a branch, which takes them from among the exponentials.
void pinVectorWork(ThreadBuilder &b, LaunchOp launch);

/// The same for the sums that loops carry. Sunk to the end of a step, they
/// would keep all their terms in registers until then.
void pinCarriedSums(ThreadBuilder &b, LaunchOp launch);

/// Keeps LLVM from moving a value's first use into the branch that loads it.
/// The thread would wait there, before it had started its other loads.
void pinGuardedLoads(ThreadBuilder &b, LaunchOp launch);

/// A branch that makes its own view of a buffer stores without the copy engine.
/// This keeps its threads' addresses out of the registers until then.
void pinClippedStores(ThreadBuilder &b, LaunchOp launch);

/// Where a product starts from a broadcast, copies the repeated elements in a
/// way that ptxas cannot see through. It would make plain copies among the
/// products, and wait for those in flight.
void separateAccumulators(ThreadBuilder &b, LaunchOp launch);

/// Where two branches end together and the inner one parts the lanes, ptxas
/// takes the outer one's results for divergent, and so all later counters.
void separateJoins(ThreadBuilder &b, LaunchOp launch);

/// Hides that the thread's number and the other scalars from outside a loop's
/// `body` never change. LLVM would hoist all that follows from them; ptxas does
/// so only while it has registers to spare.
void pinInvariants(ThreadBuilder &b, Region &body);

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETONVGPU_PINS_H

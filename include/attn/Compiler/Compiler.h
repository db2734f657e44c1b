//===- Compiler.h - From attention IR to a file -----------------*- C++ -*-===//

#ifndef ATTN_COMPILER_COMPILER_H
#define ATTN_COMPILER_COMPILER_H

#include "attn-c/Runtime.h"
#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "attn/Target/Target.h"
#include "mlir/IR/BuiltinOps.h"

#include <optional>
#include <string>

namespace mlir::attn {

enum class OutputKind : uint8_t { Kernel, Assembly, Object };

/// Lowers the attention ops and `tile.program`s of `module`, in place, and
/// emits them all as one file. Failures are reported as diagnostics.
FailureOr<std::string> compile(ModuleOp module, const Target &target,
                               OutputKind kind);

/// Emits programs of one target, whose kernels are in the LLVM dialect, as one
/// file. They are left as they are.
FailureOr<std::string> emitPrograms(ArrayRef<tile::ProgramOp> programs,
                                    OutputKind kind);

/// How the C API names a buffer's element type, if it can.
std::optional<AttnType> getElementCode(Type element);

} // namespace mlir::attn

#endif // ATTN_COMPILER_COMPILER_H

//===- Registration.h - Dialects and passes, for tools ----------*- C++ -*-===//

#ifndef ATTN_PIPELINES_REGISTRATION_H
#define ATTN_PIPELINES_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::attn {

/// Adds the project's dialects, and the upstream dialects and extensions that
/// its pipelines need.
void registerDialects(DialectRegistry &registry);

/// Makes the project's passes and pipelines available by name.
void registerPasses();

} // namespace mlir::attn

#endif // ATTN_PIPELINES_REGISTRATION_H

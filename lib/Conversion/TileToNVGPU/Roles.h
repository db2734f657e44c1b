//===- Roles.h - Roles as branches on the warp ------------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_TILETONVGPU_ROLES_H
#define ATTN_LIB_CONVERSION_TILETONVGPU_ROLES_H

#include "attn/Dialect/Tile/Transforms/ThreadCode.h"

namespace mlir::attn::tile {

/// Replaces the roles of `launch`, if it has any. `finish` adds the last code
/// of the warps that share tiles.
LogicalResult lowerRoles(ThreadBuilder &b, LaunchOp launch,
                         function_ref<void()> finish);

/// Which of so many `slabs` of tensor memory this thread of `role` works on.
Expr getSlab(ThreadBuilder &b, RoleOp role, int64_t slabs);

void lower(ThreadBuilder &b, TakeTurnOp op);
void lower(ThreadBuilder &b, PassTurnOp op);

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETONVGPU_ROLES_H

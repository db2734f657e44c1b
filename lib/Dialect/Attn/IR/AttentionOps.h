//===- AttentionOps.h - What all attention ops share ------------*- C++ -*-===//

#ifndef ATTN_LIB_DIALECT_ATTN_IR_ATTENTIONOPS_H
#define ATTN_LIB_DIALECT_ATTN_IR_ATTENTIONOPS_H

#include "attn/Dialect/Attn/IR/AttnDialect.h"

namespace mlir::attn {

NamedTensor likeQ(StringRef name, Value value);
NamedTensor likeK(StringRef name, Value value);
NamedTensor likeV(StringRef name, Value value);
NamedTensor likeOut(StringRef name, Value value);
NamedTensor likeLse(StringRef name, Value value);
SmallVector<NamedTensor> dropAbsent(SmallVector<NamedTensor> tensors);

LogicalResult verifyAttention(AttentionOpInterface op, RankedTensorType out);
/// That the KV heads divide the query heads, where both are known.
LogicalResult verifyHeads(AttentionOpInterface op,
                          ArrayRef<NamedTensor> tensors);
/// That each tensor in `wrt` is there once, and has its gradient in `grads`.
LogicalResult verifyGrads(Operation *op, ValueRange wrt, ValueRange grads);
void nameResults(AttentionOpInterface op, OpAsmSetValueNameFn setName);
/// Of the results that the op names, and then of the gradients of `wrt`.
LogicalResult reifyShapes(AttentionOpInterface op, OpBuilder &builder,
                          ReifiedRankedShapedTypeDims &shapes,
                          ValueRange wrt = {});

} // namespace mlir::attn

#endif // ATTN_LIB_DIALECT_ATTN_IR_ATTENTIONOPS_H

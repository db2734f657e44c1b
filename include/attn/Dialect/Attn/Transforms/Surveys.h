//===- Surveys.h - The function of an attn.survey ---------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_SURVEYS_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_SURVEYS_H

#include "attn/Dialect/Attn/IR/BlockOps.h"
#include "attn/Dialect/Attn/Transforms/Functions.h"

namespace mlir::attn {

/// As `Functions::compute`. To guard their reads, pass a null op.
FailureOr<Functions> findFunctions(SurveyOp op);

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_SURVEYS_H

//===- Survey.h - A flag for each block of a mask function ------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_SURVEY_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_SURVEY_H

#include "Signature.h"
#include "attn/Dialect/Attn/IR/BlockOps.h"

namespace mlir::attn {

/// Fills an empty program, and replaces the op with a run of it.
LogicalResult convertSurvey(SurveyOp op, tile::ProgramOp program,
                            const Target &target);

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_SURVEY_H

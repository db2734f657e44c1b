//===- MergeOps.h - Joining attention over parts of keys --------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_MERGEOPS_H
#define ATTN_DIALECT_ATTN_IR_MERGEOPS_H

#include "attn/Dialect/Attn/IR/AttnDialect.h"

#include "attn/Dialect/Attn/IR/MergeInterfaces.h.inc"

#define GET_OP_CLASSES
#include "attn/Dialect/Attn/IR/MergeOps.h.inc"

#endif // ATTN_DIALECT_ATTN_IR_MERGEOPS_H

//===- Ampere.cpp - Default schedules of sm_80 ----------------------------===//

#include "attn/Target/Schedules.h"

using namespace mlir::attn;
using enum Kernel;

// clang-format off
/// Every row fits the 99 KiB of shared memory that consumer cards have. Most
/// also let two blocks share a processor, to hide each other's barriers.
static constexpr ScheduleRow kRows[] = {
  {Forward, 64, {.ragged = true},
   {.rows = 64, .columns = 64, .synchronous = true, .groups = 4,
    .inRegisters = 1, .guess = true}},
  {Forward, 64, {},
   {.rows = 128, .columns = 64, .synchronous = true, .groups = 4,
    .inRegisters = 1, .guess = true}},
  {Forward, 128, {.ragged = true},
   {.rows = 128, .columns = 32, .synchronous = true, .groups = 4,
    .guess = true}},
  {Forward, 128, {},
   {.rows = 128, .columns = 48, .synchronous = true, .groups = 4, .stages = 1,
    .guess = true}},
  {Forward, 256, {},
   {.rows = 64, .columns = 64, .synchronous = true, .groups = 4, .stages = 1}},
  {Forward, 512, {},
   {.rows = 64, .columns = 16, .synchronous = true, .groups = 4, .stages = 1}},

  {Backward, 64, {},
   {.rows = 128, .columns = 32, .synchronous = true, .groups = 4,
    .exchangeStages = 1}},
  {Backward, 128, {.leastTableBits = 8},
   {.rows = 128, .columns = 32, .depthMultiple = 64, .synchronous = true,
    .groups = 8, .exchangeStages = 1, .inRegisters = 1}},
  {Backward, 128, {.ragged = true},
   {.rows = 64, .columns = 32, .synchronous = true, .groups = 4,
    .exchangeStages = 1, .inRegisters = 1}},
  {Backward, 128, {},
   {.rows = 128, .columns = 48, .depthMultiple = 64, .synchronous = true,
    .groups = 8, .exchangeStages = 1, .inRegisters = 1}},
  {Backward, 256, {},
   {.rows = 64, .columns = 32, .depthMultiple = 64, .synchronous = true,
    .groups = 8, .stages = 1, .exchangeStages = 1, .inRegisters = 1}},
  {Backward, 512, {},
   {.rows = 16, .columns = 16, .synchronous = true, .groups = 2, .stages = 1,
    .exchangeStages = 1}},

  {BackwardQ, 128, {},
   {.rows = 64, .columns = 64, .synchronous = true, .groups = 4,
    .inRegisters = 2}},
  {BackwardQ, 256, {},
   {.rows = 64, .columns = 16, .synchronous = true, .groups = 4}},
  {BackwardQ, 512, {},
   {.rows = 16, .columns = 16, .synchronous = true, .groups = 2, .stages = 1,
    .exchangeStages = 1}},

  {ForwardSplit, 128, {},
   {.rows = 32, .columns = 32, .synchronous = true, .groups = 2,
    .inRegisters = 1}},

  {Prepare, 512, {.bits = kAnyBits},
   {.rows = 32, .columns = 64, .depthMultiple = 64, .synchronous = true,
    .groups = 4}},
};

/// The kernels that take mma.sync on every generation.
static constexpr ScheduleRow kCommonRows[] = {
  {Repair, 128, {.bits = 32},
   {.rows = 32, .columns = 16, .synchronous = true, .groups = 2, .stages = 1,
    .exchangeStages = 1}},
  {Repair, 256, {.bits = 32},
   {.rows = 16, .columns = 16, .synchronous = true, .stages = 1,
    .exchangeStages = 1}},
  {Repair, 128, {.bits = kAnyBits},
   {.rows = 64, .columns = 16, .synchronous = true, .groups = 4, .stages = 1,
    .exchangeStages = 1}},
  {Repair, 256, {.bits = kAnyBits},
   {.rows = 32, .columns = 16, .synchronous = true, .groups = 2, .stages = 1,
    .exchangeStages = 1}},
  {Repair, 576, {.bits = kAnyBits},
   {.rows = 16, .columns = 16, .synchronous = true, .stages = 1,
    .exchangeStages = 1}},

  {Jvp, 64, {.bits = 32},
   {.rows = 64, .columns = 32, .synchronous = true, .groups = 4, .stages = 1}},
  {Jvp, 128, {.bits = 32},
   {.rows = 64, .columns = 16, .synchronous = true, .groups = 4, .stages = 1}},
  {Jvp, 64, {},
   {.rows = 64, .columns = 64, .synchronous = true, .groups = 4, .stages = 1}},
  {Jvp, 128, {},
   {.rows = 64, .columns = 32, .synchronous = true, .groups = 4, .stages = 1}},
  {Jvp, 256, {},
   {.rows = 64, .columns = 16, .synchronous = true, .groups = 4, .stages = 1}},

  {Hvp, 64, {.bits = 32},
   {.rows = 64, .columns = 16, .synchronous = true, .groups = 4, .stages = 1}},
  {Hvp, 128, {.bits = 32},
   {.rows = 32, .columns = 16, .synchronous = true, .groups = 2, .stages = 1}},
  {Hvp, 64, {},
   {.rows = 64, .columns = 32, .synchronous = true, .groups = 4}},
  {Hvp, 128, {},
   {.rows = 64, .columns = 16, .synchronous = true, .groups = 4, .stages = 1}},
  {Hvp, 256, {},
   {.rows = 32, .columns = 16, .synchronous = true, .groups = 2, .stages = 1}},

  {ReadGradient, 128, {},
   {.rows = 64, .columns = 64, .synchronous = true, .groups = 4, .stages = 1}},
  {ReadGradient, 256, {},
   {.rows = 32, .columns = 32, .synchronous = true, .groups = 2, .stages = 1}},

  {TangentRepair, 256, {.bits = kAnyBits},
   {.rows = 16, .columns = 16, .synchronous = true, .stages = 1,
    .exchangeStages = 1}},

  {Forward, 64, {.bits = 32},
   {.rows = 64, .columns = 32, .synchronous = true, .groups = 4}},
  {Forward, 128, {.bits = 32},
   {.rows = 64, .columns = 32, .synchronous = true, .groups = 4, .stages = 1}},
  {Forward, 256, {.bits = 32},
   {.rows = 64, .columns = 16, .synchronous = true, .groups = 4, .stages = 1}},

  {Backward, 64, {.bits = 32},
   {.rows = 64, .columns = 32, .synchronous = true, .groups = 4, .stages = 1,
    .exchangeStages = 1}},
  {Backward, 128, {.bits = 32},
   {.rows = 64, .columns = 16, .depthMultiple = 32, .synchronous = true,
    .groups = 4, .stages = 1, .exchangeStages = 1}},
  {Backward, 256, {.bits = 32},
   {.rows = 16, .columns = 16, .synchronous = true, .groups = 2, .stages = 1,
    .exchangeStages = 1}},

  {BackwardQ, 128, {.bits = 32},
   {.rows = 64, .columns = 16, .synchronous = true, .groups = 4, .stages = 1}},
  {BackwardQ, 256, {.bits = 32},
   {.rows = 32, .columns = 16, .synchronous = true, .groups = 2, .stages = 1}},

  {Paged, 128, {.bits = 32},
   {.rows = 64, .columns = 32, .synchronous = true, .groups = 4, .stages = 1}},
  {Paged, 256, {.bits = 32},
   {.rows = 64, .columns = 16, .synchronous = true, .groups = 4, .stages = 1}},
  {Paged, 128, {.bits = kAnyBits},
   {.rows = 64, .columns = 32, .setKib = 32768, .synchronous = true,
    .groups = 4, .guess = true}},
  {Paged, 256, {.bits = kAnyBits},
   {.rows = 64, .columns = 32, .setKib = 32768, .synchronous = true,
    .groups = 4, .stages = 1}},
  {Paged, 576, {.bits = kAnyBits},
   {.rows = 32, .columns = 16, .setKib = 32768, .synchronous = true,
    .groups = 2, .stages = 1}},

  {PagedSplit, 128, {.bits = 32},
   {.rows = 16, .columns = 32, .synchronous = true, .stages = 1}},
  {PagedSplit, 256, {.bits = 32},
   {.rows = 16, .columns = 16, .synchronous = true, .stages = 1}},
  {PagedSplit, 128, {.bits = kAnyBits},
   {.rows = 16, .columns = 32, .setKib = 32768, .synchronous = true,
    .exchangeStages = 1, .inRegisters = 1}},
  {PagedSplit, 256, {.bits = kAnyBits},
   {.rows = 16, .columns = 32, .setKib = 32768, .synchronous = true,
    .stages = 1, .exchangeStages = 1}},
};
// clang-format on

constexpr ScheduleTable mlir::attn::kMmaSyncSchedules{kCommonRows};
constexpr ScheduleTable mlir::attn::kAmpereSchedules{kRows, &kMmaSyncSchedules};

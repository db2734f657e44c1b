//===- CDNA.cpp - Default schedules of AMD's data-centre GPUs -------------===//

#include "attn/Target/Schedules.h"

using namespace mlir::attn;
using enum Kernel;

// clang-format off
static constexpr ScheduleRow kCDNA2Rows[] = {
  {Forward, 128, {.modified = true},
   {.rows = 128, .columns = 32, .depthMultiple = 32, .synchronous = true,
    .groups = 4, .stages = 1, .inRegisters = 1}},

  {Forward, 128, {.ragged = true},
   {.rows = 128, .columns = 64, .depthMultiple = 32, .synchronous = true,
    .groups = 4, .stages = 1, .inRegisters = 1, .turns = true}},
  {Forward, 128, {},
   {.rows = 256, .columns = 64, .depthMultiple = 32, .synchronous = true,
    .groups = 8, .stages = 1, .inRegisters = 1, .turns = true}},
  {Forward, 256, {},
   {.rows = 128, .columns = 32, .synchronous = true, .groups = 8, .stages = 1,
    .inRegisters = 1, .turns = true}},

  {Backward, 64, {},
   {.rows = 128, .columns = 32, .depthMultiple = 64, .synchronous = true,
    .groups = 8, .exchangeStages = 1, .inRegisters = 2}},
  // Without a transposing read, an operand lies in memory in both orientations,
  // which leaves room only for short steps.
  {Backward, 128, {},
   {.rows = 128, .columns = 16, .depthMultiple = 64, .synchronous = true,
    .groups = 4, .exchangeStages = 1, .inRegisters = 2}},
  {Backward, 256, {},
   {.rows = 64, .columns = 16, .depthMultiple = 64, .synchronous = true,
    .groups = 4, .exchangeStages = 1, .inRegisters = 2}},

  {BackwardQ, 128, {},
   {.rows = 128, .columns = 32, .depthMultiple = 32, .synchronous = true,
    .groups = 4, .inRegisters = 2}},
  {BackwardQ, 256, {},
   {.rows = 64, .columns = 32, .synchronous = true, .groups = 4,
    .inRegisters = 2}},

  {Paged, 256, {.bits = kAnyBits},
   {.rows = 64, .columns = 32, .depthMultiple = 32, .setKib = 32768,
    .synchronous = true, .groups = 4, .stages = 1, .exchangeStages = 1,
    .inRegisters = 1}},
  {PagedSplit, 128, {.bits = kAnyBits},
   {.rows = 16, .columns = 32, .depthMultiple = 32, .setKib = 32768,
    .synchronous = true, .stages = 1, .exchangeStages = 1, .inRegisters = 1}},

  {Repair, 128, {.bits = kAnyBits},
   {.rows = 64, .columns = 16, .synchronous = true, .groups = 4, .stages = 1,
    .exchangeStages = 1}},
  {Repair, 256, {.bits = kAnyBits},
   {.rows = 16, .columns = 16, .synchronous = true, .stages = 1,
    .exchangeStages = 1}},

  {Jvp, 128, {},
   {.rows = 128, .columns = 32, .depthMultiple = 32, .synchronous = true,
    .groups = 4, .stages = 1, .inRegisters = 2}},
  {Hvp, 128, {},
   {.rows = 64, .columns = 16, .depthMultiple = 32, .synchronous = true,
    .groups = 4, .stages = 1, .inRegisters = 4}},
  {TangentRepair, 128, {},
   {.rows = 16, .columns = 16, .synchronous = true, .stages = 1,
    .exchangeStages = 1}},

  {ReadGradient, 128, {},
   {.rows = 64, .columns = 32, .synchronous = true, .groups = 4, .stages = 1}},

  {Prepare, 256, {.bits = kAnyBits},
   {.rows = 32, .columns = 64, .depthMultiple = 64, .synchronous = true,
    .groups = 4}},

  {Forward, 256, {.bits = 8},
   {.rows = 128, .columns = 64, .depthMultiple = 32, .synchronous = true,
    .groups = 4, .stages = 1, .inRegisters = 1}},

  {Backward, 64, {.bits = 8},
   {.rows = 128, .columns = 64, .depthMultiple = 64, .synchronous = true,
    .groups = 4, .exchangeStages = 1, .inRegisters = 2}},
  {Backward, 128, {.bits = 8},
   {.rows = 128, .columns = 32, .depthMultiple = 128, .synchronous = true,
    .groups = 4, .exchangeStages = 1, .inRegisters = 2}},

  {BackwardQ, 128, {.bits = 8},
   {.rows = 128, .columns = 32, .depthMultiple = 32, .synchronous = true,
    .groups = 4, .inRegisters = 2}},
};

/// A transposing read leaves room for longer steps.
static constexpr ScheduleRow kCDNA4Rows[] = {
  {Backward, 64, {},
   {.rows = 128, .columns = 32, .depthMultiple = 64, .synchronous = true,
    .groups = 8, .exchangeStages = 1, .inRegisters = 2}},
  {Backward, 128, {.ragged = true},
   {.rows = 128, .columns = 32, .depthMultiple = 128, .synchronous = true,
    .groups = 4, .exchangeStages = 1, .inRegisters = 2}},
  // More keys make fewer atomic additions, where nothing needs their registers.
  {Backward, 128, {.plain = true},
   {.rows = 192, .columns = 32, .depthMultiple = 128, .synchronous = true,
    .groups = 4, .exchangeStages = 1, .inRegisters = 2}},
  {Backward, 128, {},
   {.rows = 128, .columns = 32, .depthMultiple = 128, .synchronous = true,
    .groups = 4, .exchangeStages = 1, .inRegisters = 2}},
  {Backward, 256, {},
   {.rows = 64, .columns = 32, .depthMultiple = 64, .synchronous = true,
    .groups = 4, .exchangeStages = 1, .inRegisters = 2}},
};
// clang-format on

constexpr ScheduleTable mlir::attn::kCDNA2Schedules{kCDNA2Rows};
constexpr ScheduleTable mlir::attn::kCDNA4Schedules{kCDNA4Rows,
                                                    &kCDNA2Schedules};

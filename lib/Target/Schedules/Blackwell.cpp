//===- Blackwell.cpp - Default schedules of sm_100f -----------------------===//
//
// These follow from the sizes of the memories. No card has tuned them.
//
//===----------------------------------------------------------------------===//

#include "attn/Target/Schedules.h"

using namespace mlir::attn;
using enum Kernel;

// clang-format off
static constexpr ScheduleRow kRows[] = {
  {Forward, 128, {.modified = true},
   {.rows = 256, .columns = 64, .depthMultiple = 64, .groups = 2, .stages = 4,
    .turns = true, .storePanels = 2, .loaderRegisters = 40}},
  {Forward, 64, {},
   {.rows = 256, .columns = 128, .depthMultiple = 64, .groups = 2, .stages = 3,
    .prefetched = 1, .turns = true, .storePanels = 2, .guess = true,
    .loaderRegisters = 40}},
  {Forward, 128, {},
   {.rows = 256, .columns = 128, .depthMultiple = 64, .groups = 2,
    .turns = true, .storePanels = 2, .guess = true}},
  {Forward, 256, {},
   {.rows = 128, .columns = 128, .depthMultiple = 64, .setKib = 32768,
    .groups = 2, .stages = 1, .storePanels = 2, .guess = true,
    .loaderRegisters = 40}},

  {Backward, 64, {},
   {.rows = 128, .columns = 128, .depthMultiple = 64, .reverse = true,
    .groups = 2, .exchangeStages = 1, .prefetched = 2, .storePanels = 2,
    .loaderRegisters = 40}},
  {Backward, 128, {.accumulates = true},
   {.rows = 128, .columns = 128, .depthMultiple = 64, .reverse = true,
    .groups = 2, .exchangeStages = 1, .storePanels = 1, .loaderRegisters = 40,
    .unbuffered = 1}},
  {Backward, 128, {},
   {.rows = 128, .columns = 128, .depthMultiple = 64, .reverse = true,
    .groups = 2, .storePanels = 1, .loaderRegisters = 40}},
  {Backward, 256, {.modified = true},
   {.rows = 128, .columns = 48, .depthMultiple = 64, .reverse = true,
    .groups = 2, .storePanels = 1, .loaderRegisters = 40, .unbuffered = 1}},
  {Backward, 256, {},
   {.rows = 128, .columns = 64, .depthMultiple = 64, .reverse = true,
    .groups = 2, .loaderRegisters = 40, .unbuffered = 1}},

  {BackwardQ, 128, {},
   {.rows = 128, .columns = 128, .depthMultiple = 64, .groups = 2,
    .storePanels = 2, .loaderRegisters = 40}},
  {BackwardQ, 256, {},
   {.rows = 128, .columns = 64, .depthMultiple = 64, .groups = 2,
    .loaderRegisters = 40, .unbuffered = 1}},

  {ForwardSplit, 128, {},
   {.rows = 64, .columns = 128, .depthMultiple = 64, .stages = 3}},
  {ForwardSplit, 256, {},
   {.rows = 64, .columns = 64, .depthMultiple = 64, .stages = 3}},

  // An invariant kernel accumulates, and has the same columns in both kinds.
  {Paged, 128, {},
   {.rows = 128, .columns = 128, .depthMultiple = 64, .setKib = 16384,
    .groups = 2, .prefetched = 1, .storePanels = 1, .guess = true,
    .loaderRegisters = 88}},
  {Paged, 256, {},
   {.rows = 128, .columns = 64, .depthMultiple = 64, .setKib = 32768,
    .groups = 2, .storePanels = 1, .guess = true, .loaderRegisters = 56}},
  {PagedSplit, 128, {},
   {.rows = 64, .columns = 128, .depthMultiple = 64, .setKib = 16384,
    .stages = 3, .prefetched = 1, .guess = true}},
  {PagedSplit, 256, {},
   {.rows = 64, .columns = 64, .depthMultiple = 64, .setKib = 32768,
    .prefetched = 1, .guess = true}},

  {Forward, 128, {.bits = 8},
   {.rows = 256, .columns = 128, .depthMultiple = 64, .groups = 2, .stages = 3,
    .prefetched = 1, .turns = true, .storePanels = 2, .loaderRegisters = 40}},
  {Forward, 256, {.bits = 8},
   {.rows = 128, .columns = 128, .depthMultiple = 128, .groups = 2,
    .prefetched = 1, .storePanels = 1, .loaderRegisters = 40}},
  {Backward, 128, {.bits = 8},
   {.rows = 128, .columns = 128, .depthMultiple = 64, .reverse = true,
    .groups = 2, .stages = 3, .exchangeStages = 1, .prefetched = 2,
    .storePanels = 2, .loaderRegisters = 40}},
  {BackwardQ, 128, {.bits = 8},
   {.rows = 128, .columns = 128, .depthMultiple = 64, .groups = 2, .stages = 3,
    .prefetched = 2, .storePanels = 2, .loaderRegisters = 40}},

  // More warps each clean less of an operand.
  {Repair, 128, {},
   {.rows = 64, .columns = 16, .synchronous = true, .groups = 4, .stages = 1,
    .exchangeStages = 1}},
  {Repair, 256, {.mostWidth = 256},
   {.rows = 128, .columns = 16, .synchronous = true, .groups = 8, .stages = 1,
    .exchangeStages = 1}},
  {Repair, 256, {},
   {.rows = 128, .columns = 16, .synchronous = true, .groups = 8, .stages = 1,
    .exchangeStages = 1, .lead = 2}},
  // Warps divide the columns of the two sums, which would fill their registers.
  {BackwardRepair, 128, {},
   {.rows = 32, .columns = 16, .depthMultiple = 32, .synchronous = true,
    .groups = 4, .stages = 1, .exchangeStages = 1}},
  {BackwardRepair, 256, {},
   {.rows = 16, .columns = 32, .depthMultiple = 64, .synchronous = true,
    .groups = 4, .stages = 1, .exchangeStages = 1}},
};

/// These leave shared memory for the tiles of tables, such as a bias.
static constexpr ScheduleRow kTableRows[] = {
  {Forward, 128, {.leastTableBits = 24},
   {.rows = 256, .columns = 48, .depthMultiple = 64, .groups = 2, .stages = 3,
    .turns = true, .storePanels = 1, .loaderRegisters = 40}},
  {Forward, 128, {.leastTableBits = 8},
   {.rows = 256, .columns = 64, .depthMultiple = 64, .groups = 2, .stages = 3,
    .turns = true, .storePanels = 1, .loaderRegisters = 40}},
  {Forward, 256, {.leastTableBits = 8},
   {.rows = 128, .columns = 48, .depthMultiple = 64, .setKib = 32768,
    .groups = 2, .storePanels = 1, .loaderRegisters = 40}},

  {Backward, 128, {.leastTableBits = 8},
   {.rows = 128, .columns = 64, .depthMultiple = 64, .reverse = true,
    .groups = 2, .storePanels = 1, .loaderRegisters = 40}},
  {BackwardQ, 128, {.leastTableBits = 8},
   {.rows = 128, .columns = 64, .depthMultiple = 64, .groups = 2,
    .storePanels = 1, .loaderRegisters = 40}},
};
// clang-format on

/// f32, tangents and the widest heads take mma.sync.
static constexpr ScheduleTable kUsualSchedules{kRows, &kAmpereSchedules};
constexpr ScheduleTable mlir::attn::kBlackwellSchedules{kTableRows,
                                                        &kUsualSchedules};

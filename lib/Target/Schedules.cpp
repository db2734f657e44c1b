//===- Schedules.cpp - Default schedules ----------------------------------===//

#include "attn/Target/Schedules.h"

#include "attn/Target/TPU.h"
#include "mlir/AsmParser/AsmParser.h"

using namespace mlir;
using namespace mlir::attn;

namespace {
/// The first row that fits a kernel gives its schedule.
struct Row {
  /// `target` is the start of a name, so it can stand for a family.
  StringRef target, kernel;
  int64_t maxDepth;
  StringRef fields;
  bool onlyRagged = false, onlyAccumulating = false;
};
} // namespace

// clang-format off
static constexpr Row kRows[] = {
  {"cpu", "forward", 256, "rows = 64, columns = 32", /*onlyRagged=*/true},
  {"cpu", "forward", 256, "rows = 128, columns = 64"},
  {"cpu", "backward", 256, "rows = 64, columns = 32", /*onlyRagged=*/true},
  {"cpu", "backward", 256, "rows = 128, columns = 64"},
  {"cpu", "backward_q", 256, "rows = 64, columns = 32", /*onlyRagged=*/true},
  {"cpu", "backward_q", 256, "rows = 128, columns = 64"},
  {"cpu", "forward", 512, "rows = 64, columns = 32"},
  {"cpu", "backward", 512, "rows = 64, columns = 32"},
  {"cpu", "backward_q", 512, "rows = 64, columns = 32"},
  {"cpu", "forward_split", 512, "rows = 16, columns = 64"},
  {"cpu", "prepare", 512, "rows = 64, columns = 64"},

  {"gfx9", "forward", 128,
   "rows = 128, columns = 64, depth_multiple = 32, synchronous = true, "
   "groups = 4, stages = 1, in_registers = 1, turns = true",
   /*onlyRagged=*/true},
  {"gfx9", "forward", 128,
   "rows = 256, columns = 64, depth_multiple = 32, synchronous = true, "
   "groups = 8, stages = 1, in_registers = 1, turns = true"},
  {"gfx9", "forward", 256,
   "rows = 128, columns = 32, synchronous = true, groups = 8, stages = 1, "
   "in_registers = 1, turns = true"},

  {"gfx9", "backward", 64,
   "rows = 128, columns = 32, depth_multiple = 64, synchronous = true, "
   "groups = 8, exchange_stages = 1, in_registers = 2"},
  {"gfx950", "backward", 128,
   "rows = 128, columns = 32, depth_multiple = 128, synchronous = true, "
   "groups = 4, exchange_stages = 1, in_registers = 2"},
  {"gfx950", "backward", 256,
   "rows = 64, columns = 32, depth_multiple = 64, synchronous = true, "
   "groups = 4, exchange_stages = 1, in_registers = 2"},
  // Without a transposing read, an operand lies in memory in both orientations,
  // which leaves room only for short steps.
  {"gfx9", "backward", 128,
   "rows = 128, columns = 16, depth_multiple = 64, synchronous = true, "
   "groups = 4, exchange_stages = 1, in_registers = 2"},
  {"gfx9", "backward", 256,
   "rows = 64, columns = 16, depth_multiple = 64, synchronous = true, "
   "groups = 4, exchange_stages = 1, in_registers = 2"},

  {"gfx9", "backward_q", 128,
   "rows = 128, columns = 32, depth_multiple = 32, synchronous = true, "
   "groups = 4, in_registers = 2"},
  {"gfx9", "backward_q", 256,
   "rows = 64, columns = 32, synchronous = true, groups = 4, "
   "in_registers = 2"},

  {"gfx9", "prepare", 256,
   "rows = 32, columns = 64, depth_multiple = 64, synchronous = true, "
   "groups = 4"},

  // Every sm_80 row fits the 99 KiB of shared memory that consumer cards have.
  // Most also let two blocks share a processor, to hide each other's barriers.
  {"sm_80", "forward", 64,
   "rows = 64, columns = 64, synchronous = true, groups = 4, guess = true, "
   "in_registers = 1", /*onlyRagged=*/true},
  {"sm_80", "forward", 64,
   "rows = 128, columns = 64, synchronous = true, groups = 4, guess = true, "
   "in_registers = 1"},
  {"sm_80", "forward", 128,
   "rows = 128, columns = 32, synchronous = true, groups = 4, guess = true",
   /*onlyRagged=*/true},
  {"sm_80", "forward", 128,
   "rows = 128, columns = 48, synchronous = true, groups = 4, stages = 1, "
   "guess = true"},
  {"sm_80", "forward", 256,
   "rows = 64, columns = 64, synchronous = true, groups = 4, stages = 1"},

  {"sm_80", "backward", 64,
   "rows = 128, columns = 32, synchronous = true, groups = 4, "
   "exchange_stages = 1"},
  {"sm_80", "backward", 128,
   "rows = 64, columns = 32, synchronous = true, groups = 4, "
   "exchange_stages = 1, in_registers = 1", /*onlyRagged=*/true},
  {"sm_80", "backward", 128,
   "rows = 128, columns = 48, depth_multiple = 64, synchronous = true, "
   "groups = 8, exchange_stages = 1, in_registers = 1"},
  {"sm_80", "backward", 256,
   "rows = 64, columns = 32, depth_multiple = 64, synchronous = true, "
   "groups = 8, stages = 1, exchange_stages = 1, in_registers = 1"},

  {"sm_80", "backward_q", 128,
   "rows = 64, columns = 64, synchronous = true, groups = 4, in_registers = 2"},
  {"sm_80", "backward_q", 256,
   "rows = 64, columns = 16, synchronous = true, groups = 4"},

  {"sm_80", "forward_split", 128,
   "rows = 32, columns = 32, synchronous = true, groups = 2, in_registers = 1"},

  {"sm_80", "forward", 512,
   "rows = 64, columns = 16, synchronous = true, groups = 4, stages = 1"},
  {"sm_80", "backward", 512,
   "rows = 16, columns = 16, synchronous = true, groups = 2, stages = 1, "
   "exchange_stages = 1"},
  {"sm_80", "backward_q", 512,
   "rows = 16, columns = 16, synchronous = true, groups = 2, stages = 1, "
   "exchange_stages = 1"},

  {"sm_80", "prepare", 512,
   "rows = 32, columns = 64, depth_multiple = 64, synchronous = true, "
   "groups = 4"},

  // No wgmma kernel may use in_registers. At head size 64, ptxas 13.0 gives a
  // resident operand's registers to a later product's, within the loop.
  {"sm_90a", "forward", 64,
   "rows = 192, columns = 96, groups = 3, rotate = 1, turns = true, "
   "guess = true, stages = 4, prefetched = 1, store_panels = 1",
   /*onlyRagged=*/true},
  {"sm_90a", "forward", 64,
   "rows = 192, columns = 112, groups = 3, rotate = 1, turns = true, "
   "guess = true, set_kib = 16384, prefetched = 1, store_panels = 1"},
  {"sm_90a", "forward", 128,
   "rows = 192, columns = 80, groups = 3, rotate = 1, turns = true, "
   "guess = true, prefetched = 1, store_panels = 1",
   /*onlyRagged=*/true},
  {"sm_90a", "forward", 128,
   "rows = 128, columns = 128, groups = 2, rotate = 1, guess = true, "
   "prefetched = 1, store_panels = 2, loader_registers = 40"},
  {"sm_90a", "forward", 256,
   "rows = 128, columns = 64, groups = 2, rotate = 1, turns = true, "
   "guess = true, set_kib = 32768, store_panels = 1, loader_registers = 40"},

  {"sm_90a", "backward", 64,
   "rows = 128, columns = 128, depth_multiple = 64, groups = 2, "
   "reverse = true, turns = true, prefetched = 2, store_panels = 1",
   /*onlyRagged=*/false, /*onlyAccumulating=*/true},
  {"sm_90a", "backward", 64,
   "rows = 128, columns = 96, groups = 2, reverse = true, stages = 3, "
   "prefetched = 2, store_panels = 1, loader_registers = 40"},
  {"sm_90a", "backward", 128,
   "rows = 128, columns = 64, depth_multiple = 128, groups = 2, "
   "reverse = true, turns = true, lead = 1, exchange_stages = 1, "
   "store_panels = 1, loader_registers = 40",
   /*onlyRagged=*/false, /*onlyAccumulating=*/true},
  {"sm_90a", "backward", 128,
   "rows = 128, columns = 64, groups = 2, reverse = true, prefetched = 2, "
   "store_panels = 2, loader_registers = 40"},
  {"sm_90a", "backward", 256,
   "rows = 64, columns = 64, depth_multiple = 128, groups = 2, reverse = true, "
   "turns = true, lead = 2, exchange_stages = 1, store_panels = 1"},

  {"sm_90a", "backward_q", 128,
   "rows = 128, columns = 64, groups = 2, turns = true, stages = 3, "
   "store_panels = 2", /*onlyRagged=*/true},
  {"sm_90a", "backward_q", 128,
   "rows = 128, columns = 128, groups = 2, turns = true, store_panels = 2"},
  {"sm_90a", "backward_q", 256,
   "rows = 128, columns = 48, groups = 2"},

  {"sm_90a", "prepare", 256, "rows = 32, columns = 64, depth_multiple = 64"},

  {"sm_90a", "forward_split", 128,
   "rows = 64, columns = 128, stages = 3, rotate = 1"},
  {"sm_90a", "forward_split", 256,
   "rows = 64, columns = 64, stages = 3"},

  {"sm_90a", "forward", 512,
   "rows = 128, columns = 32, depth_multiple = 64, groups = 2, rotate = 1"},
  {"sm_90a", "backward", 512,
   "rows = 64, columns = 32, depth_multiple = 128, groups = 2, stages = 1"},
  {"sm_90a", "backward_q", 512,
   "rows = 64, columns = 32, depth_multiple = 128, groups = 2, stages = 1"},
  {"sm_90a", "prepare", 512, "rows = 16, columns = 64, depth_multiple = 64"},
};

/// These come first for kernels that evaluate functions.
static constexpr Row kModifiedRows[] = {
  {"gfx9", "forward", 128,
   "rows = 128, columns = 32, depth_multiple = 32, synchronous = true, "
   "groups = 4, stages = 1, in_registers = 1"},
  {"sm_90a", "forward", 128,
   "rows = 128, columns = 128, groups = 2, rotate = 1, turns = true, "
   "prefetched = 1, store_panels = 2, loader_registers = 40"},
};

/// On a GPU, FP8 has no rows but these. On Hopper, the forward's fresh sums
/// take the registers that rotation would need.
static constexpr Row kFloat8Rows[] = {
  {"gfx9", "forward", 256,
   "rows = 128, columns = 64, depth_multiple = 32, synchronous = true, "
   "groups = 4, stages = 1, in_registers = 1"},
  {"gfx9", "backward", 64,
   "rows = 128, columns = 64, depth_multiple = 64, synchronous = true, "
   "groups = 4, exchange_stages = 1, in_registers = 2"},
  {"gfx9", "backward", 128,
   "rows = 128, columns = 32, depth_multiple = 128, synchronous = true, "
   "groups = 4, exchange_stages = 1, in_registers = 2"},
  {"gfx9", "backward_q", 128,
   "rows = 128, columns = 32, depth_multiple = 32, synchronous = true, "
   "groups = 4, in_registers = 2"},

  {"sm_90a", "forward", 64,
   "rows = 192, columns = 192, depth_multiple = 32, groups = 3, stages = 3, "
   "turns = true, prefetched = 1, store_panels = 1"},
  {"sm_90a", "forward", 128,
   "rows = 192, columns = 128, depth_multiple = 32, groups = 3, stages = 4, "
   "turns = true, prefetched = 1, store_panels = 1"},
  {"sm_90a", "forward", 256,
   "rows = 128, columns = 128, depth_multiple = 32, groups = 2, "
   "turns = true, prefetched = 1, store_panels = 1"},

  {"sm_90a", "backward", 64,
   "rows = 128, columns = 128, depth_multiple = 64, groups = 2, stages = 3, "
   "reverse = true, rotate = 1, prefetched = 3, store_panels = 2, "
   "bulk_sums = true",
   /*onlyRagged=*/false, /*onlyAccumulating=*/true},
  {"sm_90a", "backward", 128,
   "rows = 128, columns = 64, depth_multiple = 128, groups = 2, stages = 3, "
   "reverse = true, rotate = 1, turns = true, prefetched = 1, "
   "store_panels = 2, bulk_sums = true",
   /*onlyRagged=*/false, /*onlyAccumulating=*/true},
  {"sm_90a", "backward", 128,
   "rows = 128, columns = 64, depth_multiple = 32, groups = 2, stages = 3, "
   "reverse = true, turns = true, prefetched = 2, store_panels = 1"},

  {"sm_90a", "backward_q", 128,
   "rows = 128, columns = 128, depth_multiple = 32, groups = 2, stages = 3, "
   "turns = true, prefetched = 2, store_panels = 1"},
};

/// Hopper's asynchronous products cannot transpose f32, so all NVIDIA's GPUs
/// take these.
static constexpr Row kF32Rows[] = {
  {"sm_", "forward", 64,
   "rows = 64, columns = 32, synchronous = true, groups = 4"},
  {"sm_", "forward", 128,
   "rows = 64, columns = 32, synchronous = true, groups = 4, stages = 1"},
  {"sm_", "forward", 256,
   "rows = 64, columns = 16, synchronous = true, groups = 4, stages = 1"},

  {"sm_", "backward", 64,
   "rows = 64, columns = 32, synchronous = true, groups = 4, stages = 1, "
   "exchange_stages = 1"},
  {"sm_", "backward", 128,
   "rows = 64, columns = 16, depth_multiple = 32, synchronous = true, "
   "groups = 4, stages = 1, exchange_stages = 1"},
  {"sm_", "backward", 256,
   "rows = 16, columns = 16, synchronous = true, groups = 2, stages = 1, "
   "exchange_stages = 1"},

  {"sm_", "backward_q", 128,
   "rows = 64, columns = 16, synchronous = true, groups = 4, stages = 1"},
  {"sm_", "backward_q", 256,
   "rows = 32, columns = 16, synchronous = true, groups = 2, stages = 1"},
};
// clang-format on

static const Row *findRow(const Target &target, const KernelTraits &kernel) {
  auto search = [&](ArrayRef<Row> rows) -> const Row * {
    const Row *found = llvm::find_if(rows, [&](const Row &row) {
      return target.name.starts_with(row.target) && row.kernel == kernel.name &&
             kernel.depth <= row.maxDepth &&
             (kernel.ragged || !row.onlyRagged) &&
             (kernel.accumulates || !row.onlyAccumulating);
    });
    return found == rows.end() ? nullptr : found;
  };
  if (kernel.bits == 8 && target.lanesPerWarp && kernel.name != "prepare")
    return search(kFloat8Rows);
  // On a GPU, the other tables' products take only 16 bits.
  if (kernel.bits == 32 && target.name.starts_with("sm_") &&
      kernel.name != "prepare")
    return search(kF32Rows);
  const Row *special = kernel.modified ? search(kModifiedRows) : nullptr;
  return special ? special : search(kRows);
}

bool mlir::attn::hasDefaultSchedule(const Target &target,
                                    const KernelTraits &kernel) {
  return findRow(target, kernel);
}

tile::ScheduleAttr mlir::attn::getDefaultSchedule(MLIRContext *context,
                                                  const Target &target,
                                                  const KernelTraits &kernel) {
  if (const TPU *tpu = TPU::lookup(target.name))
    return tpu->getSchedule(context, kernel);
  const Row *row = findRow(target, kernel);
  if (!row)
    return {};
  return cast<tile::ScheduleAttr>(
      parseAttribute(("#tile.schedule<" + row->fields + ">").str(), context));
}

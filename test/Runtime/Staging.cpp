//===- Staging.cpp - Arguments whose layout needs a copy ------------------===//
// RUN: attn-runtime-tests --gtest_filter='Staging.*'

#include "Inputs/Support.h"
#include "attn/Dialect/Tile/Transforms/HostPasses.h"
#include "attn/Pipelines/Registration.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

#include <numeric>

using namespace mlir;
using namespace mlir::attn;

/// y = x + 1, and the layout in which the kernel saw x.
static const char *const kSource = R"(
  !rows = memref<?x?x?xi16, strided<[?, ?, 1]>>
  tile.program @f(%x: !rows {tile.alignment = 16},
                  %y: !rows {tile.alignment = 16, tile.written},
                  %seen: memref<3xi64>) attributes {target = "cpu"} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %one = arith.constant 1 : i16
    %items = arith.constant 1 : i32
    tile.launch "add" items %items {
    ^bb0(%item: i32):
      %base, %offset, %n:3, %stride:3 = memref.extract_strided_metadata %x
          : !rows -> memref<i16>, index, index, index, index, index, index, index
      scf.for %i = %c0 to %n#0 step %c1 {
        scf.for %j = %c0 to %n#1 step %c1 {
          scf.for %k = %c0 to %n#2 step %c1 {
            %old = memref.load %x[%i, %j, %k] : !rows
            %new = arith.addi %old, %one : i16
            memref.store %new, %y[%i, %j, %k] : !rows
          }
        }
      }
      %address = memref.extract_aligned_pointer_as_index %x : !rows -> index
      %0 = arith.index_cast %stride#0 : index to i64
      %1 = arith.index_cast %stride#1 : index to i64
      %2 = arith.index_cast %address : index to i64
      memref.store %0, %seen[%c0] : memref<3xi64>
      memref.store %1, %seen[%c1] : memref<3xi64>
      memref.store %2, %seen[%c2] : memref<3xi64>
    }
  })";

namespace {
struct Placement {
  int64_t offset;
  Sizes strides;

  int64_t locate(int64_t i, int64_t j, int64_t k) const {
    return offset + i * strides[0] + j * strides[1] + k * strides[2];
  }
};

/// Runs on the CPU the copies that are made for the target of the parameter.
struct Staging : testing::TestWithParam<const char *> {
  static std::string stage();

  /// Checks every element of memory, and returns whether anything was staged.
  bool check(const Sizes &sizes, const Placement &from,
             const Placement &to) const;

  Kernel kernel = Kernel(compile(stage()));
};
} // namespace

INSTANTIATE_TEST_SUITE_P(, Staging, testing::Values("cpu", "sm_90a"));

std::string Staging::stage() {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(kSource, &context);
  auto program = *module->getOps<tile::ProgramOp>().begin();
  program.setTarget(GetParam());
  auto pm = PassManager::on<tile::ProgramOp>(&context);
  pm.addPass(tile::createStageArgumentsPass());
  EXPECT_TRUE(succeeded(pm.run(program)));
  program.setTarget("cpu");
  std::string text;
  llvm::raw_string_ostream(text) << *module;
  return text;
}

bool Staging::check(const Sizes &sizes, const Placement &from,
                    const Placement &to) const {
  constexpr size_t kElements = 1 << 14;
  std::vector<int16_t> x(kElements), y(kElements, -1), expected = y;
  std::iota(x.begin(), x.end(), 0);
  for (int64_t i = 0; i < sizes[0]; ++i)
    for (int64_t j = 0; j < sizes[1]; ++j)
      for (int64_t k = 0; k < sizes[2]; ++k)
        expected.at(to.locate(i, j, k)) =
            static_cast<int16_t>(x.at(from.locate(i, j, k)) + 1);

  int64_t seen[3] = {};
  Arguments arguments = {buffer(&x[from.offset], ATTN_I16, sizes, from.strides),
                         buffer(&y[to.offset], ATTN_I16, sizes, to.strides),
                         buffer(seen, ATTN_I64, {3})};
  EXPECT_TRUE(succeeded(kernel.runAndWait(arguments, 3)));
  EXPECT_EQ(y, expected);
  if (sizes[0] && sizes[1] && sizes[2]) {
    EXPECT_TRUE(sizes[0] == 1 || seen[0] % 8 == 0);
    EXPECT_TRUE(sizes[1] == 1 || seen[1] % 8 == 0);
    EXPECT_EQ(seen[2] % 16, 0);
  }
  return kernel.getWorkspaceSize(arguments) > 0;
}

static const Placement kPadded = {8, {160, 32, 1}};

TEST_P(Staging, GoodLayoutsAreUsedInPlace) {
  EXPECT_FALSE(check({3, 5, 31}, kPadded, {0, {32, 96, 1}}));
  EXPECT_FALSE(check({1, 5, 1}, {0, {7, 8, 3}}, kPadded));
  EXPECT_FALSE(check({3, 0, 31}, {1, {0, 31, 1}}, {1, {0, 31, 1}}));
}

TEST_P(Staging, OnlyCopyEnginesNeedPositiveStrides) {
  EXPECT_EQ(check({3, 5, 31}, {256, {0, -32, 1}}, kPadded),
            StringRef(GetParam()) != "cpu");
}

TEST_P(Staging, OthersAreCopiedInAndOut) {
  for (const Placement &layout :
       {Placement{0, {155, 31, 1}}, Placement{1, {160, 32, 1}},
        Placement{0, {1, 3, 16}}, Placement{1000, {-160, 32, -1}}}) {
    EXPECT_TRUE(check({3, 5, 31}, layout, kPadded));
    EXPECT_TRUE(check({3, 5, 31}, kPadded, layout));
  }
  EXPECT_TRUE(check({3, 5, 31}, {8, {0, 0, 0}}, kPadded));
}

TEST_P(Staging, ManyRowsAndLongRows) {
  Placement dense = {0, {129, 3, 1}};
  EXPECT_TRUE(check({7, 43, 3}, dense, dense));
  EXPECT_TRUE(check({2, 3, 77}, {0, {231, 77, 1}}, {3, {77, 154, 1}}));
}

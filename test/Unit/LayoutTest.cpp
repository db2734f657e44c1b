//===- LayoutTest.cpp - The layout algebra --------------------------------===//

// RUN: attn-unit-tests --gtest_filter='Layout.*'

#include "attn/Dialect/Tile/IR/Layout.h"

#include "llvm/ADT/Sequence.h"

#include <gtest/gtest.h>
#include <set>

using namespace mlir;
using namespace mlir::attn::tile;
using enum Unit;

using Point = std::pair<int64_t, int64_t>;

static Layout makeLayout(const Layout::Digits &rows,
                         const Layout::Digits &columns) {
  return Layout({rows, columns});
}

/// The result of a warp group's matrix instruction: 64 rows.
static Layout makeAccumulator(int64_t columns) {
  return makeLayout(
      {{4, Warp, 1}, {2, Register, 2}, {8, Lane, 4}},
      {{columns / 8, Register, 4}, {4, Lane, 1}, {2, Register, 1}});
}

static Point locate(const Layout &layout, int64_t warp, int64_t lane,
                    int64_t reg) {
  auto along = [&](int64_t dim) {
    return layout.getOffset(dim, Warp, warp) +
           layout.getOffset(dim, Lane, lane) +
           layout.getOffset(dim, Register, reg);
  };
  return {along(0), along(1)};
}

TEST(Layout, CountsItsDigits) {
  Layout layout = makeAccumulator(80);
  EXPECT_EQ(layout.getShape(), (SmallVector<int64_t>{64, 80}));
  EXPECT_EQ(layout.count(Register), 40);
  EXPECT_EQ(layout.count(Register, 0), 2);
  EXPECT_EQ(layout.count(Lane), 32);
  EXPECT_EQ(layout.count(Warp, 1), 1);
}

TEST(Layout, PlacesElementsAsTheInstructionDoes) {
  Layout layout = makeAccumulator(176);
  for (int64_t thread : llvm::seq(128)) {
    int64_t warp = thread / 32, lane = thread % 32;
    for (int64_t reg : llvm::seq(88)) {
      Point expected(warp * 16 + lane / 4 + (reg & 2 ? 8 : 0),
                     reg / 4 * 8 + lane % 4 * 2 + reg % 2);
      ASSERT_EQ(locate(layout, warp, lane, reg), expected);
    }
  }
}

TEST(Layout, HoldsEachElementOnce) {
  for (int64_t columns : {8, 80, 128, 176}) {
    Layout layout = makeAccumulator(columns);
    std::set<Point> held;
    for (int64_t thread : llvm::seq(128))
      for (int64_t reg : llvm::seq(layout.count(Register)))
        held.insert(locate(layout, thread / 32, thread % 32, reg));
    EXPECT_EQ(std::ssize(held), 64 * columns);
    EXPECT_EQ(*held.rbegin(), Point(63, columns - 1));
  }
}

TEST(Layout, EqualsItsOtherSpellings) {
  Layout whole = makeLayout({{32, Lane, 1}}, {{6, Register, 1}});
  Layout split = makeLayout({{8, Lane, 4}, {1, Warp, 1}, {4, Lane, 1}},
                            {{3, Register, 2}, {2, Register, 1}});
  EXPECT_EQ(whole, split);
  EXPECT_EQ(hash_value(whole), hash_value(split));
  EXPECT_NE(whole,
            makeLayout({{4, Lane, 1}, {8, Lane, 4}}, {{6, Register, 1}}));
}

TEST(Layout, KnowsWhetherRegistersAreDense) {
  EXPECT_TRUE(makeAccumulator(80).hasDenseRegisters());
  EXPECT_FALSE(
      makeLayout({{2, Register, 4}}, {{2, Register, 1}}).hasDenseRegisters());
  EXPECT_FALSE(
      makeLayout({{2, Register, 1}}, {{2, Register, 1}}).hasDenseRegisters());
}

TEST(Layout, ReducesEachRegisterIntoItsOwnRowOrColumn) {
  Layout layout = makeAccumulator(80);
  for (int64_t dim : {0, 1}) {
    Layout reduced = layout.drop(dim);
    int64_t kept = 1 - dim;
    EXPECT_EQ(reduced.getShape(), SmallVector{layout.getShape()[kept]});
    EXPECT_TRUE(reduced.hasDenseRegisters());
    for (int64_t reg : llvm::seq(layout.count(Register)))
      EXPECT_EQ(
          reduced.getOffset(0, Register, layout.getDroppedRegister(dim, reg)),
          layout.getOffset(kept, Register, reg));
    for (int64_t lane : llvm::seq(32))
      EXPECT_EQ(reduced.getOffset(0, Lane, lane),
                layout.getOffset(kept, Lane, lane));
  }
}

TEST(Layout, FindsRunsOfNeighbours) {
  EXPECT_EQ(makeAccumulator(80).getContiguity(), 2);
  EXPECT_EQ(makeLayout({{32, Lane, 1}}, {{8, Register, 1}}).getContiguity(), 8);
  EXPECT_EQ(makeLayout({{8, Register, 1}}, {{32, Lane, 1}}).getContiguity(), 1);
  EXPECT_EQ(makeLayout({{8, Register, 1}}, {}).getContiguity(), 1);
}

//===- LaunchPlan.cpp - Plans, compiled and then followed -----------------===//
// RUN: attn-runtime-tests --gtest_filter='LaunchPlan.*'

#include "Inputs/Support.h"

#include <optional>

/// A program that stores `%result`, which `body` computes from `%a` and `%b`.
static Kernel compileScalar(const std::string &body) {
  return Kernel(compile(R"(
    tile.program @f(%a: index, %b: index, %out: memref<i64>)
        attributes {target = "cpu"} {)" +
                        body + R"(
      %word = arith.index_cast %result : index to i64
      %one = arith.constant 1 : i32
      tile.launch "store" items %one {
      ^bb0(%item: i32):
        memref.store %word, %out[] : memref<i64>
      }
    })"));
}

using Result = std::optional<int64_t>;

static Result apply(const Kernel &kernel, int64_t a, int64_t b) {
  int64_t out = 0;
  if (kernel.runAndWait({scalar(a), scalar(b), buffer(&out, ATTN_I64, {})}))
    return std::nullopt;
  return out;
}

namespace {
struct Case {
  const char *op;
  int64_t a, b;
  Result expected;
};
} // namespace

static constexpr std::nullopt_t kRefused = std::nullopt;

TEST(LaunchPlan, IndexArithmetic) {
  const Case cases[] = {
      {"addi", 5, -7, -2},         {"addi", INT64_MAX, 1, kRefused},
      {"subi", 5, 7, -2},          {"subi", INT64_MIN, 1, kRefused},
      {"muli", -3, 7, -21},        {"muli", 1L << 32, 1L << 31, kRefused},
      {"divsi", -7, 2, -3},        {"divsi", 1, 0, kRefused},
      {"remsi", -7, 2, -1},        {"divsi", INT64_MIN, -1, kRefused},
      {"ceildivsi", 7, 2, 4},      {"ceildivsi", -7, 2, -3},
      {"floordivsi", -7, 2, -4},   {"floordivsi", -8, 2, -4},
      {"divui", -1, 2, INT64_MAX}, {"remui", 1, 0, kRefused},
      {"ceildivui", 9, 4, 3},      {"ceildivui", 0, 4, 0},
      {"shli", 3, 4, 48},          {"shli", 1, 63, kRefused},
      {"shrsi", -8, 1, -4},        {"shrui", -1, 63, 1},
      {"minsi", -1, 1, -1},        {"minui", -1, 1, 1},
      {"maxsi", -1, 1, 1},         {"maxui", -1, 1, -1},
      {"andi", 6, 3, 2},           {"ori", 6, 3, 7},
      {"xori", 6, 3, 5},           {"shrui", 1, 64, kRefused}};
  for (auto [op, a, b, expected] : cases) {
    Kernel kernel =
        compileScalar("%result = arith." + std::string(op) + " %a, %b : index");
    EXPECT_EQ(apply(kernel, a, b), expected) << op << " " << a << " " << b;
  }
}

TEST(LaunchPlan, NarrowArithmetic) {
  const Case cases[] = {{"addi", INT32_MAX - 1, 1, INT32_MAX},
                        {"addi", INT32_MAX, 1, kRefused},
                        {"addi", 1L << 31, -1, kRefused},
                        {"muli", 1 << 16, 1 << 15, kRefused},
                        {"shli", 1, 31, kRefused},
                        {"divui", -2, 2, INT32_MAX},
                        {"divui", -2, 1, -2},
                        {"shrui", -1, 28, 15},
                        {"minui", -1, 5, 5}};
  for (auto [op, a, b, expected] : cases) {
    Kernel kernel = compileScalar(R"(
      %x = arith.index_cast %a : index to i32
      %y = arith.index_cast %b : index to i32
      %z = arith.)" + std::string(op) +
                                  R"( %x, %y : i32
      %result = arith.index_cast %z : i32 to index)");
    EXPECT_EQ(apply(kernel, a, b), expected) << op << " " << a << " " << b;
  }
}

TEST(LaunchPlan, Comparisons) {
  // The outcomes for (1, 2), (2, 2), (3, 2) and (-1, 2).
  const std::pair<std::string, std::string> cases[] = {
      {"eq", "0100"},  {"ne", "1011"},  {"slt", "1001"}, {"sle", "1101"},
      {"sgt", "0010"}, {"sge", "0110"}, {"ult", "1000"}, {"ule", "1100"},
      {"ugt", "0011"}, {"uge", "0111"}};
  for (const auto &[predicate, expected] : cases) {
    Kernel kernel = compileScalar("%truth = arith.cmpi " + predicate +
                                  R"(, %a, %b : index
      %result = arith.index_castui %truth : i1 to index)");
    std::string outcomes;
    for (int64_t a : {1, 2, 3, -1})
      outcomes += std::to_string(apply(kernel, a, 2).value_or(9));
    EXPECT_EQ(outcomes, expected) << predicate;
  }
}

TEST(LaunchPlan, RequirementsComeBeforeAnyLaunch) {
  Kernel kernel(compile(R"(
    tile.program @f(%n: index, %out: memref<i32>) attributes {target = "cpu"} {
      %one = arith.constant 1 : i32
      tile.launch "store" items %one {
      ^bb0(%item: i32):
        memref.store %one, %out[] : memref<i32>
      }
      %limit = arith.constant 8 : index
      %ok = arith.cmpi slt, %n, %limit : index
      tile.require %ok, "{} is not below {}" (%n, %limit)
    })"));
  int32_t out = 0;
  EXPECT_TRUE(
      failedWith(kernel.runAndWait({scalar(9), buffer(&out, ATTN_I32, {})}),
                 ATTN_INVALID_ARGUMENT, "9 is not below 8"));
  EXPECT_EQ(out, 0);
}

TEST(LaunchPlan, WorkspaceAndTranspose) {
  Kernel kernel(compile(R"(
    tile.program @f(%n: index, %out: memref<?x4xi64>)
        attributes {target = "cpu"} {
      %first = tile.workspace zeroed (%n) : memref<?xi64>
      %plain = tile.workspace (%n) : memref<2x?xi64>
      %last = tile.workspace zeroed (%n) : memref<?xi64>
      %view = memref.transpose %plain (i, j) -> (j, i)
          : memref<2x?xi64> to memref<?x2xi64, strided<[1, ?]>>
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c3 = arith.constant 3 : index
      %items = arith.index_cast %n : index to i32
      tile.launch "write" items %items {
      ^bb0(%item: i32):
        %i = arith.index_cast %item : i32 to index
        %x = arith.extsi %item : i32 to i64
        %y = arith.addi %x, %x : i64
        memref.store %x, %plain[%c0, %i] : memref<2x?xi64>
        memref.store %y, %plain[%c1, %i] : memref<2x?xi64>
        memref.atomic_rmw addi %y, %last[%i] : (i64, memref<?xi64>) -> i64
      }
      tile.launch "read" items %items {
      ^bb0(%item: i32):
        %i = arith.index_cast %item : i32 to index
        %w = memref.load %first[%i] : memref<?xi64>
        %x = memref.load %view[%i, %c0] : memref<?x2xi64, strided<[1, ?]>>
        %y = memref.load %view[%i, %c1] : memref<?x2xi64, strided<[1, ?]>>
        %z = memref.load %last[%i] : memref<?xi64>
        memref.store %w, %out[%i, %c0] : memref<?x4xi64>
        memref.store %x, %out[%i, %c1] : memref<?x4xi64>
        memref.store %y, %out[%i, %c2] : memref<?x4xi64>
        memref.store %z, %out[%i, %c3] : memref<?x4xi64>
      }
    })"));
  constexpr int64_t kCount = 32;
  Sizes expected;
  for (int64_t i = 0; i < kCount; ++i)
    expected.insert(expected.end(), {0, i, 2 * i, 2 * i});

  for (int64_t shift = 0; shift < 256; shift += 15) {
    Sizes out(4 * kCount, -1);
    Arguments arguments = {scalar(kCount),
                           buffer(out.data(), ATTN_I64, {kCount, 4})};
    int64_t needed = kernel.getWorkspaceSize(arguments);
    ASSERT_EQ(needed, 4 * kCount * 8 + 255);
    std::string memory(needed + 512, 'x');
    AttnRunOptions options = {};
    options.workspace = &memory[shift];
    options.workspaceSize = needed - 1;
    EXPECT_EQ(kernel.run(arguments, options), ATTN_WORKSPACE_TOO_SMALL);
    options.workspaceSize = options.workspaceNeeded;
    EXPECT_TRUE(succeeded(kernel.run(arguments, options)));
    EXPECT_EQ(out, expected);
    EXPECT_EQ(memory.erase(shift, needed), std::string(512, 'x'));
  }

  AttnArgument nothing = buffer(nullptr, ATTN_I64, {0, 4});
  EXPECT_EQ(kernel.getWorkspaceSize({scalar(0), nothing}), 0);
  EXPECT_TRUE(succeeded(kernel.runAndWait({scalar(0), nothing})));
  EXPECT_TRUE(failedWith(kernel.runAndWait({scalar(-1), nothing}),
                         ATTN_INVALID_ARGUMENT, "workspace of -8 bytes"));
}

TEST(LaunchPlan, ArgumentsAreChecked) {
  Kernel kernel(compile(R"(
    tile.program @f(%x: memref<?x4xf32> {tile.name = "x"},
                    %y: memref<?xf32, strided<[?]>> {tile.name = "y", tile.written})
        attributes {target = "cpu"} {
    })"));
  AttnParameter parameter;
  ASSERT_EQ(attnKernelGetParameterCount(kernel.get(), 0), 2);
  ASSERT_TRUE(
      succeeded(attnKernelGetParameter(kernel.get(), 0, 0, &parameter)));
  EXPECT_STREQ(parameter.name, "x");
  EXPECT_EQ(Sizes(parameter.sizes, parameter.sizes + parameter.rank),
            Sizes({-1, 4}));

  float data[16] = {};
  AttnArgument x = buffer(data, ATTN_F32, {2, 4});
  AttnArgument y = buffer(data + 15, ATTN_F32, {2}, {-3});
  EXPECT_TRUE(succeeded(kernel.runAndWait({x, y})));
  const std::pair<Arguments, std::string> cases[] = {
      {{x}, "'f' takes 2 arguments, but got 1"},
      {{scalar(1), y}, "'x' has type index, expected f32"},
      {{buffer(data, ATTN_F16, {2, 4}), y}, "'x' has type f16, expected f32"},
      {{buffer(data, ATTN_F32, {8}), y}, "'x' has rank 1, expected 2"},
      {{buffer(data, ATTN_F32, {2, 3}), y},
       "size 3 in dimension 1, expected 4"},
      {{buffer(data, ATTN_F32, {-2, 4}), y}, "'x' has negative size -2"},
      {{buffer(data, ATTN_F32, {2, 4}, {5, 1}), y}, "stride 5 in dimension 0"},
      {{buffer(nullptr, ATTN_F32, {2, 4}), y}, "'x' has a null address"},
      {{buffer(reinterpret_cast<char *>(data) + 1, ATTN_F32, {2, 4}), y},
       "not a multiple of its element size"},
      {{x, buffer(data, ATTN_F32, {2}, {0})}, "'y' is written"},
      {{x, buffer(data, ATTN_F32, {9}, {1L << 61})}, "'y' spans more bytes"}};
  for (const auto &[arguments, message] : cases)
    EXPECT_TRUE(failedWith(kernel.runAndWait(arguments), ATTN_INVALID_ARGUMENT,
                           message));
}

static AttnStatus tryToCompile(const std::string &source,
                               const char *target = "cpu") {
  AttnBytes bytes = {};
  AttnStatus status = attnCompile(source.data(), source.size(), target,
                                  ATTN_OUTPUT_KERNEL, &bytes);
  attnBytesFree(&bytes);
  return status;
}

TEST(LaunchPlan, CompilationErrors) {
  EXPECT_TRUE(failedWith(tryToCompile("\n  nonsense"), ATTN_INVALID_ARGUMENT,
                         "<source>:2:3: error"));
  EXPECT_TRUE(failedWith(tryToCompile(""), ATTN_INVALID_ARGUMENT,
                         "nothing to compile"));
  EXPECT_TRUE(
      failedWith(tryToCompile("", "abacus"), ATTN_UNSUPPORTED, "abacus"));
  EXPECT_TRUE(failedWith(
      tryToCompile(R"(tile.program @f() attributes {target = "sm_90a"} {
        %n = tile.processor_count
      })"),
      ATTN_INVALID_ARGUMENT, "is for target sm_90a, not cpu"));
  EXPECT_TRUE(failedWith(
      tryToCompile(
          R"(tile.program @f(%x: memref<i1>) attributes {target = "cpu"} {
        %ok = memref.load %x[] : memref<i1>
        tile.require %ok, "false"
      })"),
      ATTN_INVALID_ARGUMENT,
      "'memref.load' op cannot be part of a launch plan"));
}

TEST(LaunchPlan, ProgramsWhoseKernelNamesCollide) {
  auto program = [](const std::string &name, const std::string &value) {
    return "tile.program @" + name + R"((%out: memref<i32>)
        attributes {target = "cpu"} {
      %one = arith.constant 1 : i32
      %value = arith.constant )" +
           value + R"( : i32
      tile.launch "store" items %one {
      ^bb0(%item: i32):
        memref.store %value, %out[] : memref<i32>
      }
    })";
  };
  Kernel kernel(compile(program("a.b", "10") + program("a_b", "11")));
  ASSERT_EQ(attnKernelGetProgramCount(kernel.get()), 2);
  for (int32_t index : {0, 1}) {
    int32_t out = 0;
    AttnArgument argument = buffer(&out, ATTN_I32, {});
    EXPECT_TRUE(succeeded(
        attnKernelRunAndWait(kernel.get(), index, &argument, 1, nullptr)));
    EXPECT_EQ(out, 10 + index);
  }
}

//===- OverlapProducts.cpp - Asynchronous products ------------------------===//

#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Dialect/Tile/Transforms/Products.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_OVERLAPPRODUCTSPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// The slot that an operand is read from, or else the operand itself.
static Value getSource(OpOperand &use) {
  Value operand = getFactor(use).get();
  auto read = operand.getDefiningOp<ReadOp>();
  return read && !read.getHeld() ? read.getSlot() : operand;
}

static void takeSumsFromProduct(vector::MultiDimReductionOp sums,
                                Value product) {
  ImplicitLocOpBuilder b(sums.getLoc(), getFirstUser(sums));
  Expr fresh(b, LhsSumsOp::create(b, sums.getType(), product));
  sums.replaceAllUsesWith(fresh + sums.getAcc());
  sums.erase();
}

/// Replaces `contract` with a product that is awaited at once.
static LogicalResult startProduct(vector::ContractionOp contract,
                                  const Target &target) {
  FailureOr<Transposition> transposed = matchProduct(contract);
  if (failed(transposed))
    return failure();
  Value rhs = getSource(contract.getRhsMutable());
  if (!isa<SlotType>(rhs.getType()))
    return contract.emitOpError("needs its right operand in a slot");
  Value acc = contract.getAcc();
  ImplicitLocOpBuilder b(contract.getLoc(), contract);
  Value future = ProductOp::create(
      b, FutureType::get(b.getContext(), cast<VectorType>(contract.getType())),
      getSource(contract.getLhsMutable()), rhs,
      matchPattern(acc, m_AnyZeroFloat()) ? Value() : acc, transposed->lhs,
      transposed->rhs, LayoutAttr());
  Value result = AwaitOp::create(b, future, 0);
  if (auto sums = findsLhsSums(target) ? findLhsSums(contract) : nullptr)
    takeSumsFromProduct(sums, result);
  contract.replaceAllUsesWith(result);
  contract.erase();
  return success();
}

/// The matrix unit takes a sum's terms in order, so a product need not wait for
/// the one that it adds to. Row sums would change the instructions' shape.
static void continueSum(ProductOp product) {
  Value acc = product.getAcc();
  auto await = acc ? acc.getDefiningOp<AwaitOp>() : nullptr;
  Operation *ownAwait = *product->user_begin();
  if (!await || !await->hasOneUse() ||
      await->getBlock() != product->getBlock() ||
      llvm::any_of(ownAwait->getUsers(), llvm::IsaPred<LhsSumsOp>))
    return;
  product.getAccMutable().assign(await.getFuture());
  await.erase();
}

/// Whether `op` leaves a run of products unbroken.
static bool continuesProducts(Operation *op) {
  return op && (isa<ProductOp, AwaitOp, ReceiveOp>(op) ||
                (op->getNumResults() == 1 && isPure(op) &&
                 op->getResult(0).getType().isIntOrIndex()));
}

/// Nothing in the launch reads a shared sum, so an addition to it can wait
/// until the products that follow it directly have been started.
static void sinkAccumulate(AccumulateOp accumulate) {
  for (Operation *op = accumulate->getNextNode(); continuesProducts(op);
       op = op->getNextNode())
    if (isa<ProductOp>(op))
      accumulate->moveAfter(op);
}

/// Starts the product that `accumulate` adds ahead of `lead` earlier ones, so
/// that they can run during the addition.
static void advanceProduct(AccumulateOp accumulate, int64_t lead) {
  auto await = accumulate.getTile().getDefiningOp<AwaitOp>();
  if (!await)
    return;
  Operation *product = await.getFuture().getDefiningOp();
  SmallVector<Operation *> moved = {product, await};
  Operation *place = nullptr;
  for (Operation *op = product->getPrevNode();
       lead > 0 && continuesProducts(op); op = op->getPrevNode()) {
    if (llvm::is_contained(product->getOperands(), op->getResult(0))) {
      if (!isa<ReceiveOp>(op))
        break;
      moved.insert(moved.begin(), op);
    } else if (isa<ProductOp>(op)) {
      place = op;
      --lead;
    }
  }
  for (Operation *op : moved)
    if (place && place->isBeforeInBlock(op))
      op->moveBefore(place);
}

/// Moves the awaits of `block` down to the first use of their result. Since
/// products finish in order, none moves below that of a later product.
static void sinkAwaits(Block &block) {
  Operation *later = nullptr;
  auto awaits = llvm::to_vector(block.getOps<AwaitOp>());
  for (AwaitOp await : llvm::reverse(awaits)) {
    Operation *place = getFirstUser(await);
    if (later && (!place || later->isBeforeInBlock(place)))
      place = later;
    if (place)
      await->moveBefore(place);
    later = await;

    Operation *product = await.getFuture().getDefiningOp();
    await.setPending(std::count_if(std::next(product->getIterator()),
                                   await->getIterator(),
                                   llvm::IsaPred<ProductOp>));
  }
}

/// Products keep shared memory so busy that a read takes hundreds of cycles. So
/// a step's reads of 1-D tiles go before them: those that a product starts
/// from, and one more if the step has registers to hold it.
static void hoistReads(scf::ForOp loop) {
  constexpr int64_t kLongestHeld = 64, kMostReads = 2;
  auto products = loop.getOps<ProductOp>();
  if (products.empty())
    return;
  Operation *place = *products.begin();
  Operation *await = *loop.getOps<AwaitOp>().begin();
  auto reads = llvm::filter_to_vector(loop.getOps<ReadOp>(), [&](ReadOp read) {
    Operation *receive = read.getSlot().getDefiningOp();
    return read.getType().getRank() == 1 && receive->getParentOp() == loop &&
           place->isBeforeInBlock(receive);
  });
  for (ReadOp read : reads) {
    bool isHeld = await->isBeforeInBlock(read);
    if (isHeld && (std::ssize(reads) > kMostReads ||
                   read.getType().getNumElements() > kLongestHeld))
      return;
    read.getSlot().getDefiningOp()->moveBefore(place);
    read->moveBefore(place);
    if (isHeld)
      return;
    for (Operation *user : llvm::to_vector(read->getUsers()))
      if (isa<tile::BroadcastOp>(user))
        user->moveBefore(place);
  }
}

/// What the groups exchanged in the step before has long arrived, but asking
/// still takes time. So that is done while an earlier product runs.
static void hoistLateExchanges(scf::ForOp loop) {
  for (auto receive : llvm::to_vector(loop.getOps<ReceiveOp>())) {
    auto isEarlierSend = [&](Operation *user) {
      return isa<SendOp>(user) && !loop->isAncestor(user);
    };
    if (llvm::none_of(receive.getChannel().getUsers(), isEarlierSend))
      continue;
    auto earlier = llvm::make_range(std::next(receive->getReverseIterator()),
                                    loop.getBody()->rend());
    if (auto await = llvm::find_if(earlier, llvm::IsaPred<AwaitOp>);
        await != earlier.end())
      receive->moveBefore(&*await);
  }
}

/// A warp that waits for each product gains nothing by starting one early. All
/// but a block's first `lead` move down to their use, past any branch, so that
/// the assembler can mix them with the vector work before it.
static void sinkProducts(Block &block, int64_t lead) {
  auto awaits = llvm::to_vector(block.getOps<AwaitOp>());
  for (AwaitOp await :
       llvm::drop_begin(awaits, std::min(lead, std::ssize(awaits)))) {
    Operation *user = getFirstUser(await);
    if (!user || user->hasTrait<OpTrait::IsTerminator>())
      continue;
    await->moveBefore(user);
    await.getFuture().getDefiningOp()->moveBefore(await);
  }
}

static LogicalResult overlapProducts(LaunchOp launch, const Target &target) {
  for (auto contract : collectOps<vector::ContractionOp>(launch))
    if (failed(startProduct(contract, target)))
      return failure();
  SmallVector<Operation *> ops = collectOps<Operation *>(launch);
  for (Operation *op : llvm::reverse(ops))
    if (isa<ReadOp, arith::ExtFOp>(op) && op->use_empty())
      op->erase();
  if (!target.hasAsyncProducts()) {
    launch->walk([&](Block *block) {
      sinkProducts(*block, launch.getScheduleAttr().getLead());
    });
    return success();
  }
  if (!target.tensorMemoryColumns)
    llvm::for_each(collectOps<ProductOp>(launch), continueSum);
  for (AccumulateOp accumulate : collectOps<AccumulateOp>(launch)) {
    advanceProduct(accumulate, launch.getScheduleAttr().getLead());
    // Handing a tile to the copy engine is brief, and frees its registers.
    if (!launch.getScheduleAttr().getBulkSums())
      sinkAccumulate(accumulate);
  }
  launch->walk([](Block *block) { sinkAwaits(*block); });
  // FP8's fresh sums and a shared sum together leave no registers for that.
  bool isFull =
      hasFloat8Products(launch) && !collectOps<AccumulateOp>(launch).empty();
  if (!target.tensorMemoryColumns && !isFull)
    for (scf::ForOp loop : collectOps<scf::ForOp>(launch)) {
      hoistReads(loop);
      hoistLateExchanges(loop);
    }
  return success();
}

namespace {
struct OverlapProductsPass
    : tile::impl::OverlapProductsPassBase<OverlapProductsPass> {
  void runOnOperation() override {
    if (failed(forEachProductLaunch(getOperation(), overlapProducts)))
      signalPassFailure();
  }
};
} // namespace

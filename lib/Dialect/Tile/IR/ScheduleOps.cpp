//===- ScheduleOps.cpp - Channels, roles and futures ----------------------===//

#include "Verification.h"
#include "attn/Support/Float8.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::attn::tile;

#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/ScheduleOps.cpp.inc"

//===----------------------------------------------------------------------===//
// Channels
//===----------------------------------------------------------------------===//

LogicalResult ChannelOp::verify() {
  if (!isa<LaunchOp>((*this)->getParentOp()))
    return emitOpError("must stand directly in a launch");
  if (getType().getStages() < 1)
    return emitOpError("needs at least one stage");
  if (!isa<VectorType, TupleType>(getType().getPayload()))
    return emitOpError("must carry a tile or a tuple of scalars");
  return success();
}

LogicalResult mlir::attn::tile::verifyTile(Operation *op, VectorType type,
                                           LayoutAttr layout, Type expected) {
  FailureOr<VectorType> tile = getWholeTile(op, type, layout);
  if (failed(tile))
    return failure();
  if (*tile != expected)
    return op->emitOpError("has ") << *tile << " in place of " << expected;
  return success();
}

LogicalResult FetchOp::verify() {
  auto tile = dyn_cast<VectorType>(getChannel().getType().getPayload());
  if (!tile)
    return emitOpError("needs a channel of tiles");
  return verifyBox(*this, getBuffer().getType(), getIndices(), getBox(), tile);
}

LogicalResult SendOp::verify() {
  return verifyTile(*this, getTile().getType(), getLayoutAttr(),
                    getChannel().getType().getPayload());
}

LogicalResult ReadOp::verify() {
  return verifyTile(*this, getType(), getLayoutAttr(),
                    getSlot().getType().getTile());
}

LogicalResult ReleaseOp::verify() {
  auto receive = getSlot().getDefiningOp<ReceiveOp>();
  if (!receive || receive->getBlock() != (*this)->getBlock())
    return emitOpError("must stand in the block that receives its slot");
  return success();
}

static LogicalResult verifyScalars(Operation *op, ChannelType channel,
                                   TypeRange scalars) {
  if (channel.getPayload() != TupleType::get(op->getContext(), scalars))
    return op->emitOpError("has scalars that do not match ") << channel;
  return success();
}

LogicalResult PostOp::verify() {
  return verifyScalars(*this, getChannel().getType(), getValues().getTypes());
}

LogicalResult TakeOp::verify() {
  return verifyScalars(*this, getChannel().getType(), getResultTypes());
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

ProductOp ProductOp::getEarlier() {
  return getAcc() ? getAcc().getDefiningOp<ProductOp>() : nullptr;
}

ProductOp ProductOp::getLater() {
  return getFuture().hasOneUse()
             ? dyn_cast<ProductOp>(*getFuture().user_begin())
             : nullptr;
}

LogicalResult ProductOp::verify() {
  VectorType share = getType().getValue();
  FailureOr<VectorType> result = getWholeTile(*this, share, getLayoutAttr());
  if (failed(result))
    return failure();
  ProductOp earlier = getEarlier();
  if (getAcc() && getAcc().getType() != (earlier ? Type(getType()) : share))
    return emitOpError("must add to a tile of its result's type");
  if (earlier &&
      (earlier->getBlock() != (*this)->getBlock() || !earlier.getLater()))
    return emitOpError("must be its future's only user, in the same block");

  VectorType rhs = getRhs().getType().getTile();
  if (result->getRank() != 2 || rhs.getRank() != 2 ||
      rhs.getDimSize(!getTransposeRhs()) != result->getDimSize(1))
    return emitOpError("has a right operand that does not fit its result");

  auto slot = dyn_cast<SlotType>(getLhs().getType());
  if (!slot && getTransposeLhs())
    return emitOpError("can transpose only an operand that is in a slot");
  if (!slot && getLayout())
    return success();
  SmallVector<int64_t, 2> shape = {result->getDimSize(0),
                                   rhs.getDimSize(getTransposeRhs())};
  if (getTransposeLhs())
    std::swap(shape[0], shape[1]);
  auto lhs = slot ? slot.getTile() : cast<VectorType>(getLhs().getType());
  bool mixesFormats = attn::isFloat8(lhs) && attn::isFloat8(rhs);
  auto expected =
      VectorType::get(shape, (mixesFormats ? lhs : rhs).getElementType());
  if (lhs != expected)
    return emitOpError("needs a left operand of ") << expected;
  return success();
}

LogicalResult AwaitOp::verify() {
  auto product = getFuture().getDefiningOp<ProductOp>();
  if (!product || product->getBlock() != (*this)->getBlock())
    return emitOpError("must stand in the block that starts its product");
  uint64_t later = 0;
  for (Operation *op = product->getNextNode(); op && op != *this;
       op = op->getNextNode())
    later += isa<ProductOp>(op);
  if (getPending() > later)
    return emitOpError("leaves ")
           << getPending() << " products pending, but only " << later
           << " were started after its own";
  return success();
}

LogicalResult LhsSumsOp::verify() {
  if (!getProduct().getDefiningOp<AwaitOp>())
    return emitOpError("needs the result of a 'tile.await'");
  return success();
}

//===----------------------------------------------------------------------===//
// Roles
//===----------------------------------------------------------------------===//

LogicalResult RoleOp::verify() {
  Operation *next = (*this)->getNextNode();
  if (!isa<LaunchOp>((*this)->getParentOp()) || (next && !isa<RoleOp>(next)))
    return emitOpError("must stand last in a launch, with the other roles");
  return success();
}

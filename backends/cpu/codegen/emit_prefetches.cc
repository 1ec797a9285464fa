// The processor's own prefetching stops at the end of each page, and starts slowly.
#include "backends/cpu/codegen/emitter.h"
#include "ir/fold.h"

namespace sarek::backends::cpu {
namespace {

constexpr int kPage = 4096;
constexpr int64_t kTilesAhead = 2;
constexpr int64_t kTileRowAhead = 256;  // In bytes.

// As llvm.prefetch has them.
constexpr int kNonTemporal = 0;
constexpr int kSecondLevel = 2;

}  // namespace

// Whether a load may go past the caches: the host says so of its view, and no other group of this
// launch seems to want the same bytes. Measured on Zen. On Intel's processors, such a prefetch
// ties up one of a few buffers of the first level.
llvm::Value* Emitter::is_streamed(const ir::Expr& address) {
  const ir::ExprNode& root = *ir::root_of(address);
  const ir::Kernel& kernel = program_->kernel;
  const auto writes_there = [&](const ir::Stmt& stmt) {
    const ir::Expr* other = ir::parts_of(stmt).address;
    return other != nullptr && !stmt.is<ir::Load>() &&
           ir::equal(ir::root_of(*other), ir::root_of(address));
  };
  const std::optional<GroupAxes> axes = grouper_->axes_that_move(address);
  if (!machine_.cpu.starts_with("znver") || loop_depth_ == 0 || !axes ||
      root.kind != ir::ExprKind::kVariable || !kernel.is_parameter(root.variable()) ||
      root.variable() >= 32 || ir::any_of<ir::Stmt>(kernel.body, writes_there))
    return b_.getFalse();
  Value* holds =
      b_.CreateIsNotNull(b_.CreateAnd(function_->getArg(6), uint32_t{1} << root.variable()));
  for (int axis = 0; axis < 3; ++axis) {
    if (!(*axes)[axis])
      holds = b_.CreateAnd(holds, b_.CreateICmpEQ(group_count_[axis], b_.getInt32(1)));
  }
  return holds;
}

// A kernel that works on tiles between barriers touches many rows at once, and the next tile would
// wait for them. A stencil's rows are mostly in the caches, and so is what all groups share.
void Emitter::prefetch(const ir::Expr& expr, const Lanes& address, bool is_store) {
  const std::optional<ir::Extents>& size = plan_.layout.variant.group_size;
  const ir::Wide last = address.shape.offsets(lanes_).high;
  if (!program_->is_hot || !size || streams_along_rows_ || last >= ir::Wide{kCacheLine} * lanes_ ||
      ir::root_of(expr)->kind == ir::ExprKind::kArray || grouper_->is_shared(expr))
    return;
  const bool has_tiles = (*size)[1] > 1 && !has_one_region_;
  if (!has_tiles && copy_ > 0) return;
  const int64_t ahead = !has_tiles ? kPage
                        : is_store ? kTilesAhead * (*size)[0] * address.shape.stride
                                   : kTileRowAhead;
  const auto fetch = [&](int locality) {
    for (int at = 0; at <= last; at += kCacheLine) {
      // For reading, as data.
      b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                         {b_.CreateConstGEP1_64(b_.getInt8Ty(), address.first, ahead + at),
                          b_.getInt32(0), b_.getInt32(locality), b_.getInt32(1)});
    }
  };
  if_else(
      has_tiles || is_store ? b_.getFalse() : is_streamed(expr), [&] { fetch(kNonTemporal); },
      [&] { fetch(kSecondLevel); });
}

}  // namespace sarek::backends::cpu

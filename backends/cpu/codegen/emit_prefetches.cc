// The processor's own prefetching stops at the end of each page, and starts slowly.
#include "backends/cpu/codegen/emitter.h"
#include "ir/fold.h"

namespace sarek::backends::cpu {
namespace {

// In bytes. What goes past the caches does not last as long.
constexpr int64_t kRowAhead = 8192;
constexpr int64_t kStreamAhead = 4096;
constexpr int64_t kTileRowAhead = 256;
constexpr int64_t kTilesAhead = 2;

// In statements. A longer one does not wait for memory, and takes long to compile twice.
constexpr size_t kLongestStreamingLoop = 48;

// As llvm.prefetch has them.
constexpr int kNonTemporal = 0;
constexpr int kSecondLevel = 2;

}  // namespace

// Whether a load may go past the caches: the host says so of its view, and no other group of this
// launch seems to want the same bytes. Null if never.
llvm::Value* Emitter::may_stream(const ir::Expr& address) {
  const ir::ExprNode& root = *ir::root_of(address);
  const ir::Kernel& kernel = program_->kernel;
  const auto writes_there = [&](const ir::Stmt& stmt) {
    const ir::Expr* other = ir::parts_of(stmt).address;
    return other != nullptr && !stmt.is<ir::Load>() &&
           ir::equal(ir::root_of(*other), ir::root_of(address));
  };
  const std::optional<GroupAxes> axes = grouper_->axes_that_move(address);
  const Shape shape = shapes_->of(address);
  if (!axes || axes->none() || root.kind != ir::ExprKind::kVariable ||
      !kernel.is_parameter(root.variable()) || root.variable() >= 32 || shape.steps_by(0) ||
      !is_worth_prefetching(shape) || ir::any_of<ir::Stmt>(kernel.body, writes_there))
    return nullptr;
  Value* holds =
      b_.CreateIsNotNull(b_.CreateAnd(function_->getArg(6), uint32_t{1} << root.variable()));
  for (int axis = 0; axis < 3; ++axis) {
    if (!(*axes)[axis])
      holds = b_.CreateAnd(holds, b_.CreateICmpEQ(group_count_[axis], b_.getInt32(1)));
  }
  return holds;
}

// An innermost loop gets a second copy that streams, since a branch within it would cost registers.
// That was measured on Zen. Intel's processors give such a prefetch one of only a few buffers.
void Emitter::emit_with_streams(const ir::Body& body, Action emit) {
  if (!machine_.cpu.starts_with("znver") || has_tiles() || ir::contains<ir::While>(body) ||
      size_of(body) > kLongestStreamingLoop)
    return emit();
  Value* any = nullptr;
  std::vector<ir::VarId> streams;
  ir::for_each<ir::Stmt>(body, [&](const ir::Stmt& stmt) {
    const auto* load = stmt.as<ir::Load>();
    Value* const own = load != nullptr ? may_stream(load->address) : nullptr;
    if (own == nullptr) return;
    any = any != nullptr ? b_.CreateOr(any, own) : own;
    streams.push_back(ir::root_of(load->address)->variable());
  });
  if (any == nullptr || !can_afford_copy(body)) return emit();
  const auto streaming = [&, budget = copy_budget_] {
    copy_budget_ = budget;  // It is the same loop, and deserves the same copies.
    streams_ = streams;
    emit();
    streams_.clear();
  };
  if_else(b_.CreateNot(any), emit, streaming);
}

bool Emitter::has_tiles() const {
  const std::optional<ir::Extents>& size = plan_.layout.variant.group_size;
  return size && (*size)[1] > 1 && !has_one_region_;
}

bool Emitter::is_worth_prefetching(const Shape& address) const {
  return program_->is_hot && plan_.layout.variant.group_size && !streams_along_rows_ &&
         !address.is_varying() && address.offsets(lanes_).high < ir::Wide{kCacheLine} * lanes_;
}

// A kernel that works on tiles between barriers touches many rows at once, and the next tile would
// wait for them. A stencil's rows are mostly in the caches, and so is what all groups share.
void Emitter::prefetch(const ir::Expr& expr, const Lanes& address, bool is_store) {
  const ir::ExprNode& root = *ir::root_of(expr);
  if (!is_worth_prefetching(address.shape) || root.kind == ir::ExprKind::kArray ||
      grouper_->is_shared(expr) || (!has_tiles() && copy_ > 0))
    return;
  const bool streams =
      root.kind == ir::ExprKind::kVariable && std::ranges::count(streams_, root.variable()) > 0;
  int64_t ahead = streams ? kStreamAhead : kRowAhead;
  if (const std::optional<ir::Extents>& size = plan_.layout.variant.group_size; size && has_tiles())
    ahead = is_store ? kTilesAhead * (*size)[0] * address.shape.stride : kTileRowAhead;
  for (int at = 0; at <= address.shape.offsets(running_lanes_).high; at += kCacheLine) {
    // For reading, as data.
    b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                       {b_.CreatePtrAdd(address.first, b_.getInt64(ahead + at)), b_.getInt32(0),
                        b_.getInt32(streams ? kNonTemporal : kSecondLevel), b_.getInt32(1)});
  }
}

}  // namespace sarek::backends::cpu

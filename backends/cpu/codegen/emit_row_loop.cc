// Gathering one element from each lane's row is slow. So a piece of each row is loaded whole, the
// pieces are transposed, and the next iterations take their lanes from that.
#include <algorithm>

#include "backends/cpu/codegen/emitter.h"
#include "backends/cpu/codegen/shuffles.h"
#include "backends/cpu/plan/row_loop.h"

namespace sarek::backends::cpu {
namespace {

constexpr size_t kMaxTransposedRows = 4;

}  // namespace

// Fills `tile` with `piece` vectors. `starts` holds a pointer for each lane.
void Emitter::load_transposed(ir::Type type, Value* starts, Value* first, int piece, Value* tile) {
  llvm::Type* element = scalar_type(b_, type);
  for_range(b_.getInt32(0), b_.getInt32(lanes_ / piece), [&](Value* square) {
    Value* lane = b_.CreateNUWMul(square, b_.getInt32(piece));
    std::vector<Value*> rows;
    for (int i = 0; i < piece; ++i) {
      Value* start = b_.CreateLoad(
          b_.getPtrTy(),
          b_.CreateConstGEP1_32(b_.getPtrTy(), b_.CreateGEP(b_.getPtrTy(), starts, lane), i));
      rows.push_back(b_.CreateAlignedLoad(llvm::FixedVectorType::get(element, piece),
                                          b_.CreateGEP(element, start, first), llvm::Align()));
    }
    rows = interleave(b_, std::move(rows));
    for (int i = 0; i < piece; ++i) {
      b_.CreateAlignedStore(
          rows[i], b_.CreateConstGEP1_32(element, b_.CreateGEP(element, tile, lane), i * lanes_),
          llvm::Align());
    }
  });
}

void Emitter::emit_whole_pieces(const ir::While& loop, Mask mask) {
  std::optional<RowLoop> found = program_->is_hot ? find_row_loop(loop) : std::nullopt;
  if (!found) return;
  const Lanes start = evaluate(found->counter);
  std::erase_if(found->rows, [&](const RowLoop::Row& row) {
    const Shape shape = evaluate(row.address).shape;
    const auto [least, most] = shape.offsets(lanes_);
    return !shape.is_varying() && most - least < ir::Wide{lanes_} * row.load->type.size();
  });
  if (found->rows.empty() || found->rows.size() > kMaxTransposedRows || !start.shape.is_uniform() ||
      !can_afford_copy(loop.body))
    return;
  const int piece = std::min(lanes_, vector_bytes(isa_) / 4);
  llvm::Type* const wide = b_.getInt64Ty();
  llvm::Type* const own = start.first->getType();
  Value* trips = b_.CreateAdd(b_.CreateSub(evaluate(found->limit).first, start.first),
                              llvm::ConstantInt::get(own, found->includes_limit ? 1 : 0));
  Value* pieces = b_.CreateUDiv(b_.CreateZExt(trips, wide), b_.getInt64(piece));

  const auto run = [&] {
    Value* last = b_.CreateSub(b_.CreateMul(pieces, b_.getInt64(piece)), b_.getInt64(1));
    Value* fails = llvm::Constant::getNullValue(vector_type(ir::kBool));
    std::vector<Value*> starts;
    std::vector<Value*> tiles;
    for (const auto& [load, address] : found->rows) {
      write(found->counter->variable(),
            {start.shape, b_.CreateAdd(start.first, b_.CreateTrunc(last, own))}, nullptr);
      Value* ends = vector_of(evaluate(address));
      write(found->counter->variable(), start, nullptr);
      Value* begins = vector_of(evaluate(address));
      fails = b_.CreateOr(
          b_.CreateICmpNE(ends, b_.CreateGEP(scalar_type(b_, load->type), begins, last)), fails);
      // A store of the same thread would change what has been loaded ahead.
      for (const ir::Expr& store : found->stores) {
        constexpr int kWidest = 8;
        Value* place = vector_of(evaluate(store));
        fails = b_.CreateOr(
            b_.CreateAnd(b_.CreateICmpUGT(b_.CreatePtrAdd(place, b_.getInt64(kWidest)), begins),
                         b_.CreateICmpULT(place, b_.CreatePtrAdd(ends, b_.getInt64(kWidest)))),
            fails);
      }
      // An idle lane reads the row of one that runs.
      if (mask != nullptr) {
        Value* running =
            b_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits_of(mask), b_.getTrue());
        begins = b_.CreateSelect(
            mask, begins, b_.CreateVectorSplat(lanes_, b_.CreateExtractElement(begins, running)));
      }
      starts.push_back(spill(begins));
      tiles.push_back(reserve(uint64_t{1} * piece * lanes_ * load->type.size()));
    }
    Value* wraps = b_.CreateIsNotNull(bits_of(b_.CreateAnd(fails, explicit_mask(mask))));
    for_range(b_.getInt64(0), b_.CreateSelect(wraps, b_.getInt64(0), pieces), [&](Value* turn) {
      for (size_t i = 0; i < tiles.size(); ++i) {
        load_transposed(found->rows[i].load->type, starts[i],
                        b_.CreateNUWMul(turn, b_.getInt64(piece)), piece, tiles[i]);
      }
      for_range(b_.getInt32(0), b_.getInt32(piece), [&](Value* step) {
        for (size_t i = 0; i < tiles.size(); ++i) {
          const ir::Load* load = found->rows[i].load;
          transposed_[load] = b_.CreateGEP(vector_type(load->type), tiles[i], step);
        }
        emit_body(loop.body, mask);
        transposed_.clear();
      });
    });
  };
  if_else(b_.CreateAnd(evaluate(loop.condition).first, b_.CreateIsNotNull(pieces)), run, [] {});
}

}  // namespace sarek::backends::cpu

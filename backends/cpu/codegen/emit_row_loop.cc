// Gathering one element from each lane's row is slow. So a piece of each row is loaded whole and
// transposed, the next iterations work on that, and what they store is transposed back.
#include <algorithm>

#include "backends/cpu/codegen/emitter.h"
#include "backends/cpu/codegen/shuffles.h"
#include "backends/cpu/plan/aliasing.h"

namespace sarek::backends::cpu {
namespace {

constexpr size_t kMaxTransposedRows = 6;

bool is_load(const RowLoop::Access& access) { return access.stmt->is<ir::Load>(); }

}  // namespace

// Moves the piece at `place` between memory and its transposed form. `passed` counts the iterations
// so far.
void Emitter::transpose_piece(const TransposedRow& own, Value* passed, int64_t place, bool stores,
                              Mask mask) {
  const int piece = piece_length();
  const int direction = own.row->direction;
  llvm::Type* const element = b_.getIntNTy(8 * own.row->size);
  llvm::Type* const vector = llvm::FixedVectorType::get(element, piece);
  Value* const lowest = b_.CreateAdd(passed, b_.getInt64(place + (direction < 0 ? piece - 1 : 0)));
  Value* const offset = b_.CreateMul(lowest, b_.getInt64(direction));
  for_range(b_.getInt32(0), b_.getInt32(lanes_ / piece), [&](Value* square) {
    Value* const lane = b_.CreateNUWMul(square, b_.getInt32(piece));
    Value* const nowhere = stores && mask != nullptr ? local(vector) : nullptr;
    const auto in_memory = [&](int i) {
      Value* const start = b_.CreateLoad(
          b_.getPtrTy(),
          b_.CreateConstGEP1_32(b_.getPtrTy(), b_.CreateGEP(b_.getPtrTy(), own.starts, lane), i));
      Value* const piece_start = b_.CreateGEP(element, start, offset);
      if (nowhere == nullptr) return piece_start;
      Value* const runs = b_.CreateLShr(b_.CreateZExt(bits_of(mask), b_.getInt32Ty()),
                                        b_.CreateAdd(lane, b_.getInt32(i)));
      return b_.CreateSelect(b_.CreateTrunc(runs, b_.getInt1Ty()), piece_start, nowhere);
    };
    const auto in_transposed = [&](int i) {
      return b_.CreateConstGEP1_64(element, b_.CreateGEP(element, own.memory, lane),
                                   (place + (direction < 0 ? piece - 1 - i : i)) * lanes_);
    };
    std::vector<Value*> vectors;
    vectors.reserve(piece);
    for (int i = 0; i < piece; ++i)
      vectors.push_back(
          b_.CreateAlignedLoad(vector, stores ? in_transposed(i) : in_memory(i), llvm::Align()));
    vectors = interleave(b_, std::move(vectors));
    for (int i = 0; i < piece; ++i)
      b_.CreateAlignedStore(vectors[i], stores ? in_memory(i) : in_transposed(i), llvm::Align());
  });
}

// Those whose lanes lie far apart, and that none of the loop's other accesses can disturb.
std::vector<const RowLoop::Row*> Emitter::choose_rows(const RowLoop& loop) {
  std::vector<const RowLoop::Row*> chosen;
  for (const RowLoop::Row& row : loop.rows) {
    const ir::Expr& address = row.accesses.front().address;
    const Shape shape = shapes_->of(address);
    const auto [least, most] = shape.offsets(lanes_);
    const auto may_meet = [&](const ir::Stmt* other) {
      return (other->is<ir::Store>() || row.store() != nullptr) &&
             !have_separate_roots(program_->kernel, plan_.layout.variant.facts, address,
                                  *ir::parts_of(*other).address);
    };
    // The rest of its group would wait for it in vain.
    const bool is_held = std::ranges::any_of(row.accesses, [&](const RowLoop::Access& access) {
      return !is_load(access) && groups_.contains(access.stmt);
    });
    if (row.direction != 0 && !is_held &&
        (shape.is_varying() || most - least >= ir::Wide{lanes_} * row.size) &&
        std::ranges::none_of(loop.others, may_meet))
      chosen.push_back(&row);
  }
  return chosen;
}

// The lanes in which the first `last + 1` iterations do not go as `loop` has guessed, or in which a
// chosen row meets another and one of them is stored to. Other threads do not count: that is a
// race.
llvm::Value* Emitter::find_misfits(const RowLoop& loop, std::span<const RowLoop::Row* const> chosen,
                                   Value* last) {
  const ir::VarId counter = loop.counter->variable();
  const Lanes start = read(counter);
  Value* const end = b_.CreateAdd(
      start.first,
      b_.CreateTrunc(b_.CreateMul(last, b_.getInt64(loop.step)), start.first->getType()));
  const auto is_chosen = [&](const RowLoop::Row& row) {
    return std::ranges::count(chosen, &row) > 0;
  };
  const auto may_clash = [&](const RowLoop::Row& a, const RowLoop::Row& b) {
    return &a != &b && (is_chosen(a) || is_chosen(b)) &&
           (a.store() != nullptr || b.store() != nullptr) &&
           !have_separate_roots(program_->kernel, plan_.layout.variant.facts,
                                a.accesses.front().address, b.accesses.front().address);
  };
  Value* misfits = llvm::Constant::getNullValue(vector_type(ir::kBool));
  struct Walk {
    const RowLoop::Row* row;
    Value* begin;
    Value* end;
  };
  std::vector<Walk> walks;
  for (const RowLoop::Row& row : loop.rows) {
    if (!is_chosen(row) && std::ranges::none_of(loop.rows, [&](const RowLoop::Row& other) {
          return may_clash(row, other);
        }))
      continue;
    Value* const first = vector_of(evaluate(row.accesses.front().address));
    const auto at = [&](Value* passed, int64_t place) {
      return b_.CreatePtrAdd(first, b_.CreateMul(b_.CreateAdd(passed, b_.getInt64(place)),
                                                 b_.getInt64(int64_t{row.direction} * row.size)));
    };
    for (const bool is_last : {true, false}) {
      write(counter, {start.shape, is_last ? end : start.first}, nullptr);
      for (const RowLoop::Access& access : row.accesses) {
        misfits = b_.CreateOr(b_.CreateICmpNE(vector_of(evaluate(access.address)),
                                              at(is_last ? last : b_.getInt64(0), access.place)),
                              misfits);
      }
    }
    Value* const final = at(last, row.accesses.back().place);
    const Walk own{&row, row.direction < 0 ? final : first,
                   b_.CreatePtrAdd(row.direction < 0 ? first : final, b_.getInt64(row.size))};
    for (const Walk& other : walks) {
      if (may_clash(row, *other.row))
        misfits = b_.CreateOr(b_.CreateAnd(b_.CreateICmpULT(own.begin, other.end),
                                           b_.CreateICmpULT(other.begin, own.end)),
                              misfits);
    }
    walks.push_back(own);
  }
  return misfits;
}

void Emitter::emit_piece(const ir::While& loop, std::span<const TransposedRow> rows, Value* passed,
                         Mask mask, bool is_for_all_chunks) {
  const int piece = piece_length();
  for (const TransposedRow& own : rows) {
    if (std::ranges::any_of(own.row->accesses, is_load))
      transpose_piece(own, passed, own.row->accesses.back().place, false, mask);
  }
  for_range(b_.getInt64(0), b_.getInt64(piece), [&](Value* step) {
    for (const TransposedRow& own : rows) {
      for (const RowLoop::Access& access : own.row->accesses) {
        transposed_[access.stmt] =
            b_.CreateGEP(vector_type(ir::accessed_type(*access.stmt)), own.memory,
                         b_.CreateAdd(step, b_.getInt64(access.place)));
      }
    }
    is_for_all_chunks ? emit_interleaved(loop.body) : emit_body(loop.body, mask);
    transposed_.clear();
  });
  for (const TransposedRow& own : rows) {
    if (const RowLoop::Access* store = own.row->store())
      transpose_piece(own, passed, store->place, true, mask);
    // What the next piece needs of this one.
    const int64_t bytes = int64_t{lanes_} * own.row->size;
    b_.CreateMemCpy(own.memory, llvm::Align(),
                    b_.CreatePtrAdd(own.memory, b_.getInt64(piece * bytes)), llvm::Align(),
                    own.row->accesses.back().place * bytes);
  }
}

// Chunks that run together share what is transposed, so they must all count alike and read the same
// rows.
void Emitter::emit_whole_pieces(const ir::While& loop, Mask mask, bool is_for_all_chunks) {
  const int piece = piece_length();
  const std::optional<RowLoop> found = find_row_loop(loop, *grouper_, piece / 2);
  if (!found || !shapes_->of(found->counter).is_uniform() ||
      !shapes_->of(found->limit).is_uniform())
    return;
  const std::vector<const RowLoop::Row*> chosen = choose_rows(*found);
  if (chosen.empty() || chosen.size() > kMaxTransposedRows ||
      (is_for_all_chunks && ir::contains<ir::Store>(loop.body)) || !can_afford_copy(loop.body))
    return;
  Value* const start = evaluate(found->counter).first;
  Value* const limit = evaluate(found->limit).first;
  Value* const trips =
      b_.CreateAdd(found->step > 0 ? b_.CreateSub(limit, start) : b_.CreateSub(start, limit),
                   llvm::ConstantInt::get(start->getType(), found->includes_limit ? 1 : 0));
  Value* const pieces = b_.CreateUDiv(b_.CreateZExt(trips, b_.getInt64Ty()), b_.getInt64(piece));
  const auto starts_of = [&](const RowLoop::Row* row) {
    return vector_of(evaluate(row->accesses.front().address));
  };
  const auto run_pieces = [&] {
    std::vector<TransposedRow> rows;
    for (const RowLoop::Row* row : chosen) {
      const int64_t reach = row->accesses.back().place;
      rows.push_back({row, spill(from_running_lanes(starts_of(row), mask)),
                      reserve((piece + reach) * lanes_ * row->size)});
      if (reach > 0) transpose_piece(rows.back(), b_.getInt64(0), 0, false, mask);
    }
    for_range(b_.getInt64(0), pieces, [&](Value* turn) {
      emit_piece(loop, rows, b_.CreateNUWMul(turn, b_.getInt64(piece)), mask, is_for_all_chunks);
    });
  };
  const auto run_if_fit = [&] {
    Value* const last = b_.CreateSub(b_.CreateMul(pieces, b_.getInt64(piece)), b_.getInt64(1));
    std::vector<Value*> starts(chosen.size());
    std::ranges::transform(chosen, starts.begin(), starts_of);
    Value* fits = b_.getTrue();
    const auto test_chunk = [&] {
      Value* misfits = find_misfits(*found, chosen, last);
      for (size_t i = 0; i < chosen.size(); ++i)
        misfits = b_.CreateOr(misfits, b_.CreateICmpNE(starts_of(chosen[i]), starts[i]));
      fits =
          b_.CreateAnd({fits, b_.CreateIsNull(bits_of(b_.CreateAnd(misfits, explicit_mask(mask)))),
                        b_.CreateICmpEQ(evaluate(found->counter).first, start),
                        b_.CreateICmpEQ(evaluate(found->limit).first, limit)});
    };
    is_for_all_chunks ? for_each_chunk(test_chunk) : test_chunk();
    if_else(fits, run_pieces, [] {});
  };
  if_else(b_.CreateAnd(evaluate(loop.condition).first, b_.CreateIsNotNull(pieces)), run_if_fit,
          [] {});
}

}  // namespace sarek::backends::cpu

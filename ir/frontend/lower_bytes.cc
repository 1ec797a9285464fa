// Copies and fills of memory: those of whole objects, and memcpy and its relatives. Where a type is
// known they move its scalars, so that floats stay floats and pointers keep their bases.
#include <algorithm>
#include <bit>

#include "clang/AST/RecordLayout.h"
#include "ir/frontend/lowering.h"

namespace sarek::ir::frontend {
namespace {

// More than this is moved by a loop.
constexpr int64_t kMaxStraightBytes = 512;
constexpr int64_t kMaxStraightElements = 128;
constexpr int64_t kMaxStraightWords = 32;

bool says_nothing_of_bytes(clang::QualType pointee) {
  return pointee->isVoidType() || pointee->isCharType();
}

}  // namespace

// Without the tail padding, in which a derived class may keep members.
int64_t Lowering::data_size_of(clang::QualType type) const {
  if (type->isIncompleteArrayType()) return 0;
  if (!type->isRecordType()) return size_of(type);
  const auto* cpp = llvm::dyn_cast<clang::CXXRecordDecl>(&record_of(type));
  if (cpp != nullptr && cpp->isEmpty()) return 0;
  return context_.getTypeInfoDataSizeInChars(type).Width.getQuantity();
}

// The scalars in the span. Padding, and a scalar that the span's end cuts, count as integers.
std::vector<Lowering::Leaf> Lowering::pieces_of(const Span& span) const {
  std::vector<Leaf> pieces;
  int64_t done = 0;
  const auto fill_up_to = [&](int64_t end) {
    while (done < end) {
      const int64_t room = std::bit_floor<uint64_t>(end - done);
      const int size = 1 << std::countr_zero<uint64_t>(alignment_of(span.type) | done | room | 4);
      pieces.push_back({done, integer_type(size, false)});
      done += size;
    }
  };
  const std::vector<Leaf> leaves = leaves_of(span.type);
  for (int64_t start = 0; start < span.bytes; start += size_of(span.type)) {
    for (const Leaf& leaf : leaves) {
      const int64_t at = start + leaf.offset;
      if (at >= span.bytes || (!pieces.empty() && pieces.back().starts_pair && at < done)) continue;
      if (span.has_padding) fill_up_to(at);
      done = at;
      if (at + leaf.type.size() > span.bytes) {
        fill_up_to(span.bytes);
      } else {
        const bool is_pair = leaf.starts_pair && at + kU32.size() <= span.bytes;
        pieces.push_back({at, is_pair ? kU32 : leaf.type, is_pair});
        done += pieces.back().type.size();
      }
    }
  }
  if (span.has_padding) fill_up_to(span.bytes);
  return pieces;
}

// A place of bytes, which keeps what is known of its alignment.
Place Lowering::bytes_at(const Place& whole, int64_t distance) const {
  Place part = part_of(whole, distance, context_.UnsignedCharTy);
  part.alignment = alignment_at(whole, distance);
  return part;
}

// Calls `step` for parts of the span that are short enough for straight code. `starts` are the
// places that the span is laid over.
void Lowering::walk(Span span, const Places& starts, Step step) {
  if (span.bytes <= 0) return;
  span.type = context_.getBaseElementType(span.type);
  const int64_t size = size_of(span.type);
  const int64_t count = span.bytes / size;
  if (std::max(span.bytes, size) <= kMaxStraightBytes &&
      count <= (span.is_raw ? kMaxStraightWords : kMaxStraightElements))
    return step(starts, pieces_of(span));
  const auto walk_part = [&](clang::QualType type, int64_t first, int64_t end) {
    Places moved = starts;
    for (Place& place : moved) place = bytes_at(place, first);
    walk({type, std::min(end, span.bytes) - first, span.has_padding, span.is_raw}, moved, step);
  };
  if (span.bytes > size) {
    const Type counter = count > INT32_MAX ? kU64 : kU32;
    out_.for_range(constant(counter, 0), constant(counter, count), [&](const Expr& index) {
      Places moved = starts;
      for (Place& place : moved) {
        const Expr address = offset(place.address, index, size);
        place = bytes_at(place, size);
        place.address = address;
      }
      walk({span.type, size, span.has_padding}, moved, step);
    });
    return walk_part(span.type, count * size, span.bytes);
  }
  if (!span.type->isRecordType() || span.type->isUnionType())
    return walk_part(word_type(alignment_of(span.type)), 0, span.bytes);

  const clang::RecordDecl& record = record_of(span.type);
  const clang::ASTRecordLayout& layout = context_.getASTRecordLayout(&record);
  const bool has_gaps_to_move =
      span.has_padding || std::ranges::any_of(record.fields(), &clang::FieldDecl::isBitField);
  int64_t done = 0;
  const auto walk_member = [&](clang::QualType type, int64_t first, int64_t bytes) {
    if (bytes == 0) return;
    if (has_gaps_to_move) walk_part(context_.UnsignedCharTy, done, first);
    done = first + bytes;
    walk_part(type, first, done);
  };
  if (const auto* cpp = llvm::dyn_cast<clang::CXXRecordDecl>(&record)) {
    for (const clang::CXXBaseSpecifier& base : cpp->bases())
      walk_member(base.getType(),
                  layout.getBaseClassOffset(base.getType()->getAsCXXRecordDecl()).getQuantity(),
                  data_size_of(base.getType()));
  }
  for (const clang::FieldDecl* field : record.fields()) {
    if (!field->isBitField())
      walk_member(field->getType(),
                  static_cast<int64_t>(layout.getFieldOffset(field->getFieldIndex()) / 8),
                  data_size_of(field->getType()));
  }
  if (has_gaps_to_move) walk_part(context_.UnsignedCharTy, done, span.bytes);
}

// The widest unsigned type, up to 32 bits, whose size divides the number.
clang::QualType Lowering::word_type(uint64_t multiple) const {
  return context_.getIntTypeForBitwidth(8U << std::countr_zero(multiple | 4), 0);
}

Expr Lowering::address_of(const Place& whole, const Leaf& leaf) {
  const int64_t unit = leaf.offset % leaf.type.size() == 0 ? leaf.type.size() : 1;
  return offset(whole.address, constant(kI32, leaf.offset / unit), unit);
}

MemoryAttributes Lowering::attributes_at(const Place& whole, const Leaf& leaf) const {
  MemoryAttributes attributes = attributes_at(whole, leaf.offset, leaf.type);
  if (leaf.starts_pair) attributes.alignment |= kPair;
  return attributes;
}

// All loads of a step come before its stores, so that a compiler can merge each kind.
void Lowering::copy_span(const Span& span, const Place& to, const Place& from) {
  walk(span, {to, from}, [&](const Places& at, const std::vector<Leaf>& pieces) {
    std::vector<Expr> values;
    values.reserve(pieces.size());
    for (const Leaf& piece : pieces)
      values.push_back(
          out_.load(piece.type, address_of(at[1], piece), attributes_at(at[1], piece)));
    for (size_t i = 0; i < pieces.size(); ++i) store(at[0], pieces[i], values[i]);
  });
}

void Lowering::store(const Place& whole, const Leaf& leaf, const Expr& value) {
  out_.emit(Store{address_of(whole, leaf), value, attributes_at(whole, leaf)});
}

void Lowering::zero_span(const Span& span, const Place& to) {
  walk(span, {to}, [&](const Places& at, const std::vector<Leaf>& pieces) {
    for (const Leaf& piece : pieces) store(at[0], piece, constant(piece.type, 0));
  });
}

void Lowering::copy(const Place& to, const Place& from) {
  copy_span({to.type, data_size_of(to.type), false}, to, from);
}

void Lowering::zero(const Place& place) {
  if (!is_object(place.type) && !has_components(place.type))
    return write(place, constant(type_of(place.type), 0));
  zero_span({place.type, data_size_of(place.type), !place.type->isVectorType()}, place);
}

// A copy of the operand's bytes, as another type of the same size.
Place Lowering::reinterpreted(const clang::Expr& operand, clang::QualType type) {
  const clang::QualType own = operand.getType().getUnqualifiedType();
  const Place bytes = allocate_array(nullptr, "", own, AddressSpace::kPrivate);
  align(root_of(bytes.address)->array(), alignment_of(type));
  if (operand.isGLValue() && is_object(own)) {
    copy_span({own, size_of(own), true}, bytes, place(&operand));
  } else {
    initialise(bytes, operand);
  }
  return {type, bytes.address};
}

// What an argument of memcpy points to, as far as the source says. An array stands for any number
// of objects, and so does the place of a pointer's value.
Place Lowering::block_at(const clang::Expr& argument) {
  const clang::Expr* pointer = unwrap(&argument);
  while (const auto* cast = llvm::dyn_cast<clang::CastExpr>(pointer)) {
    const clang::CastKind kind = cast->getCastKind();
    const bool only_forgets =
        kind == clang::CK_NoOp || kind == clang::CK_AddressSpaceConversion ||
        (kind == clang::CK_BitCast && says_nothing_of_bytes(cast->getType()->getPointeeType()));
    if (!only_forgets || !cast->getSubExpr()->getType()->isPointerType()) break;
    pointer = unwrap(cast->getSubExpr());
  }
  const auto* taken = llvm::dyn_cast<clang::UnaryOperator>(pointer);
  const auto* decayed = llvm::dyn_cast<clang::CastExpr>(pointer);
  Place block;
  if (taken != nullptr && taken->getOpcode() == clang::UO_AddrOf &&
      llvm::isa<clang::MemberExpr>(unwrap(taken->getSubExpr()))) {
    note_address_of_member(taken->getSubExpr());
    block = place(taken->getSubExpr());
  } else if (decayed != nullptr && decayed->getCastKind() == clang::CK_ArrayToPointerDecay) {
    note_address_of_member(decayed->getSubExpr());
    block = materialise(*decayed->getSubExpr());
  } else {
    clang::QualType pointee = pointer->getType()->getPointeeType();
    if (pointee.isNull() || pointee->isIncompleteType() || pointee->isFunctionType() ||
        size_of(pointee) == 0)
      pointee = context_.UnsignedCharTy;
    block = {context_.getIncompleteArrayType(pointee, clang::ArraySizeModifier::Normal, 0),
             value(pointer)};
  }
  block.address = out_.hold(block.address ? block.address : address_of(block));
  block.presumes_alignment = true;
  return block;
}

// The type by which so many bytes of the block can be moved. Null if they go beyond its object.
clang::QualType Lowering::element_of(const Place& block, int64_t bytes) const {
  if (!block.type->isIncompleteArrayType() && bytes > size_of(block.type)) return {};
  return context_.getBaseElementType(block.type).getUnqualifiedType();
}

// The size of a call of memcpy or a relative. It is a constant if Clang can tell.
Expr Lowering::size_argument(const clang::CallExpr& expr) {
  const Expr known = folded(*expr.getArg(2));
  return known ? constant(kU64, known->bits()) : out_.hold(convert(kU64, value(expr.getArg(2))));
}

Place Lowering::byte_at(const Place& block, const Expr& index) {
  note_punning(block.type);
  Place byte = bytes_at(block, 1);
  byte.address = offset(block.address, index, 1);
  return byte;
}

Expr Lowering::copy_bytes(const clang::CallExpr& expr, bool may_overlap) {
  const Place to = block_at(*expr.getArg(0));
  const Place from = block_at(*expr.getArg(1));
  const Expr size = size_argument(expr);
  const auto bytes = static_cast<int64_t>(size->bits());
  // A short span is one step, which reads everything before it writes.
  if (!size->is_constant() || (may_overlap && bytes > kMaxStraightWords)) {
    const Expr backwards =
        out_.hold(may_overlap ? binary(Op::kLt, from.address, to.address) : boolean(false));
    const Expr last = binary(Op::kSub, size, constant(kU64, 1));
    out_.for_range(constant(kU64, 0), size, [&](const Expr& turn) {
      const Expr index = may_overlap ? select(backwards, binary(Op::kSub, last, turn), turn) : turn;
      write(byte_at(to, index), read(byte_at(from, index)));
    });
    return to.address;
  }
  const clang::QualType own = element_of(to, bytes);
  const clang::QualType given = element_of(from, bytes);
  const bool are_alike = !own.isNull() && !given.isNull() && context_.hasSameType(own, given);
  const clang::QualType type = are_alike || (!own.isNull() && holds_pointers(own)) ? own
                               : !given.isNull() && holds_pointers(given)          ? given
                                                                          : clang::QualType();
  // A long struct takes several steps.
  const bool is_typed = !type.isNull() && (!may_overlap || size_of(type) <= kMaxStraightBytes);
  if (!is_typed || !are_alike) {
    note_punning(to.type, from.type);
    note_punning(from.type, to.type);
  }
  if (is_typed) {
    copy_span({type, bytes, true}, to, from);
  } else {
    copy_span({word_type(alignment_at(to, bytes) | alignment_at(from, 0)), bytes, true, true}, to,
              from);
  }
  return to.address;
}

Expr Lowering::fill_bytes(const clang::CallExpr& expr) {
  const Place to = block_at(*expr.getArg(0));
  const Expr known = folded(*expr.getArg(1));
  const Expr byte = out_.hold(convert(kU8, known ? known : value(expr.getArg(1))));
  const Expr size = size_argument(expr);
  if (!size->is_constant()) {
    out_.for_range(constant(kU64, 0), size,
                   [&](const Expr& index) { write(byte_at(to, index), byte); });
    return to.address;
  }
  const auto bytes = static_cast<int64_t>(size->bits());
  if (const clang::QualType type = element_of(to, bytes);
      !type.isNull() && known && known->bits() == 0) {
    zero_span({type, bytes, true}, to);
    return to.address;
  }
  note_punning(to.type);
  walk({word_type(alignment_at(to, bytes)), bytes, true, true}, {to},
       [&](const Places& at, const std::vector<Leaf>& words) {
         for (const Leaf& word : words)
           store(at[0], word,
                 binary(Op::kMul, convert(word.type, byte), constant(word.type, 0x01010101)));
       });
  return to.address;
}

Expr Lowering::compare_bytes(const clang::CallExpr& expr) {
  const Place left = block_at(*expr.getArg(0));
  const Place right = block_at(*expr.getArg(1));
  const Expr size = size_argument(expr);
  const Expr difference = out_.kernel.read(out_.kernel.add_variable("difference", kI32));
  const Label end = out_.new_label();
  out_.emit(Assign{difference->variable(), constant(kI32, 0)});
  out_.emit(Block{end, out_.collect([&] {
                    out_.for_range(constant(kU64, 0), size, [&](const Expr& index) {
                      const Expr first = convert(kI32, read(byte_at(left, index)));
                      out_.emit(Assign{
                          difference->variable(),
                          binary(Op::kSub, first, convert(kI32, read(byte_at(right, index))))});
                      out_.emit(If{binary(Op::kNe, difference, constant(kI32, 0)),
                                   {Stmt{Exit{end}, out_.location}},
                                   {}});
                    });
                  })});
  return difference;
}

}  // namespace sarek::ir::frontend

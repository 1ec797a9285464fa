// Moves, loads, stores, and conversions between address spaces.
#include <chrono>

#include "tests/doubles/ptx/decoder.h"

namespace sarek::doubles::ptx {
namespace {

Action decode_move(Decoder& in) {
  const Type type = in.take_type();
  if (in.peek().kind == Term::Kind::kList) {
    const std::vector<Slot> to = in.results(in.peek().parts.size());
    if (to.empty()) in.refuse("the vector is empty");
    return [to, from = in.source(type), bits = type.width() / to.size()](Thread& thread) {
      const Bits whole = thread.get(from);
      for (size_t i = 0; i < to.size(); ++i) thread.set(to[i], whole >> i * bits);
    };
  }
  const Slot to = in.result();
  const Term& given = in.peek();
  if (given.kind == Term::Kind::kList && !given.parts.empty()) {
    const Type part = {"", Type::Kind::kBits,
                       type.width() / static_cast<unsigned>(given.parts.size())};
    return [to, from = in.sources(given.parts.size(), part), bits = part.bits](Thread& thread) {
      Bits whole = 0;
      for (size_t i = 0; i < from.size(); ++i) whole |= thread.get(from[i]) << i * bits;
      thread.set(to, whole);
    };
  }
  if (given.name == "%clock" || given.name == "%clock64" || given.name == "%globaltimer") {
    in.term();
    return [to](Thread& thread) {
      const auto now = std::chrono::steady_clock::now().time_since_epoch();
      thread.set(to, std::chrono::nanoseconds(now).count());
    };
  }
  in.gives(in.product_in(given));
  return [to, from = in.source(type)](Thread& thread) { thread.set(to, thread.get(from)); };
}

// Every access is at once visible to all threads, which satisfies any order, scope and hint.
void take_order_and_hints(Decoder& in) {
  const bool loads = in.name() != "st";
  if (in.take_any({"relaxed", loads ? "acquire" : "release"})) {
    in.take_one({"cta", "cluster", "gpu", "sys"});
  } else if (!in.take("volatile")) {
    in.take("weak");
    if (loads) in.take_any({"ca", "cg", "cs", "lu", "cv"});
    if (!loads) in.take_any({"wb", "cg", "cs", "wt"});
  }
  in.take_any({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last",
               "L1::no_allocate"});
  if (loads) in.take_any({"L2::64B", "L2::128B", "L2::256B"});
}

Action decode_load_or_store(Decoder& in) {
  const Space space = in.take_space();
  take_order_and_hints(in);
  const std::optional<size_t> vector = in.take_any({"v2", "v4", "v8"});
  const unsigned count = vector ? 2 << *vector : 1;
  const Type type = in.take_type("b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64");
  const unsigned bytes = type.bytes();
  if (in.name() == "st") {
    const Address address = in.address(space);
    return [address, bytes, from = in.sources(count, type)](Thread& thread) {
      char* const start = locate(thread, address, bytes * from.size(), Use::kWrite);
      for (size_t i = 0; i < from.size(); ++i)
        store_bits(start + i * bytes, bytes, thread.get(from[i]));
    };
  }
  const bool is_incoherent = in.name() == "ldu" || (space == Space::kGlobal && in.take("nc"));
  in.module().has_incoherent_loads |= is_incoherent;
  const std::vector<Slot> to = in.results(count);
  return [to, bytes, address = in.address(space), is_signed = type.is_signed(),
          use = is_incoherent ? Use::kReadIncoherently : Use::kRead](Thread& thread) {
    const char* const start = locate(thread, address, bytes * to.size(), use);
    for (size_t i = 0; i < to.size(); ++i)
      thread.set(to[i], extend(load_bits(start + i * bytes, bytes), 8 * bytes, is_signed));
  };
}

Action decode_address_conversion(Decoder& in) {
  const bool is_from_generic = in.take("to");
  const Space space = in.take_space();
  if (space == Space::kGeneric) in.refuse("a space is missing");
  const Type type = in.take_type("u64");
  if (space != Space::kShared && space != Space::kLocal)
    return in.compute([](Bits a) { return a; }, type);
  const Bits window = is_from_generic ? 0 : window_of(space);
  return in.compute([window](Bits a) { return window + a; }, kU32);
}

}  // namespace

Action decode_access(Decoder& in) {
  if (in.is({"mov"})) return decode_move(in);
  if (in.is({"ld", "ldu", "st"})) return decode_load_or_store(in);
  if (in.is({"cvta"})) return decode_address_conversion(in);
  if (in.is({"isspacep"})) {
    const Space space = in.take_space();
    if (space == Space::kGeneric || space == Space::kConstant) in.refuse("the space is unknown");
    return in.compute([space](Bits a) { return space_of(a) == space; }, kU64);
  }
  if (!in.is({"prefetch"})) return {};
  in.take_one({"L1", "L2"});
  in.address(in.take_space());
  return [](Thread&) {};
}

}  // namespace sarek::doubles::ptx

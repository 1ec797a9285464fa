#include "tests/support/random_objects.h"

#include <deque>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "tests/support/dice.h"

namespace sarek::test {
namespace {

using absl::StrCat;
using absl::Substitute;

struct CType {
  enum class Kind : uint8_t { kInteger, kBool, kEnum, kFloat, kPointer, kStruct, kUnion };
  struct Member {
    std::string name;
    const CType* type;
    int count = 0;  // Of an array.
    int bits = 0;   // Of a bit-field.
  };

  Kind kind;
  std::string name;
  int bytes;  // For a record, only an upper bound.
  bool is_signed = false;
  bool takes_any_bytes = kind == Kind::kInteger || kind == Kind::kEnum;
  std::vector<Member> members = {};

  bool is_record() const { return kind == Kind::kStruct || kind == Kind::kUnion; }
};

// The members that lead to a part of a Root. Each use picks its own indices.
using Route = std::vector<const CType::Member*>;

class ObjectWriter {
 public:
  explicit ObjectWriter(unsigned seed) : seed_(seed), dice_(seed) {}

  std::string write() {
    root_ = &record(2, dice_.one_in(4) ? 1500 : 200, {.has_pointers = !dice_.one_in(3)});
    absl::StrAppend(&text_, "using Root = ", root_->name, ";\n",
                    "__device__ const Root fixed = ", initialiser(*root_, true), ";\n",
                    "__device__ Root table[2] = {", initialiser(*root_, true), "};\n",
                    "__device__ unsigned long run(unsigned long h, Root& near, Root& far, const "
                    "int* in, int zero) {\n"
                    "  const int one[4] = {(int)h, 2, 3, 4}, two[4] = {5, 6, (int)h, 8};\n",
                    "  Root a = ", initialiser(*root_, false), ";\n", "  Root b[2] = {",
                    initialiser(*root_, false), "};\n", "  near = ", object(false), ";\n");
    has_near_ = true;
    absl::StrAppend(&text_, "  far = ", object(false), ";\n");
    has_far_ = true;
    for (int left = dice_.between(4, 12); left > 0; --left)
      absl::StrAppend(&text_, "  ", statement(), "\n");
    for (int left = 2; left > 0; --left)
      absl::StrAppend(&text_, "  h = digest(h, ", object(true), ");\n");
    return StrCat("namespace p", seed_,
                  " {\n__device__ const int kNumbers[4] = {11, 12, 13, 14};\n",
                  "__device__ int numbers[4] = {21, 22, 23, 24};\n", text_, "  return h;\n}\n}\n");
  }

 private:
  using Kind = CType::Kind;

  struct Context {
    bool has_pointers = false;
    bool is_packed = false;
    bool is_in_union = false;
  };

  const CType& integer() {
    const int size = dice_.between(0, 3);
    const bool is_signed = dice_.one_in(2);
    const char* const names[] = {"char", "short", "int", "long"};
    return types_.emplace_back(CType{Kind::kInteger,
                                     StrCat(is_signed ? "signed " : "unsigned ", names[size]),
                                     1 << size, is_signed});
  }

  const CType& scalar(Context context, bool for_bits) {
    const int choice = dice_.between(0, 9);
    if (choice == 0) return types_.emplace_back(CType{Kind::kEnum, "Tone", 2});
    if (choice == 1 && !context.is_in_union)
      return types_.emplace_back(CType{Kind::kBool, "bool", 1});
    if (for_bits || context.is_in_union) return integer();
    if (choice == 2)
      return types_.emplace_back(CType{Kind::kFloat, dice_.pick({"float", "double"}), 8});
    if (choice <= 6 && context.has_pointers)
      return types_.emplace_back(CType{Kind::kPointer, "Pointer", 8});
    return integer();
  }

  const CType& record(int depth, int room, Context context) {
    CType own{records_ != 0 && dice_.one_in(3) ? Kind::kUnion : Kind::kStruct,
              StrCat("S", records_++), 0};
    own.takes_any_bytes = true;
    const bool is_union = own.kind == Kind::kUnion;
    const int packing = dice_.pick({0, 0, 0, 0, 1, 1, 2, 4});
    context.is_packed |= packing != 0;
    context.is_in_union |= is_union;
    std::string body;
    for (int left = dice_.between(2, 6); left > 0 && (own.members.empty() || own.bytes < room);
         --left) {
      const bool is_bits = dice_.one_in(3);
      const bool is_record = !is_bits && depth > 0 && dice_.one_in(3);
      CType::Member member{
          StrCat("m", own.members.size()),
          is_record ? &record(depth - 1, room / 3, context) : &scalar(context, is_bits)};
      const CType& type = *member.type;
      if (is_bits) member.bits = type.kind == Kind::kBool ? 1 : dice_.between(1, 8 * type.bytes);
      if (!is_bits && dice_.one_in(3) && 3 * type.bytes < room)
        member.count = room > 400 && !is_record && dice_.one_in(2)
                           ? std::min(600, room) / type.bytes
                           : dice_.between(1, 3);
      absl::StrAppend(&body, " ", type.name, " ", member.name, declarator_end(member, context, own),
                      ";");
      if (is_bits && type.kind == Kind::kInteger && !context.is_packed && !is_union &&
          dice_.one_in(4))
        absl::StrAppend(&body, " ", type.name, " : ", dice_.pick({0, 0, 3}), ";");
      own.bytes += std::max(1, member.count) * type.bytes + 16;
      own.takes_any_bytes &= type.takes_any_bytes;
      own.members.push_back(std::move(member));
    }
    if (is_union) {
      // The first member covers the others, so that an initialiser leaves no byte open.
      absl::StrAppend(&text_, packing > 1 ? StrCat("#pragma pack(", packing, ")\n") : "", "union ",
                      own.name, "Rest {", body, " };\n#pragma pack()\n");
      body = Substitute(" unsigned char all[sizeof($0Rest)];$1", own.name, body);
    }
    absl::StrAppend(&text_, packing > 1 ? StrCat("#pragma pack(", packing, ")\n") : "",
                    is_union ? "union " : "struct ", packing == 1 ? "__attribute__((packed)) " : "",
                    own.name, " {", body, " };\n#pragma pack()\n");
    write_digest(own);
    return types_.emplace_back(std::move(own));
  }

  std::string declarator_end(const CType::Member& member, Context context, const CType& owner) {
    if (member.bits != 0) return StrCat(" : ", member.bits);
    if (member.count != 0) return StrCat("[", member.count, "]");
    if (context.is_packed || context.is_in_union || member.type->is_record()) return "";
    if (dice_.one_in(8)) return " __attribute__((aligned(16)))";
    if (!dice_.one_in(4)) return "";
    const CType::Member* before = owner.members.empty() ? nullptr : &owner.members.back();
    if (before != nullptr && before->count == 0 && before->type->kind == Kind::kInteger &&
        member.type->kind == Kind::kInteger)
      return StrCat(" = ", before->name, " / 3");
    return StrCat(" = ", value(*member.type, true));
  }

  // A record is passed by value, since nothing may refer to a packed member.
  void write_digest(const CType& type) {
    absl::StrAppend(&text_, "__device__ unsigned long digest(unsigned long h, ", type.name,
                    " s) {\n");
    for (const CType::Member& member : type.members) {
      absl::StrAppend(
          &text_, member.count != 0 ? StrCat("  for (int i = 0; i < ", member.count, "; ++i)") : "",
          "  ",
          observation(*member.type, StrCat("s.", member.name, member.count != 0 ? "[i]" : "")),
          "\n");
    }
    text_ += "  return h;\n}\n";
  }

  static std::string observation(const CType& type, const std::string& value) {
    if (type.is_record()) return Substitute("h = digest(h, $0);", value);
    return Substitute(
        type.kind == Kind::kPointer ? "h = mix(h, follow($0));" : "h = mix(h, (long)($0));", value);
  }

  std::string value(const CType& type, bool is_static) {
    if (type.kind == Kind::kPointer) {
      if (dice_.one_in(8)) return "nullptr";
      const char* array = is_static || dice_.one_in(4) ? dice_.pick({"kNumbers", "numbers"})
                                                       : dice_.pick({"one", "two", "in", "in"});
      return StrCat(array, " + ", is_static ? StrCat(dice_.between(0, 3)) : index(4));
    }
    const int low = dice_.between(-70000, 70000);
    const std::string number = is_static || dice_.one_in(4)
                                   ? StrCat(low, "L * ", dice_.pick({"1", "1000000007"}))
                                   : StrCat("(long)(h * ", low, ") >> ", dice_.between(0, 40));
    if (type.kind == Kind::kFloat) return Substitute("($0)(($1) % 1000)", type.name, number);
    return Substitute(type.kind == Kind::kBool ? "($0)(($1) & 1)" : "($0)($1)", type.name, number);
  }

  std::string initialiser(const CType& type, bool is_static) {
    if (!type.is_record()) return value(type, is_static);
    if (type.kind == Kind::kUnion) return StrCat("{{", dice_.between(0, 255), "}}");
    std::vector<std::string> parts;
    for (const CType::Member& member : type.members) {
      if (dice_.one_in(8)) break;
      std::vector<std::string> elements(
          member.count == 0 ? 1 : dice_.between(0, std::min(3, member.count)));
      for (std::string& element : elements) element = initialiser(*member.type, is_static);
      parts.push_back(member.count == 0 ? elements[0]
                                        : StrCat("{", absl::StrJoin(elements, ", "), "}"));
    }
    return StrCat("{", absl::StrJoin(parts, ", "), "}");
  }

  std::string index(int count) {
    return dice_.one_in(2) ? StrCat(dice_.between(0, count - 1))
                           : StrCat("(h >> ", dice_.between(0, 20), ") % ", count);
  }

  std::string object(bool is_written) {
    const int choice = dice_.between(0, is_written ? 5 : 7);
    if (choice == 2 && has_near_) return "near";
    if (choice == 3 && has_far_) return "far";
    if (choice == 6) return "fixed";
    if (choice == 7) return StrCat("table[", index(2), "]");
    return choice == 4 ? StrCat("b[", index(2), "]") : "a";
  }

  // One to a scalar may lead into a union. Another stops there, or before, since a copy of a struct
  // need not keep the padding that the union's other members show.
  Route route(bool to_scalar) {
    Route members;
    for (const CType* type = root_; type->is_record(); type = members.back()->type) {
      if (!to_scalar && (type->kind == Kind::kUnion || dice_.one_in(3))) break;
      const CType::Member& member =
          type->members[dice_.between(0, static_cast<int>(type->members.size()) - 1)];
      if (!to_scalar && member.bits != 0) break;
      members.push_back(&member);
    }
    return members;
  }

  const CType& type_at(const Route& members) const {
    return members.empty() ? *root_ : *members.back()->type;
  }

  std::string path(const Route& members, bool is_written, bool ends_with_array = false) {
    std::string text = object(is_written);
    for (const CType::Member* const& member : members) {
      absl::StrAppend(&text, ".", member->name);
      if (member->count != 0 && (!ends_with_array || &member != &members.back()))
        absl::StrAppend(&text, "[", index(member->count), "]");
    }
    return text;
  }

  std::string on_scalar() {
    const Route members = route(true);
    const CType& type = type_at(members);
    const int bits = members.back()->bits != 0 ? members.back()->bits : 8 * type.bytes;
    const int choice = dice_.between(0, 5);
    if (choice == 0 && members.back()->bits == 0)
      return observation(type, StrCat("unaligned(&", path(members, false), ")"));
    const std::string target = path(members, true);
    const std::string given = value(type, false);
    if (type.kind != Kind::kInteger || choice <= 1)
      return observation(type, StrCat(target, " = ", given));
    if (choice == 2) return observation(type, StrCat("~", target, " < 0"));
    // Narrower than the type of its arithmetic, or else unsigned.
    const bool cannot_overflow =
        bits < 31 || (type.bytes == 8 && bits > 32 && bits < 63) || (!type.is_signed && bits >= 32);
    if (choice == 3 && cannot_overflow)
      return observation(
          type,
          Substitute(dice_.pick({"++$0", "--$0", "$0++", "$0--", "$0 += 99", "$0 -= 77"}), target));
    return observation(type, StrCat(target, dice_.pick({" ^= ", " |= ", " &= "}), given));
  }

  std::string on_object() {
    const Route members = route(false);
    const CType& type = type_at(members);
    const std::string to = path(members, true);
    const std::string from = path(members, false);
    switch (dice_.between(0, 3)) {
      case 0: return StrCat(to, " = same(", from, ");");
      case 1:
        return StrCat(to, " = ", type.is_record() ? type.name : "", initialiser(type, false), ";");
      case 2: return observation(type, from);
      default: return StrCat(to, " = ", from, ";");
    }
  }

  std::string on_bytes() {
    const Route members = route(false);
    const CType& type = type_at(members);
    const int count = members.empty() ? 0 : members.back()->count;
    const bool is_row = count != 0 && !dice_.one_in(3);
    const std::string to = StrCat(is_row ? "" : "&", path(members, true, is_row));
    const std::string from = StrCat(is_row ? "" : "&", path(members, false, is_row));
    const int length = is_row ? dice_.between(1, count) : 1;
    const std::string bytes = StrCat(length, " * sizeof(", type.name, ")");
    const std::string size = StrCat(bytes, dice_.one_in(3) ? " + zero" : "");
    const std::string via = dice_.one_in(2) ? StrCat(type.name, " via[", length, "];")
                                            : StrCat("char via[", bytes, "];");
    switch (dice_.between(0, type.takes_any_bytes ? 7 : 4)) {
      case 0: return Substitute("memset($0, 0, $1); h = bytes(h, $0, $1);", to, size);
      case 1:
        return Substitute("{ $3 memcpy(via, $1, $2); memcpy($0, via, $2); }", to, from, size, via);
      case 2:
        return Substitute("for (int i = 0; i < $2; ++i) ((char*)$0)[i] = ((const char*)$1)[i];", to,
                          from, size);
      case 3:
        if (is_row && length < count)
          return Substitute(dice_.pick({"memmove($0 + 1, $0, $1);", "memmove($0, $0 + 1, $1);"}),
                            to, size);
        [[fallthrough]];
      case 4: return Substitute("memmove($0, $1, $2);", to, from, size);
      case 5:
        return Substitute(
            "{ $2 memset($0, (int)h, $1); memcpy(via, $0, $1); h = mix(bytes(h, via, $1), "
            "!memcmp(via, $0, $1)); }",
            to, size, via);
      case 6:
        return Substitute(
            "{ $1 s; memset(&s, 0x5a, sizeof s); const auto raw = __builtin_bit_cast(Raw<sizeof "
            "s>, s); "
            "memcpy($0, &raw, sizeof s); h = bytes(h, $0, sizeof s); }",
            to, type.name);
      default: return Substitute("memset((char*)$0 + ($1) / 3, 0xc3, ($1) / 2);", to, size);
    }
  }

  std::string statement() {
    const int choice = dice_.between(0, 9);
    if (choice == 0) {
      const int bit = dice_.between(0, 20);
      return Substitute("if (h >> $0 & 1) { $1 }", bit, statement());
    }
    return choice <= 4 ? on_scalar() : choice <= 6 ? on_object() : on_bytes();
  }

  const unsigned seed_;
  Dice dice_;
  std::deque<CType> types_;
  const CType* root_ = nullptr;
  int records_ = 0;
  bool has_near_ = false;
  bool has_far_ = false;
  std::string text_;
};

}  // namespace

std::string object_prelude() {
  return R"(
enum Tone : unsigned short {};
using Pointer = const int*;
template <int N> struct Raw { unsigned char at[N]; };
__device__ unsigned long mix(unsigned long h, long x) { h = (h ^ x) * 0x9e3779b97f4a7c15; return h ^ h >> 29; }
__device__ int follow(Pointer p) { return p != nullptr ? *p : -1; }
template <typename T> __device__ T same(T x) { return x; }
template <typename T> __device__ T unaligned(const T* from) { T x; memcpy(&x, from, sizeof x); return x; }
__device__ unsigned long bytes(unsigned long h, const void* from, long count) {
  for (long i = 0; i < count; ++i) h = mix(h, ((const unsigned char*)from)[i]);
  return h;
}
)";
}

std::string random_object_program(unsigned seed) { return ObjectWriter(seed).write(); }

}  // namespace sarek::test

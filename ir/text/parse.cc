#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ir/analysis/verify.h"
#include "ir/text/text.h"

namespace sarek::ir {
namespace {

// Unwinds the recursive descent, and never leaves this file.
struct ParseError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Splits text into words (names and numbers), quoted strings and single marks.
class Scanner {
 public:
  Scanner(absl::string_view text, absl::string_view origin) : text_(text), origin_(origin) {
    absl::ConsumePrefix(&text_, "\xEF\xBB\xBF");
    advance();
  }

  [[noreturn]] void fail(absl::string_view problem) const {
    const absl::string_view before = text_.substr(0, start_);
    throw ParseError(absl::StrCat(origin_, ":", 1 + std::ranges::count(before, '\n'), ":",
                                  start_ - (before.rfind('\n') + 1) + 1, ": ", problem));
  }

  [[noreturn]] void fail_expecting(absl::string_view wanted) const {
    fail(absl::StrCat("expected ", wanted, ", found ",
                      at_end() ? "the end of the text"
                               : absl::StrCat("'", absl::CEscape(peek().substr(0, 40)), "'")));
  }

  bool at_end() const { return start_ == text_.size(); }
  absl::string_view peek() const { return text_.substr(start_, end_ - start_); }

  bool accept(absl::string_view token) {
    if (peek() != token) return false;
    advance();
    return true;
  }

  void expect(absl::string_view token) {
    if (!accept(token)) fail_expecting(absl::StrCat("'", token, "'"));
  }

  // Takes the next token if `lookup` knows it.
  template <typename Lookup>
  auto accept_name(Lookup lookup) {
    const auto found = lookup(peek());
    if (found) advance();
    return found;
  }

  template <typename Lookup>
  auto name(Lookup lookup, absl::string_view what) {
    const auto found = accept_name(lookup);
    if (!found) fail_expecting(what);
    return *found;
  }

  template <typename Number, typename... Base>
  Number number(size_t skip = 0, Base... base) {
    Number value{};
    const char* const last = text_.data() + end_;
    const auto result = std::from_chars(text_.data() + start_ + skip, last, value, base...);
    if (result.ec != std::errc{} || result.ptr != last) fail_expecting("a number in range");
    advance();
    return value;
  }

  std::string string() {
    absl::string_view token = peek();
    std::string value;
    if (!absl::ConsumePrefix(&token, "\"") || !absl::ConsumeSuffix(&token, "\"") ||
        !absl::CUnescape(token, &value)) {
      fail_expecting("a quoted string");
    }
    advance();
    return value;
  }

 private:
  void skip_while(bool (*predicate)(char)) {
    while (end_ < text_.size() && predicate(text_[end_])) ++end_;
  }

  void advance() {
    while (true) {
      skip_while([](char c) { return absl::ascii_isspace(c); });
      if (end_ == text_.size() || text_[end_] != '#') break;
      skip_while([](char c) { return c != '\n'; });
    }
    start_ = end_;
    if (at_end()) return;
    const char first = text_[end_++];
    if (first == '"') {
      while (end_ < text_.size() && text_[end_] != '"') end_ += text_[end_] == '\\' ? 2 : 1;
      end_ = std::min(end_ + 1, text_.size());
    } else if (absl::ascii_isalpha(first)) {
      skip_while([](char c) { return absl::ascii_isalnum(c) || c == '_'; });
    } else if (absl::ascii_isdigit(first) || first == '-') {
      skip_while([](char c) { return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '+'; });
    }
  }

  absl::string_view text_;
  absl::string_view origin_;
  size_t start_ = 0;
  size_t end_ = 0;
};

class KernelParser {
 public:
  explicit KernelParser(Scanner& in) : in_(in) {}

  Kernel parse() {
    in_.expect("kernel");
    kernel_.name = in_.string();
    in_.expect("{");
    if (in_.accept("launch_bounds"))
      kernel_.bounds = {in_.number<uint32_t>(), in_.number<uint32_t>()};
    if (in_.accept("required_threads"))
      kernel_.required_threads = {in_.number<uint32_t>(), in_.number<uint32_t>(),
                                  in_.number<uint32_t>()};
    kernel_.is_cooperative = in_.accept("cooperative");
    while (in_.accept("file")) kernel_.files.push_back(in_.string());
    while (in_.accept("param")) {
      declare_variable();
      Parameter& parameter = kernel_.parameters.emplace_back();
      if (in_.accept("to")) {
        parameter.small_float = in_.accept("half")       ? SmallFloat::kHalf
                                : in_.accept("bfloat16") ? SmallFloat::kBfloat16
                                                         : SmallFloat::kNone;
        parameter.pointee = parameter.small_float != SmallFloat::kNone ? kU16 : type();
      }
      parameter.is_restrict = in_.accept("restrict");
      if (in_.accept("constant")) parameter.constant_bytes = in_.number<uint32_t>();
      read_role(parameter);
    }
    while (in_.accept("var")) declare_variable();
    while (in_.peek() == "shared" || in_.peek() == "private") declare_array();
    kernel_.body = statements(0);
    return std::move(kernel_);
  }

 private:
  static constexpr int kAnyCount = -1;

  Type type() { return in_.name(type_named, "a type"); }

  Type type_suffix() {
    in_.expect(".");
    return type();
  }

  void expect_next_id(absl::string_view sigil, size_t id) {
    in_.expect(sigil);
    in_.expect(absl::StrCat(id));
  }

  uint32_t declared_id(size_t count, absl::string_view what) {
    const auto id = in_.number<uint32_t>();
    if (id >= count) in_.fail(absl::StrCat(what, id, " is not declared"));
    return id;
  }

  void declare_variable() {
    expect_next_id("%", kernel_.variables.size());
    std::string name = in_.string();
    kernel_.add_variable(std::move(name), type());
  }

  uint32_t number_after(absl::string_view word) {
    in_.expect(word);
    return in_.number<uint32_t>();
  }

  uint32_t alignment_or(uint32_t usual) {
    return in_.accept("align") ? in_.number<uint32_t>() : usual;
  }

  Scope scope() { return in_.name(scope_named, "thread, group, device or system"); }

  ModuleVariable module_variable() {
    ModuleVariable variable{in_.string(), in_.number<uint64_t>(), in_.string()};
    if (variable.contents.size() % 2 != 0 ||
        !std::ranges::all_of(variable.contents, absl::ascii_isxdigit))
      in_.fail("a variable's contents must be pairs of hexadecimal digits");
    variable.contents = absl::HexStringToBytes(variable.contents);
    while (in_.accept("address"))
      variable.relocations.push_back({in_.number<uint64_t>(), in_.string(), in_.number<int64_t>()});
    return variable;
  }

  ImageField image_field() {
    for (size_t field = 0; field < kImageFieldNames.size(); ++field) {
      if (in_.accept(kImageFieldNames[field])) return static_cast<ImageField>(field);
    }
    in_.fail_expecting("a part of an image");
  }

  void read_role(Parameter& parameter) {
    if (in_.accept("field")) {
      parameter.role = Field{in_.number<uint32_t>(), number_after("of"), number_after("align")};
    } else if (in_.accept("shared_offset")) {
      parameter.role = SharedOffset{alignment_or(SharedOffset::kUnit)};
    } else if (in_.accept("dimensions")) {
      parameter.role = Dimensions{};
    } else if (in_.accept("global_offset")) {
      parameter.role = GlobalOffset{in_.number<int>()};
    } else if (in_.accept("image")) {
      parameter.role = ImageArgument{in_.number<uint8_t>(), in_.accept("array")};
    } else if (in_.accept("sampler")) {
      parameter.role = SamplerArgument{};
    } else if (in_.accept("texture")) {
      parameter.role = TextureReference{in_.string()};
    } else if (in_.accept("image_part")) {
      parameter.role = ImagePart{number_after("%"), image_field()};
    } else if (in_.accept("variable")) {
      parameter.role = module_variable();
    } else if (const bool fails = in_.accept("failures"); fails || in_.accept("output")) {
      Messages messages{fails, {}};
      while (absl::StartsWith(in_.peek(), "\"")) messages.texts.push_back(in_.string());
      parameter.role = std::move(messages);
    }
  }

  void declare_array() {
    const bool shared = in_.accept("shared");
    if (!shared) in_.expect("private");
    expect_next_id("@", kernel_.arrays.size());
    kernel_.arrays.push_back({in_.string(), shared ? AddressSpace::kShared : AddressSpace::kPrivate,
                              type(), in_.number<uint64_t>(), alignment_or(1)});
  }

  Bits literal(Type of) {
    const bool encoded = of.is_float() && absl::StartsWith(in_.peek(), "0x");
    if (!encoded && of == kF64) return from_double(of, in_.number<double>());
    if (!encoded && of.is_float()) return from_double(of, in_.number<float>());
    const Bits bits = encoded          ? in_.number<uint64_t>(2, 16)
                      : of.is_signed() ? static_cast<Bits>(in_.number<int64_t>())
                                       : in_.number<uint64_t>();
    if (wrap(of, bits) != bits) in_.fail(absl::StrCat("a constant does not fit ", name_of(of)));
    return bits;
  }

  Operands operands(int count, int depth, absl::string_view closer = ")") {
    Operands result;
    in_.expect("(");
    for (int i = 0; count == kAnyCount ? in_.peek() != closer : i < count; ++i) {
      if (i != 0) in_.expect(",");
      result.push_back(expression(depth + 1));
    }
    in_.expect(closer);
    return result;
  }

  Accuracy accuracy() {
    return in_.accept(".") ? in_.name(accuracy_named, "approx, flushing or relaxed")
                           : Accuracy::kAccurate;
  }

  Expr expression(int depth) {
    if (depth >= kMaxNesting)
      in_.fail("an expression is nested too deeply: the limit is 1,000 levels");
    if (in_.accept("%")) return kernel_.read(declared_id(kernel_.variables.size(), "variable %"));
    if (in_.accept("@")) {
      const ArrayId id = declared_id(kernel_.arrays.size(), "array @");
      return array_address(kernel_.arrays[id].space, id);
    }
    if (const auto of = in_.accept_name(type_named)) {
      in_.expect("(");
      const Bits bits = literal(*of);
      in_.expect(")");
      return constant(*of, bits);
    }
    if (const auto which = in_.accept_name(position_named)) {
      in_.expect(".");
      const int axis = in_.accept("x") ? 0 : in_.accept("y") ? 1 : 2;
      if (axis == 2) in_.expect("z");
      if (*which != Position::kGlobalId || !in_.accept(".")) return position(*which, axis);
      in_.expect("offset");
      return offset_global_id(axis);
    }
    if (const auto op = in_.accept_name(op_named)) {
      const Accuracy variant = accuracy();
      return operation(*op, operands(arity_of(*op), depth), variant);
    }
    if (const auto function = in_.accept_name(math_named)) {
      const Accuracy variant = accuracy();
      return math(*function, operands(arity_of(*function), depth), variant);
    }
    if (in_.accept("packed")) {
      in_.expect(".");
      const PackedOp op = in_.name(packed_op_named, "a packed operation");
      in_.expect(".");
      const Packed which{op, in_.name(packing_named, "a packing")};
      return packed(which, operands(which.arity(), depth));
    }
    if (in_.accept("library")) {
      std::string name = in_.string();
      Operands arguments = operands(kAnyCount, depth);
      in_.expect("else");
      return library_call(std::move(name), std::move(arguments), expression(depth + 1));
    }
    if (in_.accept("offset")) {
      const Operands parts = operands(2, depth, ",");
      const auto scale = in_.number<int64_t>();
      in_.expect(")");
      return offset(parts[0], parts[1], scale);
    }
    if (in_.accept("ptx")) {
      const Type result = type_suffix();
      std::string text = in_.string();
      return assembly(result, std::move(text), operands(kAnyCount, depth));
    }
    if (in_.accept("select")) {
      const Operands parts = operands(3, depth);
      return select(parts[0], parts[1], parts[2]);
    }
    const bool converts = in_.accept("convert");
    if (!converts && !in_.accept("bitcast")) in_.fail_expecting("an expression");
    const Type to = type_suffix();
    return (converts ? convert : bitcast)(to, operands(1, depth)[0]);
  }

  MemoryAttributes attributes(Type accessed) {
    MemoryAttributes result{alignment_or(accessed.size()), in_.accept("volatile")};
    if (!in_.accept("cache")) return result;
    for (size_t hint = 1; hint < kCacheHintNames.size(); ++hint) {
      result.hint = static_cast<CacheHint>(hint);
      if (in_.accept(kCacheHintNames[hint])) return result;
    }
    in_.fail_expecting("a cache hint");
  }

  Location location() {
    if (!in_.accept("!")) return {};
    Location result;
    result.file = in_.number<uint32_t>();
    in_.expect(":");
    result.line = in_.number<uint32_t>();
    in_.expect(":");
    result.column = in_.number<uint32_t>();
    return result;
  }

  Label label() {
    in_.expect("^");
    return in_.number<Label>();
  }

  Stmt warp(std::optional<VarId> target) {
    in_.expect(".");
    const WarpOp op = in_.name(warp_op_named, "a warp operation");
    if (target.has_value() == (op == WarpOp::kSync))
      in_.fail("each warp operation but sync gives a value");
    return {Warp{op, target.value_or(0), operands(arity_of(op), 0)}, location()};
  }

  MatrixShape shape() {
    return {in_.number<uint8_t>(), in_.number<uint8_t>(), in_.number<uint8_t>()};
  }
  Component component() { return in_.name(component_named, "a matrix's component"); }
  bool is_column_major() {
    if (in_.accept("columns")) return true;
    in_.expect("rows");
    return false;
  }

  Stmt matrix() {
    in_.expect(".");
    if (in_.accept("multiply_add")) {
      MatrixMultiply multiply{
          {shape(), component(), component(), component(), in_.accept("saturating")},
          {is_column_major(), is_column_major()},
          {}};
      std::ranges::copy(operands(4, 0), multiply.fragments.begin());
      return {std::move(multiply), location()};
    }
    const bool stores = in_.accept("store");
    if (!stores) in_.expect("load");
    const Fragment type{in_.name(role_named, "a, b or accumulator"), component(), shape(),
                        is_column_major()};
    const Operands parts = operands(3, 0);
    return {MatrixAccess{stores, type, parts[0], parts[1], parts[2]}, location()};
  }

  Stmt assignment() {
    const VarId target = declared_id(kernel_.variables.size(), "variable %");
    in_.expect("=");
    if (in_.accept("warp")) return warp(target);
    if (in_.accept("load")) {
      const Type loaded = type_suffix();
      return {Load{target, loaded, operands(1, 0)[0], attributes(loaded)}, location()};
    }
    if (in_.accept("atomic")) {
      in_.expect(".");
      const AtomicOp op = in_.name(atomic_named, "an atomic operation");
      const Scope within = in_.accept(".") ? scope() : Scope::kDevice;
      Operands parts = operands(op == AtomicOp::kCompareExchange ? 3 : 2, 0);
      parts.resize(3);
      return {Atomic{target, op, parts[0], parts[1], parts[2], within}, location()};
    }
    return {Assign{target, expression(0)}, location()};
  }

  Barrier barrier() {
    in_.expect(".");
    if (in_.accept("grid")) return {true, true};
    if (in_.accept("global")) return {true};
    in_.expect("shared");
    return {false};
  }

  Fence fence() {
    in_.expect(".");
    Fence result{scope(), in_.accept("mem_fence")};
    if (result.scope != Scope::kThread) return result;
    if (in_.accept("commit_copies")) {
      result.copies = Fence::Copies::kCommit;
    } else if (in_.accept("await_copies")) {
      result.copies = Fence::Copies::kWait;
      result.batches_left = in_.number<uint8_t>();
    }
    return result;
  }

  Body braced(int depth) {
    in_.expect("{");
    return statements(depth + 1);
  }

  Stmt statement(int depth) {
    if (in_.accept("%")) return assignment();
    if (in_.accept("store")) {
      const Operands parts = operands(2, 0);
      return {Store{parts[0], parts[1], attributes(parts[1]->type)}, location()};
    }
    if (in_.accept("if")) {
      const Expr condition = expression(0);
      const Location where = location();
      Body then_body = braced(depth);
      Body else_body = in_.accept("else") ? braced(depth) : Body{};
      return {If{condition, std::move(then_body), std::move(else_body)}, where};
    }
    if (in_.accept("while")) {
      const Expr condition = expression(0);
      uint32_t unroll = 0;
      if (in_.accept("unroll"))
        unroll = in_.accept("all") ? While::kUnrollFully : in_.number<uint32_t>();
      const Location where = location();
      Body body = braced(depth);
      return {While{condition, std::move(body), unroll}, where};
    }
    if (in_.accept("block")) {
      const Label own = label();
      const Location where = location();
      return {Block{own, braced(depth)}, where};
    }
    if (in_.accept("warp")) return warp(std::nullopt);
    if (in_.accept("matrix")) return matrix();
    if (in_.accept("exit")) return {Exit{label()}, location()};
    if (in_.accept("return")) return {Return{}, location()};
    if (in_.accept("barrier")) return {barrier(), location()};
    if (in_.accept("fence")) return {fence(), location()};
    if (in_.accept("instruction")) {
      std::string opcode = in_.string();
      Operands parts = operands(absl::StartsWith(opcode, "ld") ? 2 : 1, 0);
      parts.resize(2);
      return {WarpInstruction{std::move(opcode), parts[0], parts[1]}, location()};
    }
    in_.fail_expecting("a statement");
  }

  // Reads up to and including the closing brace.
  Body statements(int depth) {
    if (depth >= kMaxNesting)
      in_.fail("statements are nested too deeply: the limit is 1,000 levels");
    Body body;
    while (!in_.accept("}")) body.push_back(statement(depth));
    return body;
  }

  Scanner& in_;
  Kernel kernel_;
};

}  // namespace

absl::StatusOr<std::vector<Kernel>> parse(absl::string_view text, absl::string_view origin) {
  std::vector<Kernel> kernels;
  try {
    Scanner in(text, origin);
    in.expect("sarek_ir");
    int version = kNewestTextVersion;
    while (version > 0 && !in.accept(absl::StrCat(version))) --version;
    if (version == 0)
      in.fail_expecting(
          absl::StrCat("IR version 1 to ", kNewestTextVersion, ", which this release reads"));
    while (!in.at_end()) kernels.push_back(KernelParser(in).parse());
  } catch (const ParseError& error) {
    return absl::InvalidArgumentError(error.what());
  }
  for (const Kernel& kernel : kernels) {
    if (const absl::Status status = verify(kernel); !status.ok()) {
      return absl::InvalidArgumentError(absl::StrCat(origin, ": ", status.message()));
    }
  }
  return kernels;
}

}  // namespace sarek::ir

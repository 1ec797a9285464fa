// The printer that CUDA, HIP, OpenCL C and GLSL share. It knows statements, operators and the IR's
// semantics. A language adds its types, functions, memory and frame.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "backends/source/breaks.h"
#include "backends/source/inputs.h"
#include "backends/source/names.h"
#include "backends/source/ranges.h"
#include "backends/source/text.h"
#include "backends/target.h"

namespace sarek::backends::source {

// How a language computes a function of the IR's, or one that the printer or a helper needs.
//
// `text` is a built-in's name, or else the source of a helper, which is emitted where it is used:
//   $T, $I, $U    the type, and the integers of its width. Before a parenthesis they convert.
//   $f32, $u64    a particular type, likewise.
//   $L            the suffix of the type's literals.
//   $[a|b]        a for 32 bits, b for 64.
//   @name         a function for the same type. @name.f32 is the one for f32.
struct Function {
  const char* name;
  const char* types;  // Such as "f32 f64".
  const char* text;
};

// A compiler must not find constants behind an operation that the hardware computes otherwise than
// the compiler would: fusion changes what it finds. So values are hidden, by an exclusive or with
// this last parameter of every kernel, which is always 0. Math functions' arguments are,
// unless they are known to be open.
inline constexpr const char* kOpaqueZero = "opaque_zero";

struct Style {
  bool is_glsl = false;  // Conversions look like calls, and signed integers wrap.
  const char* helper_prefix = "";
  bool keeps_nans = false;       // The compiler keeps to IEEE 754, so Inputs::leave_open applies.
  bool hides_division = false;   // The operands of f32 division and square root, or all in GLSL.
  bool hides_zeros = false;      // LLVM mistakes -0 for +0 in selections that look like a minimum.
  bool hides_constants = false;  // The hardware may flush denormals, which folding does not.
  // Threads are SIMD lanes, and denormals compare as themselves. See `at_most`.
  bool compares_with_bounds = false;
  // Mesa's code generator for processors, behind lavapipe and rusticl. It takes 0 * x for 0 and
  // 0 + x for x wherever it can derive the 0, it keeps a float's type for the float's bits, and the
  // selections of bytes that LLVM 15 then finds crash that. So all such values are hidden.
  bool is_llvmpipe = false;
};

class Printer {
 public:
  explicit Printer(Style style) : style_(style) {}
  virtual ~Printer() = default;

 protected:
  // Of values. An f16 is held as its bits.
  virtual std::string type_name(ir::Type type) const = 0;
  virtual std::string literal_suffix(ir::Type type) const = 0;
  // The first that has a function wins. After them come those of common_functions.cc.
  virtual std::vector<std::span<const Function>> function_tables() const = 0;
  // For one that is in no table.
  virtual std::string default_function(absl::string_view name, ir::Type /*type*/) const {
    return std::string(name);
  }
  // A chance to expand more of a helper's text.
  virtual std::string expand_more(std::string text, ir::Type /*type*/) const { return text; }

  // `type` is an integer of 32 or 64 bits.
  virtual Text position(ir::Position which, int axis, ir::Type type) = 0;
  virtual Text pointer(const ir::Expr& expr) = 0;
  virtual Text load(const ir::Stmt& stmt) = 0;
  virtual std::string store(const ir::Stmt& stmt) = 0;
  virtual Text atomic(const ir::Stmt& stmt) = 0;
  virtual std::string barrier(const ir::Barrier& stmt) = 0;
  virtual std::string fence(const ir::Fence& stmt) = 0;
  // The languages that lack these never see them.
  virtual Text warp(const ir::Warp& /*node*/) { return {}; }
  virtual Text matrix(const ir::Stmt& /*stmt*/) { return {}; }
  // How many of the first statements it has one line for, and that. None of them writes a variable
  // that is read elsewhere.
  virtual std::pair<size_t, std::string> joint_statement(std::span<const ir::Stmt> /*rest*/) {
    return {};
  }
  virtual Text assembly(const ir::ExprNode& /*node*/) { return {}; }
  // By default, the function that is named like "dot_i8", for the operands' type.
  virtual Text packed(const ir::ExprNode& node);
  // For the runs of vector_accesses.h, where views are aligned: such as "float4", and ".y".
  virtual std::string vector_type(ir::Type part, size_t count) = 0;
  virtual std::string vector_part(size_t index) const { return {'.', "xyzw"[index]}; }
  virtual Text load_vector(const ir::Stmt& first, size_t count) = 0;
  virtual std::string store_vector(const ir::Stmt& first, size_t count, const Text& value) = 0;
  virtual std::string unroll_hint(uint32_t factor) const = 0;
  virtual std::string declaration_of(ir::Type type) const { return type_name(type); }

  // Expands the optional operations that the tables lack.
  ir::Kernel legalise(ir::Kernel kernel) const;
  // Starts on a kernel whose operations are widened. It must outlive the printing.
  void begin(const ir::Kernel& kernel, LaunchFacts facts);
  const ir::Kernel& kernel() const { return *kernel_; }
  const std::string& variable_name(ir::VarId id) const { return variables_[id]; }
  const std::string& array_name(ir::ArrayId id) const { return arrays_[id]; }
  ir::Range range_of(const ir::Expr& expr) { return ranges_->of(expr); }

  // Indented by one level.
  std::string body();
  // All that have been used, each after those that it calls.
  const std::string& helpers() const { return helpers_; }
  void add_helper(const std::string& text);

  Text expression(const ir::Expr& expr);
  Text hidden(const ir::Expr& expr);
  // For an operand whose operation the hardware computes otherwise than a compiler would.
  Text unfoldable(const ir::Expr& expr);
  // Of a packed operation. Its floats are not folded.
  std::vector<Text> packed_operands(const ir::ExprNode& node);
  Text atomic_operand(const ir::Expr& value);
  Text cast(ir::Type type, const Text& value) const;
  Text integer(ir::Type type, ir::Bits bits) const;
  std::string function(absl::string_view name, ir::Type type);

  // A line for the top of a kernel, which says what it is and needs.
  static std::string heading(const ir::Kernel& kernel);

 private:
  // print_expressions.cc
  Text constant(const ir::ExprNode& node);
  Text real(ir::Type type, ir::Bits bits);
  Text hidden(ir::Type type, const Text& value);
  bool hides_float_from(const ir::Expr& bits) const;
  Text conversion(ir::Type to, const ir::Expr& value);
  Text reinterpretation(ir::Type to, const ir::Expr& value);
  Text operation(const ir::Expr& expr);
  Text arithmetic(const ir::Expr& expr, bool as_unsigned);
  Text division(const ir::Expr& expr);
  Text extreme(const ir::Expr& expr);
  std::optional<std::string> variant_of(absl::string_view name, const ir::ExprNode& node) const;
  Text math(const ir::ExprNode& node);
  Text library_call(const ir::ExprNode& node);
  Text operand(const ir::ExprNode& node, size_t index);
  Text call_with_operands(absl::string_view name, const ir::ExprNode& node);
  bool needs_unsigned(const ir::Expr& expr);

  // print_statements.cc
  void place_declarations();
  void print(const ir::Body& body, int depth);
  void line(int depth, absl::string_view text);
  void print_vector(std::span<const ir::Stmt> parts, int depth);
  bool declare_before(const ir::Stmt& stmt, int depth);
  void assign(ir::VarId id, const Text& value, int depth, bool declares);
  void print(const ir::Stmt& stmt, int depth, bool declares);
  void print_branch(const ir::If& branch, int depth, absl::string_view opening);

  // print_functions.cc
  const Function* find(absl::string_view name, ir::Type type) const;
  std::string expand(const Function& helper, ir::Type type);

  const Style style_;
  std::string helpers_;
  absl::flat_hash_set<std::string> added_helpers_;

  const ir::Kernel* kernel_ = nullptr;
  std::optional<Ranges> ranges_;
  std::optional<Breaks> breaks_;
  std::optional<Inputs> inputs_;
  bool hides_made_floats_ = false;  // Those that are made of an integer.
  std::vector<std::string> variables_;
  std::vector<std::string> arrays_;
  std::vector<bool> is_needed_;  // By variable. An atomic's result may not be.
  absl::flat_hash_map<const ir::Stmt*, std::vector<ir::VarId>> declared_before_;
  bool joins_vectors_ = false;
  int vector_count_ = 0;
  std::string out_;
};

std::span<const Function> common_functions();
// For a driver that splits fma, and has no doubles. It needs 64-bit integers.
std::span<const Function> integer_fma_functions();

}  // namespace sarek::backends::source

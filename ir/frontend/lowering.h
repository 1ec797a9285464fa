// Lowers one kernel from Clang's AST. Helpers are inlined, and every pointer value is generic. Each
// struct and vector starts out as a private array, which settle_memory() then takes apart.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/ExprCXX.h"
#include "ir/frontend/builder.h"
#include "ir/frontend/draft.h"
#include "ir/frontend/entered_statements.h"
#include "ir/frontend/fast_math.h"
#include "ir/frontend/unsupported.h"

namespace sarek::ir::frontend {

// A built-in is defined in library.h, which this parse did not include.
struct NeedsLibrary {};

// A function that is to be inlined has an error, so Clang may have dropped a part of it.
struct ReachesError {
  const clang::FunctionDecl* function;
};

// What an lvalue designates: memory at `address`, or else `variable`.
struct Place {
  clang::QualType type;
  Expr address = nullptr;
  VarId variable = 0;
  const void* owner = nullptr;       // The declaration or temporary that a variable stands for.
  uint32_t alignment = 0;            // Within a packed struct. Otherwise 0.
  std::vector<uint32_t> lanes = {};  // Of a swizzle of the vector at `address`.
  uint32_t first_bit = 0;
  uint32_t bits = 0;                // Of a bit-field. Otherwise 0.
  bool presumes_alignment = false;  // See kPresumed.
};

// Nothing unless it is one of OpenCL's images, of a kind that Sarek has.
std::optional<ImageArgument> image_argument(clang::QualType type);

// The functions whose addresses a unit's device code takes. Only they can be behind a pointer.
std::vector<const clang::FunctionDecl*> find_pointer_targets(const clang::ASTContext& context);

struct LoweringOptions {
  bool has_library;
  FastMath fast_math;
  bool has_fma = true;
  std::function<bool(const clang::FunctionDecl&)> has_error = nullptr;
  // These are for linked units. The first may bring the definition of a function or variable from
  // another. The second tells apart the variables that each unit has to itself.
  std::function<void(const clang::NamedDecl&)> fetch_definition = nullptr;
  std::function<int(const clang::VarDecl&)> unit_of = nullptr;
  // They are found when a kernel first needs them, for all that share these options.
  using Targets = std::optional<std::vector<const clang::FunctionDecl*>>;
  std::shared_ptr<Targets> pointer_targets = std::make_shared<Targets>();
};

class Lowering {
 public:
  // These throw Unsupported. The first also throws NeedsLibrary or ReachesError, and gives a draft.
  static Kernel lower(const clang::FunctionDecl& function, const LoweringOptions& options);
  // Only its parameters.
  static Kernel signature(const clang::FunctionDecl& function);
  static ModuleVariable module_variable(const clang::VarDecl& declaration,
                                        const LoweringOptions& options = {});

  static std::string name_of_variable(const clang::VarDecl& declaration,
                                      const LoweringOptions& options);
  // With a template's arguments.
  static std::string name_of(const clang::NamedDecl& declaration);

 private:
  using Owners = absl::flat_hash_set<const void*>;

  // Deeper expressions are cut into statements, which keeps every pass's recursion shallow.
  static constexpr int kMaxExpressionDepth = 48;

  // One scalar of an object.
  struct Leaf {
    int64_t offset;
    Type type;
    bool starts_pair = false;  // See kPair. Of a piece: it is the whole pair.
  };

  // Of an assignment or an increment.
  struct Update {
    std::optional<Place> target;  // None for a choice between bit-fields.
    Expr value;
  };

  // The first bytes of a row of objects. The last one may be cut.
  struct Span {
    clang::QualType type;
    int64_t bytes;
    bool has_padding;     // Whether the bytes between the scalars belong to it.
    bool is_raw = false;  // The type is only a word's.
  };
  using Places = std::vector<Place>;
  using Step = absl::FunctionRef<void(const Places&, const std::vector<Leaf>&)>;

  // What a module's variable starts as.
  struct Section {
    ModuleVariable variable;
    bool is_immutable;
    bool has_foreign_address = false;  // One that was made from an integer.
  };
  struct Image {
    Section object;
    Section literals;  // The strings and other nameless objects that it points to. Often empty.
    std::vector<const clang::VarDecl*> targets = {};  // The named ones.
  };
  class Encoder;

  // An object that has yet to be destroyed.
  struct Cleanup {
    Place object;
    bool is_temporary;
    Expr exists = nullptr;  // A variable, if only one arm of a branch makes it.
    const clang::VarDecl* variable = nullptr;
  };
  // Where a break, a continue or a goto leads.
  struct Jump {
    Label label = 0;
    size_t cleanups = 0;   // How many are still pending there.
    Expr entry = nullptr;  // A variable that must be given this number, on the way into a loop.
    uint32_t number = 0;
  };
  using Statements = llvm::ArrayRef<const clang::Stmt*>;

  // A function that is being inlined, or the kernel itself.
  struct Frame {
    const clang::FunctionDecl* function;
    std::optional<Label> end = std::nullopt;  // None for the kernel.
    std::optional<Place> result = std::nullopt;
    bool returns_address = false;
    Expr self = nullptr;  // `this`, or a lambda's closure.
    size_t cleanups = 0;  // Those of its callers.
    std::vector<std::optional<Bits>> known_arguments = {};
  };

  // While it lives, statements get the location of one AST node. It also bounds the recursion.
  class Visit {
   public:
    Visit(Lowering& lowering, clang::SourceLocation where);
    ~Visit();
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

   private:
    Lowering& lowering_;
    Location outer_location_;
  };

  Lowering(clang::ASTContext& context, Owners& in_memory, LoweringOptions options = {})
      : context_(context), in_memory_(in_memory), options_(std::move(options)) {
    out_.has_fma = options_.has_fma;
  }

  static const clang::Expr* unwrap(const clang::Expr* expr);
  static bool is_object(clang::QualType type) {
    return type->isRecordType() || type->isArrayType();
  }

  static bool is_shared(const clang::VarDecl& declaration);
  bool is_wide(clang::QualType type) const;  // An integer of 128 bits.
  bool has_components(clang::QualType type) const { return type->isVectorType() || is_wide(type); }

  // lowering.cc: the kernel, types and storage.
  Kernel kernel(const clang::FunctionDecl& function);
  void add_parameter(const clang::ParmVarDecl& parameter);
  void copy_parameter(const clang::ParmVarDecl& parameter, VarId& next);
  std::optional<Type> pointee_of(clang::QualType pointer) const;
  [[noreturn]] void refuse(const std::string& construct) const;
  [[noreturn]] void refuse_undefined(const char* kind, const clang::NamedDecl& declaration) const;
  std::optional<Type> scalar_type(clang::QualType type) const;
  Type type_of(clang::QualType type) const;
  int64_t size_of(clang::QualType type) const;
  int64_t alignment_of(clang::QualType type) const;  // 1 for an incomplete one.
  uint32_t checked_alignment(const std::string& name, int64_t alignment) const;
  void align(ArrayId id, int64_t alignment);  // Only ever raises it.
  Place allocate(const void* owner, const std::string& name, clang::QualType type);
  Place allocate(const clang::VarDecl& declaration);
  Place allocate_array(const void* owner, const std::string& name, clang::QualType type,
                       AddressSpace space);
  void declare(const clang::VarDecl& declaration);
  Place place_of(const clang::DeclRefExpr& reference);
  Place bind_reference(const clang::Expr& referent);
  Expr address_of(const Place& place);
  uint32_t alignment_at(const Place& place, int64_t distance) const;
  MemoryAttributes attributes_at(const Place& place, int64_t distance, Type type) const;
  Expr read(const Place& place);
  void write(const Place& place, const Expr& value);

  // lower_constants.cc: what is known of variables after inlining.
  bool never_changes(const clang::VarDecl& variable);
  void initialise_variable(const clang::VarDecl& variable, const Place& place,
                           const clang::Expr& initialiser);
  const clang::StringLiteral* literal_in(const clang::Expr* expr) const;

  // lower_destructors.cc
  static bool needs_destruction(clang::QualType type);
  void destroy(const Place& object);
  void destroy_later(const Place& object, const clang::VarDecl* variable);
  void destroy_down_to(size_t count, const clang::VarDecl* spared = nullptr);
  void scope(absl::FunctionRef<void()> contents);
  void full_expression(absl::FunctionRef<void()> contents);
  Expr full_condition(const clang::Expr* expr);

  // lower_jumps.cc
  void note_entered_statements(const clang::FunctionDecl& function);
  std::vector<const clang::LabelDecl*> labels_of(const clang::Stmt* stmt) const;
  std::vector<size_t> ends_of_loops(Statements parts) const;
  Expr is_entering(const clang::Stmt* stmt) const;  // Null if no goto leads into it.
  void pass_label(const clang::LabelStmt& stmt);
  void jump(const Jump& target);
  void go_to(const clang::GotoStmt& stmt);
  void sequence(Statements parts);
  void labelled_sequence(Statements parts);
  void loop_of_gotos(Statements parts, const Expr& entry,
                     absl::FunctionRef<void(const clang::Stmt*)> lower_part);

  // lower_wide_integers.cc. A value is two u64s, the low one first.
  Operands widened(const clang::Expr& expr);
  Operands wide_cast(const clang::CastExpr& expr);
  Operands wide_unary(const clang::UnaryOperator& expr);
  Operands wide_binary(const clang::BinaryOperator& expr);
  Expr from_wide(const Operands& whole, clang::QualType from, Type to);
  Expr compare_wide(const clang::BinaryOperator& expr);

  // lower_attributes.cc
  void read_attributes(const clang::FunctionDecl& function);

  // lower_objects.cc: structs, unions and arrays.
  const clang::RecordDecl& record_of(clang::QualType type) const;
  void add_leaves(clang::QualType type, int64_t start, std::vector<Leaf>& leaves) const;
  std::vector<Leaf> leaves_of(clang::QualType type) const;
  std::optional<Type> only_leaf_of(clang::QualType type) const;
  Place part_of(const Place& whole, int64_t distance, clang::QualType type) const;
  Place field_of(const Place& whole, const clang::FieldDecl& field) const;
  Expr read_bits(const Place& field);
  Expr narrowed(const Place& target, const Expr& value) const;
  void write_bits(const Place& field, const Expr& value);
  Place byte_of(const Place& field, int bit) const;
  Place base_of(const Place& whole, clang::QualType base) const;
  Place through_bases(const clang::CastExpr& cast, Place object) const;
  Place member(const clang::MemberExpr& expr);
  Place materialise(const clang::Expr& expr);
  void initialise(const Place& place, const clang::Expr& initialiser);
  void initialise_field(const Place& whole, const clang::FieldDecl& field,
                        const clang::Expr& initialiser);
  void initialise_parts(const Place& place, llvm::ArrayRef<const clang::Expr*> parts,
                        const clang::Expr* filler, const clang::FieldDecl* alternative);
  void for_each_element(const Place& array, uint64_t first,
                        absl::FunctionRef<void(const Place&)> action);
  bool any_part(clang::QualType type, absl::FunctionRef<bool(clang::QualType)> predicate) const;
  bool holds_pointers(clang::QualType type) const;
  void note_punning(clang::QualType type, clang::QualType other = {});
  void note_address_of_member(const clang::Expr* expr);
  void mark_unpunned_arrays();

  // lower_bytes.cc
  int64_t data_size_of(clang::QualType type) const;
  clang::QualType word_type(uint64_t multiple) const;
  std::vector<Leaf> pieces_of(const Span& span) const;
  Place bytes_at(const Place& whole, int64_t distance) const;
  Place byte_at(const Place& block, const Expr& index);
  static Expr address_of(const Place& whole, const Leaf& leaf);
  MemoryAttributes attributes_at(const Place& whole, const Leaf& leaf) const;
  void store(const Place& whole, const Leaf& leaf, const Expr& value);
  void walk(Span span, const Places& starts, Step step);
  void copy_span(const Span& span, const Place& to, const Place& from);
  void zero_span(const Span& span, const Place& to);
  void copy(const Place& to, const Place& from);
  void zero(const Place& place);
  Place reinterpreted(const clang::Expr& operand, clang::QualType type);
  Place block_at(const clang::Expr& argument);
  clang::QualType element_of(const Place& block, int64_t bytes) const;
  Expr size_argument(const clang::CallExpr& expr);
  Expr copy_bytes(const clang::CallExpr& expr, bool may_overlap);
  Expr fill_bytes(const clang::CallExpr& expr);
  Expr compare_bytes(const clang::CallExpr& expr);

  // lower_vectors.cc: OpenCL's. A scalar counts as a vector of one.
  Operands components(const clang::Expr* expr);
  Operands read_components(const Place& place);
  void write_components(const Place& place, Operands values);
  Place swizzle(const clang::ExtVectorElementExpr& expr);
  Operands vector_cast(const clang::CastExpr& expr);
  Operands vector_unary(const clang::UnaryOperator& expr);
  Operands vector_binary(const clang::BinaryOperator& expr);
  Operands vector_choice(const clang::ConditionalOperator& expr);

  // lower_globals.cc
  Place global(const clang::VarDecl& declaration);
  Place string_constant(const clang::StringLiteral& literal);
  Place storage_of(const clang::VarDecl& declaration);
  Place texture_reference(const clang::VarDecl& declaration);
  Place copy_of_constant(const clang::VarDecl& declaration, std::string bytes);
  Expr supplied(const std::string& key, const std::string& name, Parameter parameter);
  Expr supplied(Section section, const std::string& name, std::optional<Type> pointee);
  void keep_escaping_constants();

  // lower_initialisers.cc
  std::string variable_name(const clang::VarDecl& declaration) const;
  Image image_of(const clang::VarDecl& declaration) const;

  // lower_statements.cc
  void statement(const clang::Stmt* stmt);
  void branch(const clang::IfStmt& stmt);
  void loop(const clang::Stmt* declaration, const clang::Expr* test,
            std::initializer_list<const clang::Stmt*> body, const clang::Expr* step,
            bool tests_first);
  void switch_on(const clang::SwitchStmt& stmt);
  void return_from(const clang::ReturnStmt& stmt);

  // lower_assembly.cc
  FastMath fast_math_at(const clang::Expr& expr) const;
  void assembly_statement(const clang::GCCAsmStmt& stmt);
  void opaque_assembly(const std::string& text, const Operands& operands, const Places& outputs);

  // lower_expressions.cc
  Expr value(const clang::Expr* expr);  // Null for void. Reads an lvalue.
  Expr sequenced_before(const clang::Expr& first, const clang::Expr& second);
  Expr condition(const clang::Expr* expr);
  Place place(const clang::Expr* expr);
  Place place_after_cast(const clang::CastExpr& expr);
  void discard(const clang::Expr* expr);
  Expr compute(const clang::Expr& expr);
  const clang::Expr* all_but_result(const clang::StmtExpr& expr);
  Expr constant_value(const clang::APValue& known, clang::QualType type) const;
  Expr folded(const clang::Expr& expr) const;
  std::optional<Position> position_named_by(const clang::Expr& expr) const;
  Expr cast(const clang::CastExpr& expr);
  Expr unary_operator(const clang::UnaryOperator& expr);
  Expr binary_operator(const clang::BinaryOperator& expr);
  Expr apply(const clang::BinaryOperator& expr, Expr left, Expr right);
  Expr move_pointer(const clang::BinaryOperator& expr, bool subtracts, Expr left, Expr right) const;
  Expr contracted(const clang::BinaryOperator& expr, bool subtracts, const Expr& left,
                  const Expr& right) const;
  Update update(const clang::Expr& lvalue, absl::FunctionRef<Expr(const Place&)> change);
  Update assign(const clang::BinaryOperator& expr);
  Update increment(const clang::UnaryOperator& expr);
  Expr choose(const Expr& test, absl::FunctionRef<Expr()> if_true,
              absl::FunctionRef<Expr()> if_false);

  // lower_calls.cc. A call puts its result into `result`, if there is one. That is a pointer, if it
  // `wants_address` of what a returned reference refers to.
  void call(const clang::CallExpr& expr, const std::optional<Place>& result,
            bool wants_address = false);
  const clang::FunctionDecl* definition_of(const clang::FunctionDecl& function) const;
  void call_function(const clang::FunctionDecl& function, const clang::CallExpr& expr,
                     const std::optional<Place>& result, bool wants_address);
  Expr address_of(const clang::FunctionDecl& function) const;
  Expr scalar_call(const clang::CallExpr& expr, bool wants_address);
  void construct(const Place& place, const clang::CXXConstructExpr& expr);
  void invoke(Frame frame, llvm::ArrayRef<const clang::Expr*> arguments,
              absl::FunctionRef<Expr()> find_self);
  void inline_body(Frame frame);
  void inherit_constructor(const Place& place, const clang::CXXInheritedCtorInitExpr& expr);
  Expr construct_in_place(const clang::CXXNewExpr& expr);
  void initialise_members(const clang::CXXConstructorDecl& constructor, const Place& object);
  Expr self();
  std::optional<Place> capture(const clang::ValueDecl* variable);

  // lower_intrinsics.cc: the functions that have no body. They give no component for void.
  bool is_intrinsic(const clang::FunctionDecl* callee) const;  // Which may be null.
  Operands intrinsic(const clang::FunctionDecl& callee, const clang::CallExpr& expr);
  std::optional<Expr> from_library(const std::string& name, const Operands& arguments);
  Expr text_id(const clang::Expr* expr, std::vector<std::string>& texts);
  bool is_literal_choice(const clang::Expr* expr) const;
  void print(const clang::CallExpr& expr);
  void fail(const std::string& what);
  void append_message(bool is_failure, const std::string& format,
                      const std::vector<Operands>& arguments, std::vector<std::string> texts);

  clang::ASTContext& context_;
  Owners& in_memory_;  // The scalars whose address is taken.
  const LoweringOptions options_;
  Builder out_;
  absl::flat_hash_map<const clang::ValueDecl*, Place> places_;
  absl::flat_hash_map<VarId, Expr> constants_;  // Of the variables that never change.
  absl::flat_hash_map<VarId, const clang::StringLiteral*> literals_;  // Likewise.
  // By function: the variables that it does more with than read.
  absl::flat_hash_map<const clang::Decl*, absl::flat_hash_set<const clang::Decl*>> changing_;
  mutable absl::flat_hash_map<Bits, const clang::FunctionDecl*> functions_;  // By address.
  absl::flat_hash_map<const clang::LabelDecl*, Jump> labels_;  // Those in the open scopes.
  EnteredStatements entered_;
  // For their labels: a variable that holds from a goto until its label is reached.
  absl::flat_hash_map<const clang::LabelDecl*, Expr> sought_;
  absl::flat_hash_set<const clang::FunctionDecl*> searched_for_entries_;
  std::vector<Cleanup> cleanups_;
  int expression_nesting_ = 0;  // The builder's, where the innermost full expression began.
  absl::flat_hash_map<const clang::OpaqueValueExpr*, Place> opaque_values_;
  absl::flat_hash_map<const void*, ArrayId> arrays_;
  std::vector<std::pair<VarId, Parameter>> supplied_;
  absl::flat_hash_map<std::string, size_t> supplied_by_key_;
  absl::flat_hash_map<const clang::VarDecl*, Place> globals_;
  Body prologue_;  // Fills the copies of constants.
  std::vector<std::pair<ArrayId, clang::QualType>> private_objects_;  // Those with pointers.
  absl::flat_hash_set<const clang::Type*> punned_types_;  // Also accessed as another type.
  bool points_into_packed_ = false;  // Some pointer may be less aligned than its type says.
  // Clang's evaluator may take a million steps, and a helper is lowered at each of its calls.
  mutable absl::flat_hash_map<const clang::Expr*, Expr> folded_;
  absl::flat_hash_map<const clang::Expr*, Expr> evaluated_;  // Arguments of calls through pointers.
  std::vector<Frame> frames_;
  Jump break_;
  Jump continue_;
  uint32_t unroll_ = 0;  // For the loop that is lowered next.
  int depth_ = 0;
};

}  // namespace sarek::ir::frontend

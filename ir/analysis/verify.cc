#include "ir/analysis/verify.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "ir/fold.h"
#include "ir/library_calls.h"
#include "ir/ptx.h"
#include "ir/warp_opcode.h"

namespace sarek::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel) {}

  absl::Status run() {
    check_declarations();
    if (status_.ok()) check(kernel_.body, 0);
    return status_;
  }

 private:
  bool require(bool holds, absl::string_view problem) {
    if (!holds && status_.ok()) {
      status_ = absl::InvalidArgumentError(absl::StrCat(
          kernel_.place(location_), ": invalid IR in kernel '", kernel_.name, "': ", problem));
    }
    return holds;
  }

  void check_declarations() {
    if (!require(kernel_.parameters.size() <= kernel_.variables.size(),
                 "a parameter has no variable")) {
      return;
    }
    for (VarId id = 0; id < kernel_.parameters.size(); ++id) {
      const Type type = kernel_.variables[id].type;
      const std::optional<Type> pointee = kernel_.parameters[id].pointee;
      require(!type.is_pointer() || type.space == AddressSpace::kGlobal ||
                  type.space == AddressSpace::kConstant,
              "a pointer parameter must point to global or constant memory");
      require(!pointee || (type.is_pointer() && pointee->is_number()),
              "only a pointer has a pointee, which is a number");
      check_role(id);
    }
    for (const Array& array : kernel_.arrays) {
      require(array.space == AddressSpace::kShared ||
                  (array.space == AddressSpace::kPrivate && !array.is_dynamic()),
              "an array must be shared, or private with a size");
      require(array.element.is_number(), "an array must hold numbers");
      require(std::has_single_bit(array.alignment) && array.alignment <= Array::kMaxAlignment,
              "an array's alignment must be a power of two, and at most 4096");
      require(array.count <= kMaxArrayBytes / array.element.size(), "an array exceeds 1 GiB");
    }
  }

  void check_role(VarId id) {
    const Parameter& parameter = kernel_.parameters[id];
    const Parameter none;
    const Parameter& previous = id > 0 ? kernel_.parameters[id - 1] : none;
    const Type type = kernel_.variables[id].type;
    require(parameter.is_supplied() || !previous.is_supplied(),
            "the parameters that the runtime supplies must come last");
    std::visit(
        Overloaded{
            [](std::monostate) {},
            [&](const Field& field) {
              const Field* before = previous.as<Field>();
              require(
                  uint64_t{field.offset} + type.size() <= field.whole_bytes &&
                      std::has_single_bit(field.whole_alignment) &&
                      (field.offset == 0 || (before != nullptr && before->offset < field.offset &&
                                             before->whole_bytes == field.whole_bytes)),
                  "fields must ascend from offset 0, within their struct");
            },
            [&](SharedOffset start) {
              require(type == kU32, "an offset into shared memory is a u32");
              require(std::has_single_bit(start.alignment) &&
                          start.alignment >= SharedOffset::kUnit &&
                          start.alignment <= Array::kMaxAlignment,
                      "an offset's alignment must be a power of two, from 16 to 4096");
            },
            [&](Dimensions) { require(type == kU32, "the number of dimensions is a u32"); },
            [&](const ModuleVariable& variable) {
              require(parameter.constant_bytes == 0 || parameter.constant_bytes == variable.bytes,
                      "a variable in constant memory has two sizes");
              require(type.is_pointer() && variable.contents.size() <= variable.bytes,
                      "a module's variable is a pointer, and holds its contents");
              for (const Relocation& relocation : variable.relocations) check(relocation, variable);
            },
            [&](ImageArgument image) {
              require(type == kU64 && image.dimensions >= 1 && image.dimensions <= 3,
                      "an image is a u64, and has 1 to 3 dimensions");
            },
            [&](SamplerArgument) { require(type == kU32, "a sampler is a u32"); },
            [&](const TextureReference&) { require(type == kU64, "a texture is a u64"); },
            [&](ImagePart part) {
              require(
                  part.handle < id && kernel_.variables[part.handle].type == kU64 &&
                      type == (part.field == ImageField::kTexels ? pointer_to(AddressSpace::kGlobal)
                                                                 : kU32),
                  "a part of an image follows its u64, and is its texels or a u32");
            },
            [&](const Messages&) { require(type.is_pointer(), "messages go through a pointer"); },
            [&](GlobalOffset along) {
              require(type == kU64 && along.axis >= 0 && along.axis < 3,
                      "a global offset is a u64, along an axis");
            }},
        parameter.role);
  }

  void check(const Relocation& relocation, const ModuleVariable& owner) {
    require(owner.bytes >= 8 && relocation.offset <= owner.bytes - 8,
            "an address lies outside its variable");
    require(std::ranges::any_of(kernel_.parameters,
                                [&](const Parameter& parameter) {
                                  const auto* other = parameter.as<ModuleVariable>();
                                  return other != nullptr && other->name == relocation.target;
                                }),
            "a variable starts as the address of one that is no parameter");
  }

  void check_warp(const Warp& warp) {
    require(std::ssize(warp.operands) == arity_of(warp.op),
            "a warp operation has the wrong number of operands");
    for (size_t i = 0; i < warp.operands.size(); ++i) {
      require(warp.operands[i]->type == (warp.op == WarpOp::kBallot && i == 1 ? kBool : kU32),
              "a warp operation takes u32s, and a ballot's condition");
    }
    if (warp.op != WarpOp::kSync) check_target(warp.target, kU32);
  }

  void check_operands(const ExprNode& node, int arity) {
    require(std::ssize(node.operands) == arity, "an operation has the wrong number of operands");
    for (const Expr& operand : node.operands) {
      require(operand->type == node.operands[0]->type, "an operation's operands differ in type");
    }
  }

  void check(const ExprNode& node) {
    const auto type_of = [&](int operand) { return node.operands[operand]->type; };
    switch (node.kind) {
      case ExprKind::kConstant:
        require(!node.type.is_pointer() || node.bits() == 0, "a constant pointer must be null");
        break;
      case ExprKind::kVariable:
        require(node.variable() < kernel_.variables.size() &&
                    kernel_.variables[node.variable()].type == node.type,
                "a variable is undeclared, or read at another type");
        break;
      case ExprKind::kPosition: require(node.axis() < 3, "an axis must be x, y or z"); break;
      case ExprKind::kArray:
        require(node.array() < kernel_.arrays.size() &&
                    kernel_.arrays[node.array()].space == node.type.space,
                "an array is undeclared, or used in another address space");
        break;
      case ExprKind::kOffset:
        require(type_of(0).is_pointer() && type_of(1).is_integer(),
                "offset takes a pointer and an integer");
        require(node.scale() > 0 && node.scale() <= int64_t{1} << 40,
                "an offset's scale must lie between 1 and 2^40");
        break;
      case ExprKind::kConvert:
        require(type_of(0).is_pointer() ? node.type == pointer_to(AddressSpace::kGeneric)
                                        : !node.type.is_pointer(),
                "a pointer converts only to a generic pointer, and only a pointer does");
        break;
      case ExprKind::kBitcast:
        require(node.type.is_pointer()
                    ? node.type.space == AddressSpace::kGlobal && type_of(0) == kU64
                    : node.type.is_number() && node.type.bits() == type_of(0).bits(),
                "bitcast gives a number of its operand's width, or a global_ptr for a u64");
        break;
      case ExprKind::kSelect:
        require(type_of(0).is_bool() && type_of(1) == type_of(2),
                "select takes a bool and two values of one type");
        break;
      case ExprKind::kOperation:
        check_operands(node, arity_of(node.op()));
        if (!accepts(node.op(), type_of(0))) {
          require(false, absl::StrCat(name_of(node.op()), " does not take ", name_of(type_of(0))));
        }
        require(node.accuracy() == Accuracy::kAccurate ||
                    (node.type == kF32 && (node.is(Op::kDiv) || node.is(Op::kSqrt))),
                "of the operations, only div and sqrt of f32 have variants");
        break;
      case ExprKind::kMath:
        check_operands(node, arity_of(node.math()));
        require(node.type == kF32 || node.type == kF64, "math functions take f32 or f64");
        break;
      case ExprKind::kPacked:
        check_operands(node, node.packed().arity());
        require(node.packed().accepts(type_of(0)),
                "a packed operation does not take this packing or this type");
        break;
      case ExprKind::kLibrary:
        require(library_function_arity(*node.text) == std::ssize(node.operands) - 1,
                "no function of the library has this name and this number of arguments");
        require(std::ranges::all_of(node.operands,
                                    [](const Expr& operand) {
                                      return operand->type.is_number() && operand->type.size() >= 4;
                                    }),
                "a function of the library takes and gives numbers of 32 or 64 bits");
        if (!node.text->starts_with("__")) {
          check_operands(node, std::ssize(node.operands));
          require(node.type.is_float(), "this function of the library takes floats");
        }
        break;
      case ExprKind::kAssembly: {
        const auto fits = [](Type type) {
          return type.is_number() && type.size() > 1 && type != kF16;
        };
        require(fits(node.type) &&
                    std::ranges::all_of(node.operands,
                                        [&](const Expr& operand) { return fits(operand->type); }),
                "ptx takes and gives f32, f64 and integers of 16 bits or more");
        require(is_pure_ptx(*node.text), "ptx may only map registers to registers");
        break;
      }
    }
  }

  void check_target(VarId target, Type type) {
    require(target < kernel_.variables.size() && kernel_.variables[target].type == type,
            "a variable is undeclared, or assigned a value of another type");
    require(!kernel_.is_parameter(target), "a parameter is assigned");
  }

  void check_access(const Expr& address, Type type, uint32_t alignment, bool writes) {
    require(address->type.is_pointer(), "an address is not a pointer");
    require(type.is_number(), "memory holds only numbers");
    require(std::has_single_bit(alignment), "an alignment is not a power of two");
    require(!writes || address->type.space != AddressSpace::kConstant,
            "constant memory is written");
  }

  void check_node(const Stmt& stmt) {
    const auto check_condition = [&](const Expr& condition) {
      require(condition->type.is_bool(), "a condition is not a bool");
    };
    stmt.match(
        [&](const Assign& s) { check_target(s.target, s.value->type); },
        [&](const Load& s) {
          check_target(s.target, s.type);
          check_access(s.address, s.type, s.attributes.alignment, false);
        },
        [&](const Store& s) {
          check_access(s.address, s.value->type, s.attributes.alignment, true);
        },
        [&](const Atomic& s) {
          check_target(s.target, s.value->type);
          check_access(s.address, s.value->type, 1, true);
          require(accepts(s.op, s.value->type), "an atomic does not take this type");
          require(s.op == AtomicOp::kCompareExchange
                      ? s.expected && s.expected->type == s.value->type
                      : !s.expected,
                  "compare_exchange, and no other atomic, takes an expected value of its type");
        },
        [&](const If& s) { check_condition(s.condition); },
        [&](const While& s) { check_condition(s.condition); },
        [&](const Block& s) {
          require(labels_.insert(s.label).second, "two blocks have one label");
          require(s.label < Label{1} << 24, "a label exceeds 2^24");
        },
        [&](const Exit& s) {
          require(std::ranges::find(open_, s.label) != open_.end(), "an exit is outside its block");
        },
        [&](const Warp& s) { check_warp(s); },
        [&](const MatrixAccess& s) {
          check_access(s.address, s.type.element(), 1, s.stores);
          require(s.type.is_valid() && s.fragment->type.is_pointer() && s.stride->type == kU32,
                  "a matrix access takes a kind of fragment that wmma has, two pointers and a u32");
        },
        [&](const WarpInstruction& s) {
          const std::optional<WarpOpcode> opcode = WarpOpcode::parse(s.opcode);
          require(opcode && opcode->text() == s.opcode, "that is no instruction of a warp");
          require(
              s.registers->type.is_pointer() &&
                  (opcode && opcode->kind == WarpOpcode::Kind::kLoad) == (s.address != nullptr) &&
                  (!s.address || s.address->type.is_pointer()),
              "an instruction takes a pointer to its registers, and ldmatrix an address");
        },
        [&](const MatrixMultiply& s) {
          require(s.configuration.is_valid() &&
                      std::ranges::all_of(
                          s.fragments,
                          [](const Expr& fragment) { return fragment->type.is_pointer(); }),
                  "a multiply-add takes a configuration that wmma has, and four pointers");
        },
        [](const Return&) {}, [](const Barrier&) {}, [](const Fence&) {});
  }

  void check(const Body& body, int depth) {
    if (!require(depth < kMaxNesting,
                 "statements are nested too deeply: the limit is 1,000 levels"))
      return;
    for (const Stmt& stmt : body) {
      location_ = stmt.location;
      require(location_.line == 0 || location_.file < kernel_.files.size(),
              "a location names an undeclared file");
      for_each_operand(stmt, [&](const Expr& operand) {
        if (!require(operand->depth < kMaxNesting,
                     "an expression is nested too deeply: the limit is 1,000 levels"))
          return;
        for_each<ExprNode>(operand, [&](const ExprNode& node) { check(node); });
      });
      check_node(stmt);
      const auto* block = stmt.as<Block>();
      if (block != nullptr) open_.push_back(block->label);
      for_each_body(stmt, [&](const Body& inner) { check(inner, depth + 1); });
      if (block != nullptr) open_.pop_back();
    }
  }

  const Kernel& kernel_;
  absl::Status status_;
  Location location_;
  absl::flat_hash_set<Label> labels_;
  std::vector<Label> open_;
};

}  // namespace

absl::Status verify(const Kernel& kernel) { return Verifier(kernel).run(); }

}  // namespace sarek::ir

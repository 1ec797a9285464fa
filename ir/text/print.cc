#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/text/text.h"

namespace sarek::ir {
namespace {

std::string quoted(const std::string& text) {
  return absl::StrCat("\"", absl::Utf8SafeCEscape(text), "\"");
}

std::string literal(Type type, Bits bits) {
  if (!type.is_float()) {
    return type.is_signed() ? absl::StrCat(static_cast<int64_t>(bits)) : absl::StrCat(bits);
  }
  const double value = to_double(type, bits);
  if (!std::isfinite(value)) return absl::StrCat("0x", absl::Hex(bits));
  std::array<char, 32> digits{};
  char* const first = digits.data();
  char* const last = first + digits.size();
  // The shortest digits that read back as the same value.
  return {first, type == kF64 ? std::to_chars(first, last, value).ptr
                              : std::to_chars(first, last, static_cast<float>(value)).ptr};
}

class Printer {
 public:
  explicit Printer(std::string& out) : out_(out) {}

  void print(const Kernel& kernel) {
    write("\nkernel ", quoted(kernel.name), " {\n");
    if (const auto [threads, groups] = kernel.bounds; threads != 0)
      write("  launch_bounds ", threads, " ", groups, "\n");
    if (const auto threads = kernel.required_threads)
      write("  required_threads ", absl::StrJoin(*threads, " "), "\n");
    if (kernel.is_cooperative) write("  cooperative\n");
    for (const std::string& file : kernel.files) write("  file ", quoted(file), "\n");
    for (VarId id = 0; id < kernel.variables.size(); ++id) {
      const Variable& declared = kernel.variables[id];
      write(kernel.is_parameter(id) ? "  param %" : "  var %", id, " ", quoted(declared.name), " ",
            name_of(declared.type));
      if (kernel.is_parameter(id)) {
        const Parameter& parameter = kernel.parameters[id];
        if (parameter.pointee)
          write_since(parameter.small_float == SmallFloat::kNone ? 1 : 2, " to ",
                      parameter.element_name(*parameter.pointee));
        if (parameter.is_restrict) write(" restrict");
        if (parameter.constant_bytes != 0) write_since(2, " constant ", parameter.constant_bytes);
        print_role(parameter);
      }
      write("\n");
    }
    for (ArrayId id = 0; id < kernel.arrays.size(); ++id) {
      const Array& array = kernel.arrays[id];
      write(array.space == AddressSpace::kShared ? "  shared @" : "  private @", id, " ",
            quoted(array.name), " ", name_of(array.element), " ", array.count);
      if (array.alignment != 1) write(" align ", array.alignment);
      write("\n");
    }
    print(kernel.body, 1);
    write("}\n");
  }

  int version = 1;  // The oldest that has all that was printed.

 private:
  template <typename... Pieces>
  void write(const Pieces&... pieces) {
    absl::StrAppend(&out_, pieces...);
  }

  template <typename... Pieces>
  void write_since(int first_version, const Pieces&... pieces) {
    version = std::max(version, first_version);
    write(pieces...);
  }

  void print_accuracy(const ExprNode& node) {
    const Accuracy accuracy = node.accuracy();
    if (accuracy != Accuracy::kAccurate)
      write_since(node.kind == ExprKind::kMath && accuracy == Accuracy::kApproximate ? 1 : 2, ".",
                  name_of(accuracy));
  }

  void print_role(const Parameter& parameter) {
    std::visit(Overloaded{[](std::monostate) {},
                          [&](const Field& field) {
                            write(" field ", field.offset, " of ", field.whole_bytes, " align ",
                                  field.whole_alignment);
                          },
                          [&](SharedOffset start) {
                            write(" shared_offset");
                            if (start.alignment != SharedOffset::kUnit)
                              write(" align ", start.alignment);
                          },
                          [&](const ModuleVariable& variable) {
                            write(" variable ", quoted(variable.name), " ", variable.bytes, " ",
                                  quoted(absl::BytesToHexString(variable.contents)));
                            for (const auto& [at, target, addend] : variable.relocations)
                              write("\n    address ", at, " ", quoted(target), " ", addend);
                          },
                          [&](const Messages& messages) {
                            write(messages.are_failures ? " failures" : " output");
                            for (const std::string& text : messages.texts)
                              write("\n    ", quoted(text));
                          },
                          [&](Dimensions) { write(" dimensions"); },
                          [&](ImageArgument image) {
                            write_since(2, " image ", image.dimensions,
                                        image.is_array ? " array" : "");
                          },
                          [&](SamplerArgument) { write_since(2, " sampler"); },
                          [&](const TextureReference& texture) {
                            write_since(2, " texture ", quoted(texture.name));
                          },
                          [&](ImagePart part) {
                            write_since(2, " image_part %", part.handle, " ",
                                        kImageFieldNames[static_cast<int>(part.field)]);
                          },
                          [&](GlobalOffset along) { write(" global_offset ", along.axis); }},
               parameter.role);
  }

  void print(MatrixShape shape) { write(" ", shape.m, " ", shape.n, " ", shape.k); }
  void print_layout(bool is_column_major) { write(is_column_major ? " columns" : " rows"); }

  void print_operands(const Operands& operands, absl::string_view extra = "") {
    write("(");
    const char* separator = "";
    for (const Expr& operand : operands) {
      write(std::exchange(separator, ", "));
      print(*operand);
    }
    write(extra, ")");
  }

  void print(const ExprNode& node) {
    switch (node.kind) {
      case ExprKind::kConstant:
        return write(name_of(node.type), "(", literal(node.type, node.bits()), ")");
      case ExprKind::kVariable: return write("%", node.variable());
      case ExprKind::kPosition:
        return write(name_of(node.position()), ".", std::string(1, "xyz"[node.axis()]),
                     node.takes_offset() ? ".offset" : "");
      case ExprKind::kArray: return write("@", node.array());
      case ExprKind::kOffset:
        write("offset");
        return print_operands(node.operands, absl::StrCat(", ", node.scale()));
      case ExprKind::kConvert: write("convert.", name_of(node.type)); break;
      case ExprKind::kBitcast: write("bitcast.", name_of(node.type)); break;
      case ExprKind::kAssembly: write("ptx.", name_of(node.type), " ", quoted(*node.text)); break;
      case ExprKind::kSelect: write("select"); break;
      case ExprKind::kOperation:
      case ExprKind::kMath:
        write(node.kind == ExprKind::kMath ? name_of(node.math()) : name_of(node.op()));
        print_accuracy(node);
        break;
      case ExprKind::kPacked:
        write_since(2, "packed.", name_of(node.packed().op), ".", name_of(node.packed().packing));
        break;
      case ExprKind::kLibrary:
        write_since(2, "library ", quoted(*node.text));
        print_operands({node.operands.begin(), node.operands.end() - 1});
        write(" else ");
        return print(*node.operands.back());
    }
    print_operands(node.operands);
  }

  void print(MemoryAttributes attributes, Type type) {
    if (std::cmp_not_equal(attributes.alignment, type.size())) {
      write(" align ", attributes.alignment);
    }
    if (attributes.is_volatile) write(" volatile");
    if (attributes.hint != CacheHint::kNone)
      write_since(2, " cache ", kCacheHintNames[static_cast<int>(attributes.hint)]);
  }

  void print_braced(const Body& body, int depth) {
    write(" {\n");
    print(body, depth + 1);
    write(std::string(size_t{2} * depth, ' '), "}");
  }

  void print(const Stmt& stmt, int depth) {
    const auto print_location = [&] {
      const auto [file, line, column] = stmt.location;
      if (line != 0) write(" !", file, ":", line, ":", column);
    };
    bool compound = false;
    const auto open = [&](const Body& body) {
      compound = true;
      print_location();
      print_braced(body, depth);
    };
    stmt.match(
        [&](const Assign& s) {
          write("%", s.target, " = ");
          print(*s.value);
        },
        [&](const Load& s) {
          write("%", s.target, " = load.", name_of(s.type));
          print_operands({s.address});
          print(s.attributes, s.type);
        },
        [&](const Store& s) {
          write("store");
          print_operands({s.address, s.value});
          print(s.attributes, s.value->type);
        },
        [&](const Atomic& s) {
          write_since(s.op >= AtomicOp::kClock ? 2 : 1, "%", s.target, " = atomic.", name_of(s.op));
          if (s.scope != Scope::kDevice) write(".", name_of(s.scope));
          Operands operands = {s.address, s.value};
          if (s.expected) operands.push_back(s.expected);
          print_operands(operands);
        },
        [&](const If& s) {
          write("if ");
          print(*s.condition);
          open(s.then_body);
          if (s.else_body.empty()) return;
          write(" else");
          print_braced(s.else_body, depth);
        },
        [&](const While& s) {
          write("while ");
          print(*s.condition);
          if (s.unroll == While::kUnrollFully) {
            write(" unroll all");
          } else if (s.unroll != 0) {
            write(" unroll ", s.unroll);
          }
          open(s.body);
        },
        [&](const Block& s) {
          write("block ^", s.label);
          open(s.body);
        },
        [&](const Exit& s) { write("exit ^", s.label); }, [&](const Return&) { write("return"); },
        [&](const Barrier& s) {
          if (s.spans_grid) return write_since(2, "barrier.grid");
          write(s.orders_global_memory ? "barrier.global" : "barrier.shared");
        },
        [&](const Warp& s) {
          if (s.op != WarpOp::kSync) write("%", s.target, " = ");
          write_since(is_collective(s.op) ? 2 : 1, "warp.", name_of(s.op));
          print_operands(s.operands);
        },
        [&](const MatrixAccess& s) {
          write(s.stores ? "matrix.store " : "matrix.load ", name_of(s.type.role), " ",
                name_of(s.type.component));
          print(s.type.shape);
          print_layout(s.type.is_column_major);
          print_operands({s.fragment, s.address, s.stride});
        },
        [&](const MatrixMultiply& s) {
          const auto& [shape, factors, addend, result, saturates] = s.configuration;
          write("matrix.multiply_add");
          print(shape);
          write(" ", name_of(factors), " ", name_of(addend), " ", name_of(result),
                saturates ? " saturating" : "");
          for (const bool is_column_major : s.is_column_major) print_layout(is_column_major);
          print_operands({s.fragments.begin(), s.fragments.end()});
        },
        [&](const WarpInstruction& s) {
          write_since(2, "instruction ", quoted(s.opcode));
          print_operands(s.address ? Operands{s.registers, s.address} : Operands{s.registers});
        },
        [&](const Fence& s) {
          write("fence.", name_of(s.scope), s.is_mem_fence ? " mem_fence" : "");
          if (s.copies == Fence::Copies::kCommit) write_since(2, " commit_copies");
          if (s.copies == Fence::Copies::kWait) write_since(2, " await_copies ", s.batches_left);
        });
    if (!compound) print_location();
  }

  void print(const Body& body, int depth) {
    for (const Stmt& stmt : body) {
      write(std::string(size_t{2} * depth, ' '));
      print(stmt, depth);
      write("\n");
    }
  }

  std::string& out_;
};

}  // namespace

std::string print(std::span<const Kernel* const> kernels) {
  std::string text;
  Printer printer(text);
  for (const Kernel* kernel : kernels) printer.print(*kernel);
  return absl::StrCat("sarek_ir ", printer.version, "\n", text);
}

std::string print(const Kernel& kernel) { return print(std::array{&kernel}); }

}  // namespace sarek::ir

#include "backends/cuda/wmma.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "backends/cuda/instructions.h"

namespace sarek::backends::cuda {
namespace {

using ir::Component;

const char* ptx_name(Component component) {
  if (component == Component::kSignedByte) return "s8";
  return component == Component::kInt ? "s32" : ir::name_of(component);
}

std::string ptx_name(ir::MatrixShape shape) {
  return absl::StrCat("m", shape.m, "n", shape.n, "k", shape.k);
}
const char* layout_name(bool is_column_major) { return is_column_major ? "col" : "row"; }

// The outputs of an asm statement are numbered before its inputs, so they must be added first.
class WmmaStatement {
 public:
  // Gives the list of the fragment's registers.
  std::string add(const ir::Fragment& type, const char* pointer, bool is_output) {
    const bool is_float = type.component == Component::kFloat;
    const bool is_double = type.component == Component::kDouble;
    std::vector<std::string> numbers;
    for (int i = 0; i < type.element_count() * type.element().size() / (is_double ? 8 : 4); ++i) {
      numbers.push_back(add(is_double  ? "d"
                            : is_float ? "f"
                                       : "r",
                            absl::StrCat("((wmma_",
                                         is_double  ? "double"
                                         : is_float ? "float"
                                                    : "word",
                                         "*)", pointer, ")[", i, "]"),
                            is_output));
    }
    return absl::StrCat("{", absl::StrJoin(numbers, ", "), "}");
  }

  std::string add(const char* constraint, const std::string& value, bool is_output = false) {
    return add_operand(absl::StrCat(is_output ? "\"=" : "\"", constraint, "\"(", value, ")"),
                       is_output);
  }

  std::string add_operand(std::string operand, bool is_output = false) {
    (is_output ? outputs_ : inputs_).push_back(std::move(operand));
    return absl::StrCat("%", outputs_.size() + inputs_.size() - 1);
  }

  Helper finish(const std::string& instruction, const char* parameters,
                const std::vector<std::string>& operands, bool touches_memory) const {
    const std::string name =
        "sarek_" + absl::StrReplaceAll(instruction, {{".sync.aligned", ""}, {".", "_"}});
    return {name,
            absl::StrCat("static __device__ inline void ", name, "(", parameters,
                         ") {\n  asm volatile(\"", instruction, " ", absl::StrJoin(operands, ", "),
                         ";\"\n      : ", absl::StrJoin(outputs_, ", "),
                         "\n      : ", absl::StrJoin(inputs_, ", "),
                         touches_memory ? "\n      : \"memory\"" : "", ");\n}")};
  }

 private:
  std::vector<std::string> outputs_;
  std::vector<std::string> inputs_;
};

}  // namespace

Helper wmma_helper(const ir::MatrixAccess& access) {
  const ir::Fragment& type = access.type;
  const char* role = type.role != ir::Fragment::Role::kAccumulator ? ir::name_of(type.role)
                     : access.stores                               ? "d"
                                                                   : "c";
  WmmaStatement statement;
  std::vector<std::string> operands = {
      statement.add(type, "fragment", !access.stores),
      "[" + statement.add_operand(address_operand(access.address)) + "]",
      statement.add("r", "stride")};
  if (access.stores) std::swap(operands[0], operands[1]);
  return statement.finish(
      absl::StrCat("wmma.", access.stores ? "store." : "load.", role, ".sync.aligned.",
                   layout_name(type.is_column_major), ".", ptx_name(type.shape),
                   state_space_of(access.address), ".", ptx_name(type.component)),
      "char* fragment, char* address, unsigned stride", operands, true);
}

Helper wmma_helper(const ir::MatrixMultiply& product) {
  const auto& [shape, factors, addend, result, saturates] = product.configuration;
  WmmaStatement statement;
  std::vector<std::string> operands;
  for (const char* pointer : {"d", "a", "b", "c"})
    operands.push_back(statement.add(product.type_of(operands.size()), pointer, operands.empty()));
  const std::string factor =
      factors == Component::kHalf ? "" : absl::StrCat(".", ptx_name(factors));
  return statement.finish(
      absl::StrCat("wmma.mma.sync.aligned.", layout_name(product.is_column_major[0]), ".",
                   layout_name(product.is_column_major[1]), ".", ptx_name(shape), ".",
                   ptx_name(result), factor, factor, ".", ptx_name(addend),
                   saturates ? ".satfinite" : ""),
      "char* d, char* a, char* b, char* c", operands, false);
}

int first_architecture_with(const ir::MatrixConfiguration& configuration) {
  if (configuration.factors == Component::kHalf) return 70;
  return configuration.result == Component::kInt ? 72 : 80;
}

}  // namespace sarek::backends::cuda

#include "backends/cuda/tensor_instructions.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "backends/source/vector_accesses.h"
#include "ir/fold.h"
#include "ir/warp_opcode.h"

namespace sarek::backends::cuda {
namespace {

// Of `count` accesses of one kind to neighbouring words.
template <typename Access>
bool is_async_run(std::span<const ir::Stmt> run) {
  for (size_t i = 0; i < run.size(); ++i) {
    const auto* access = run[i].as<Access>();
    if (access == nullptr || access->attributes.hint != ir::CacheHint::kAsync ||
        ir::accessed_type(run[i]) != ir::kU32 ||
        (i != 0 && source::place_in_vector(run[0], run[i]) != static_cast<int>(4 * i)))
      return false;
  }
  return run[0].as<Access>()->attributes.alignment >= 4 * run.size();
}

}  // namespace

bool has_instruction(const ir::WarpInstruction& instruction, const Architecture& architecture) {
  const ir::WarpOpcode opcode = ir::WarpOpcode::parse(instruction.opcode).value();
  const int oldest = opcode.oldest_architecture();
  const int oldest_compiler = oldest == 89 ? (opcode.shape.k == 16 ? 1208 : 1204) : 1108;
  return architecture.sm >= oldest && architecture.nvrtc_version >= oldest_compiler;
}

Helper instruction_helper(const ir::WarpInstruction& instruction) {
  const ir::WarpOpcode opcode = ir::WarpOpcode::parse(instruction.opcode).value();
  const std::array words = opcode.words();
  const int step = opcode.types[0] == "f64" ? 2 : 1;
  std::vector<std::string> lists;
  std::array<std::vector<std::string>, 2> constraints;  // Of results, and of operands.
  std::string before;
  std::string after;
  for (int part = 0, word = 0, number = 0; part < 4 && words[part] != 0; ++part) {
    const bool is_float = opcode.types[part] == "f32";
    std::vector<std::string> names;
    for (const int end = word + words[part]; word < end; word += step, ++number) {
      const std::string own = absl::StrCat("x", number);
      const std::string first = absl::StrCat("r[", word, "]");
      const std::string second = absl::StrCat("r[", word + 1, "]");
      absl::StrAppend(&before, "  ",
                      step == 2  ? "double "
                      : is_float ? "float "
                                 : "unsigned ",
                      own,
                      part == 0   ? ""
                      : step == 2 ? absl::StrCat(" = __hiloint2double(", second, ", ", first, ")")
                      : is_float  ? absl::StrCat(" = __uint_as_float(", first, ")")
                                  : " = " + first,
                      ";\n");
      if (part == 0)
        absl::StrAppend(&after, "  ", first, " = ",
                        step == 2  ? absl::StrCat("__double2loint(", own, "), ", second,
                                                  " = __double2hiint(", own, ")")
                        : is_float ? absl::StrCat("__float_as_uint(", own, ")")
                                   : own,
                        ";\n");
      constraints[part == 0 ? 0 : 1].push_back(absl::StrCat(part == 0 ? "\"=" : "\"",
                                                            step == 2  ? "d"
                                                            : is_float ? "f"
                                                                       : "r",
                                                            "\"(", own, ")"));
      names.push_back(absl::StrCat("%", number));
    }
    lists.push_back(opcode.kind == ir::WarpOpcode::Kind::kTranspose
                        ? names[0]
                        : absl::StrCat("{", absl::StrJoin(names, ", "), "}"));
  }
  const bool loads = instruction.address != nullptr;
  if (loads) {
    lists.push_back(absl::StrCat("[%", words[0], "]"));
    constraints[1].emplace_back("\"r\"((unsigned)__cvta_generic_to_shared(row))");
  }
  const std::string name = "sarek_" + absl::StrReplaceAll(instruction.opcode, {{".", "_"}});
  return {name,
          absl::StrCat("static __device__ inline void ", name, "(char* registers",
                       loads ? ", const char* row" : "",
                       ") {\n  unsigned* const r = (unsigned*)registers;\n", before,
                       "  asm volatile(\"", instruction.opcode, " ", absl::StrJoin(lists, ", "),
                       ";\" : ", absl::StrJoin(constraints[0], ", "), " : ",
                       absl::StrJoin(constraints[1], ", "), loads ? " : \"memory\"" : "", ");\n",
                       after, "}")};
}

size_t async_copy_length(std::span<const ir::Stmt> statements, const std::vector<int>& reads) {
  for (const size_t words : {4, 2, 1}) {
    if (statements.size() < 2 * words) continue;
    const auto loads = statements.first(words);
    const auto stores = statements.subspan(words, words);
    if (!is_async_run<ir::Load>(loads) || !is_async_run<ir::Store>(stores)) continue;
    bool only_copies =
        ir::root_of(stores[0].as<ir::Store>()->address)->type.space == ir::AddressSpace::kShared &&
        ir::root_of(loads[0].as<ir::Load>()->address)->type.space == ir::AddressSpace::kGlobal;
    for (size_t i = 0; i < words; ++i) {
      const ir::VarId id = loads[i].as<ir::Load>()->target;
      only_copies &=
          reads[id] == 1 && ir::equal(stores[i].as<ir::Store>()->value, ir::variable(ir::kU32, id));
    }
    return only_copies ? words : 0;
  }
  return 0;
}

Helper async_copy_helper(size_t bytes) {
  const std::string name = absl::StrCat("sarek_copy_async", bytes);
  return {name, absl::StrCat("static __device__ inline void ", name,
                             "(char* to, const char* from) {\n  asm volatile(\"cp.async.",
                             bytes == 16 ? "cg" : "ca", ".shared.global [%0], [%1], ", bytes,
                             ";\" :: \"r\"((unsigned)__cvta_generic_to_shared(to)), "
                             "\"l\"(__cvta_generic_to_global(from)) : \"memory\");\n}")};
}

}  // namespace sarek::backends::cuda

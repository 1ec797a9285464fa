#include "ir/frontend/host_view.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/frontend/lowering.h"
#include "llvm/Support/Regex.h"

namespace sarek::ir::frontend {
namespace {

struct Instance {
  std::string symbol;
  std::string layout;
};

// By all that tells them apart but their lambdas' numbers. The names have the lambdas' places.
using Instances = std::map<std::string, std::vector<Instance>>;

void describe(clang::QualType type, const clang::ASTContext& context, std::string& layout) {
  if (type->isIncompleteType()) return;
  absl::StrAppend(&layout, " ", context.getTypeSize(type));
  const clang::CXXRecordDecl* record = context.getBaseElementType(type)->getAsCXXRecordDecl();
  if (record == nullptr) return;
  for (const clang::LambdaCapture& capture : record->captures())
    absl::StrAppend(
        &layout, " ",
        capture.capturesVariable() ? capture.getCapturedVar()->getNameAsString() : "this");
  for (const clang::CXXBaseSpecifier& base : record->bases())
    describe(base.getType(), context, layout);
  for (const clang::FieldDecl* field : record->fields())
    describe(field->getType(), context, layout);
}

Instances with_lambdas(const ParsedUnit& unit) {
  const llvm::Regex number("E[0-9]+_");
  Instances all;
  for (const clang::FunctionDecl* kernel : unit.kernels) {
    Instance instance{unit.symbol_of(*kernel), ""};
    if (!kernel->isFunctionTemplateSpecialization() || !absl::StrContains(instance.symbol, "Ul"))
      continue;
    std::string unnumbered = instance.symbol;
    while (number.match(unnumbered)) unnumbered = number.sub("E_", unnumbered);
    for (const clang::ParmVarDecl* parameter : kernel->parameters())
      describe(parameter->getType(), unit.context(), instance.layout);
    all[Lowering::name_of(*kernel) + unnumbered].push_back(std::move(instance));
  }
  // One macro has made those that are left together, and both passes count them in its order.
  for (auto& [key, namesakes] : all)
    std::ranges::sort(namesakes, {},
                      [](const Instance& one) { return std::pair(one.symbol.size(), one.symbol); });
  return all;
}

}  // namespace

void agree_with_host(ParsedUnit& unit, const UnitSource& source) {
  UnitCode& code = unit.code;
  if (std::ranges::none_of(code.files, [](const auto& file) {
        return absl::StrContains(file.second, "__CUDA_ARCH__");
      }))
    return;
  const Instances own = with_lambdas(unit);
  if (own.empty()) return;
  const absl::StatusOr<std::unique_ptr<ParsedUnit>> host =
      ParsedUnit::parse(source, ParsedUnit::kHost);
  if (!host.ok()) return;  // The host's pass will say why.
  Instances theirs = with_lambdas(**host);
  UnitCode renamed;
  for (const auto& [key, namesakes] : own) {
    const std::vector<Instance>& twins = theirs[key];
    for (size_t at = 0; at < namesakes.size(); ++at) {
      auto kernel = code.kernels.extract(namesakes[at].symbol);
      auto name = code.kernel_names.extract(namesakes[at].symbol);
      if (twins.size() != namesakes.size()) continue;
      kernel.key() = name.key() = twins[at].symbol;
      if (twins[at].layout != namesakes[at].layout)
        kernel.mapped() = absl::UnimplementedError(
            absl::StrCat("the argument of kernel '", name.mapped(),
                         "' has other captures, or another order of them, under __CUDA_ARCH__"));
      renamed.kernels.insert(std::move(kernel));
      renamed.kernel_names.insert(std::move(name));
    }
  }
  code.kernels.merge(renamed.kernels);
  code.kernel_names.merge(renamed.kernel_names);
}

}  // namespace sarek::ir::frontend

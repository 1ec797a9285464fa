#include "ir/frontend/declaration.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"

namespace sarek::ir::frontend {
namespace {

std::string spelling_of(clang::QualType type, const clang::ASTContext& context) {
  const std::string name = type.getUnqualifiedType().getAsString(context.getPrintingPolicy());
  return absl::StrReplaceAll(name, {{"unsigned ", "u"},
                                    {"signed ", ""},
                                    {"__read_only ", ""},
                                    {"__write_only ", ""},
                                    {"__read_write ", ""}});
}

Declaration::Parameter declared(const clang::ParmVarDecl& parameter) {
  const clang::ASTContext& context = parameter.getASTContext();
  const clang::QualType type = parameter.getType();
  const std::string name = parameter.getNameAsString();
  if (type->isImageType()) {
    // A typedef may hide both its kind and its access.
    const std::string whole = type.getCanonicalType().getUnqualifiedType().getAsString();
    return {name, spelling_of(type.getCanonicalType(), context),
            absl::StrCat("global ", whole.substr(2, whole.find(' ') - 2))};
  }
  if (type->isSamplerT()) return {name, "sampler_t", ""};
  if (!type->isPointerType()) return {name, spelling_of(type, context), ""};
  const clang::QualType pointee = type->getPointeeType();
  const bool is_constant = pointee.getAddressSpace() == clang::LangAS::opencl_constant;
  return {name, spelling_of(pointee, context) + "*",
          absl::StrCat(is_constant                                                ? "constant"
                       : pointee.getAddressSpace() == clang::LangAS::opencl_local ? "local"
                                                                                  : "global",
                       is_constant || pointee.isConstQualified() ? " const" : "",
                       pointee.isVolatileQualified() ? " volatile" : "",
                       type.isRestrictQualified() ? " restrict" : "")};
}

}  // namespace

Declaration declaration_of(const clang::FunctionDecl& kernel) {
  Declaration declaration;
  for (const clang::ParmVarDecl* parameter : kernel.parameters())
    declaration.parameters.push_back(declared(*parameter));
  std::vector<std::string> attributes;
  const auto add_size = [&](const auto* size) {
    if (size != nullptr)
      attributes.push_back(absl::StrCat(size->getSpelling(), "(", size->getXDim(), ",",
                                        size->getYDim(), ",", size->getZDim(), ")"));
  };
  add_size(kernel.getAttr<clang::ReqdWorkGroupSizeAttr>());
  add_size(kernel.getAttr<clang::WorkGroupSizeHintAttr>());
  if (const auto* hint = kernel.getAttr<clang::VecTypeHintAttr>())
    attributes.push_back(absl::StrCat(
        "vec_type_hint(", spelling_of(hint->getTypeHint(), kernel.getASTContext()), ")"));
  declaration.attributes = absl::StrJoin(attributes, " ");
  return declaration;
}

}  // namespace sarek::ir::frontend

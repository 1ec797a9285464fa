#include "ir/frontend/extension_macros.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "clang/Basic/DiagnosticLex.h"
#include "clang/Lex/Preprocessor.h"
#include "ir/frontend/parse.h"

namespace sarek::ir::frontend {
namespace {

bool names_extension(llvm::StringRef name) {
  return name.starts_with("cl_") || name.starts_with("cles_") || name.starts_with("__cl_clang_") ||
         name.starts_with("__opencl_c_") || name == "__IMAGE_SUPPORT__";
}

bool is_supported(llvm::StringRef name, const DeviceTraits& device) {
  const bool has_double_atomics = device.has_float64 && device.has_int64_atomics;
  const std::pair<llvm::StringRef, bool> known[] = {
      {"cl_clang_storage_class_specifiers", true},
      {"cl_ext_float_atomics", true},
      {"__IMAGE_SUPPORT__", true},
      {"cl_intel_required_subgroup_size", true},
      {"cl_khr_3d_image_writes", true},
      {"cl_khr_byte_addressable_store", true},
      {"cl_khr_integer_dot_product", true},
      {"cl_khr_subgroup_ballot", true},
      {"cl_khr_subgroup_clustered_reduce", true},
      {"cl_khr_subgroup_extended_types", true},
      {"cl_khr_subgroup_non_uniform_arithmetic", true},
      {"cl_khr_subgroup_non_uniform_vote", true},
      {"__opencl_c_3d_image_writes", true},
      {"__opencl_c_images", true},
      {"__opencl_c_integer_dot_product_input_4x8bit", true},
      {"__opencl_c_integer_dot_product_input_4x8bit_packed", true},
      {"__opencl_c_read_write_images", true},
      {"cl_khr_fp16", device.has_float16},
      {"cl_khr_fp64", device.has_float64},
      {"cl_khr_global_int32_base_atomics", true},
      {"cl_khr_global_int32_extended_atomics", true},
      {"cl_khr_int64_base_atomics", device.has_int64_atomics},
      {"cl_khr_int64_extended_atomics", device.has_int64_atomics},
      {"cl_khr_local_int32_base_atomics", true},
      {"cl_khr_local_int32_extended_atomics", true},
      {"cl_khr_subgroup_shuffle", true},
      {"cl_khr_subgroup_shuffle_relative", true},
      {"cl_khr_subgroups", true},
      {"__opencl_c_atomic_order_acq_rel", true},
      {"__opencl_c_atomic_order_seq_cst", true},
      {"__opencl_c_atomic_scope_device", true},
      {"__opencl_c_ext_fp32_global_atomic_add", true},
      {"__opencl_c_ext_fp32_local_atomic_add", true},
      {"__opencl_c_ext_fp64_global_atomic_add", has_double_atomics},
      {"__opencl_c_ext_fp64_local_atomic_add", has_double_atomics},
      {"__opencl_c_fp64", device.has_float64},
      {"__opencl_c_generic_address_space", true},
      {"__opencl_c_int64", device.has_int64},
      {"__opencl_c_program_scope_global_variables", true},
      {"__opencl_c_subgroups", true},
      {"__opencl_c_work_group_collective_functions", true}};
  return std::ranges::count(known, std::pair(name, true)) != 0;
}

class ExtensionMacros final : public clang::PPCallbacks {
 public:
  ExtensionMacros(const DeviceTraits& device, const clang::SourceManager& sources)
      : device_(device), sources_(sources) {}

  void show(bool is_wanted) {
    is_wanted |= !has_left_prelude_;
    if (std::exchange(are_shown_, is_wanted) == is_wanted) return;
    for (clang::IdentifierInfo* name : unsupported_) name->setHasMacroDefinition(is_wanted);
  }

  // From the source's own definition on, a macro is the source's.
  void MacroDefined(const clang::Token& token, const clang::MacroDirective* /*text*/) override {
    clang::IdentifierInfo* name = token.getIdentifierInfo();
    if (!names_extension(name->getName())) return;
    std::erase(unsupported_, name);
    if (!has_left_prelude_ && !is_supported(name->getName(), device_)) unsupported_.push_back(name);
  }

  void MacroUndefined(const clang::Token& token, const clang::MacroDefinition& old,
                      const clang::MacroDirective* /*directive*/) override {
    if (old) std::erase(unsupported_, token.getIdentifierInfo());
  }

  void LexedFileChanged(clang::FileID file, LexedFileChangeReason /*reason*/,
                        clang::SrcMgr::CharacteristicKind /*kind*/, clang::FileID /*previous*/,
                        clang::SourceLocation /*where*/) override {
    const clang::OptionalFileEntryRef entry = sources_.getFileEntryRefForID(file);
    has_left_prelude_ |= entry && entry->getName() == kCommandLineFile;
  }

 private:
  const DeviceTraits device_;
  const clang::SourceManager& sources_;
  std::vector<clang::IdentifierInfo*> unsupported_;
  bool has_left_prelude_ = false;
  bool are_shown_ = true;
};

// Clang would skip it.
class RoundingPragma final : public clang::PragmaHandler {
 public:
  RoundingPragma() : PragmaHandler("SELECT_ROUNDING_MODE") {}

  void HandlePragma(clang::Preprocessor& preprocessor, clang::PragmaIntroducer /*introducer*/,
                    clang::Token& name) override {
    clang::Token mode;
    preprocessor.Lex(mode);
    if (preprocessor.getSpelling(mode) != "rte")
      preprocessor.Diag(name, clang::diag::err_pp_hash_error)
          << "Sarek does not support the pragma SELECT_ROUNDING_MODE";
  }
};

}  // namespace

void hide_unsupported_extensions(const DeviceTraits& device, clang::Preprocessor& preprocessor,
                                 DiagnosticIndex& diagnostic_index) {
  auto macros = std::make_unique<ExtensionMacros>(device, preprocessor.getSourceManager());
  diagnostic_index.on_token = [&own = *macros](bool reaches_parser) { own.show(reaches_parser); };
  preprocessor.addPPCallbacks(std::move(macros));
  preprocessor.AddPragmaHandler("OPENCL", new RoundingPragma);  // It takes ownership.
}

}  // namespace sarek::ir::frontend

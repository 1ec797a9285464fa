#include "jit/cache/stored_translation.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/text/text.h"
#include "jit/cache/digest.h"
#include "jit/cache/entry_format.h"

namespace sarek::jit {

struct StoredKernel {
  std::string name;
  absl::StatusCode code = absl::StatusCode::kOk;
  std::string text;  // The IR, or the error's message.
  bool is_template = false;
  bool is_native = false;
  std::string why_native;
  ir::Declaration declaration;
};

struct StoredTranslation {
  std::map<std::string, std::string> digests;  // Of the files' states.
  std::vector<StoredKernel> kernels;
  ir::NativeCode native;
  ir::Translation rest;  // Without kernels and files.
};

// A new member stops these bindings from compiling, so that it cannot be left out.
auto members_of(ir::DeviceTraits& traits, EntryFormat /*tag*/) {
  auto& [a, b, c, d, e, f, g] = traits;
  return std::tie(a, b, c, d, e, f, g);
}
auto members_of(ir::Source& source, EntryFormat /*tag*/) {
  auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = source;
  return std::tie(a, b, c, d, e, f, g, h, i, j, k, l, m, n);
}
auto members_of(ir::NativeCode& code, EntryFormat /*tag*/) {
  auto& [a, b, c, d] = code;
  return std::tie(a, b, c, d);
}
auto members_of(ir::Relocation& relocation, EntryFormat /*tag*/) {
  auto& [a, b, c] = relocation;
  return std::tie(a, b, c);
}
auto members_of(ir::ModuleVariable& variable, EntryFormat /*tag*/) {
  auto& [a, b, c, d] = variable;
  return std::tie(a, b, c, d);
}
auto members_of(ir::Translation& translation, EntryFormat /*tag*/) {
  auto& [kernels, a, b, c, d, e, files] = translation;
  return std::tie(a, b, c, d, e);
}
auto members_of(ir::Declaration::Parameter& parameter, EntryFormat /*tag*/) {
  auto& [a, b, c] = parameter;
  return std::tie(a, b, c);
}
auto members_of(ir::Declaration& declaration, EntryFormat /*tag*/) {
  auto& [a, b] = declaration;
  return std::tie(a, b);
}
auto members_of(StoredKernel& kernel, EntryFormat /*tag*/) {
  auto& [a, b, c, d, e, f, g] = kernel;
  return std::tie(a, b, c, d, e, f, g);
}
auto members_of(StoredTranslation& stored, EntryFormat /*tag*/) {
  auto& [a, b, c, d] = stored;
  return std::tie(a, b, c, d);
}

namespace {

bool reads_the_clock(absl::string_view text) {
  return absl::StrContains(text, "__TIME__") || absl::StrContains(text, "__TIMESTAMP__") ||
         absl::StrContains(text, "__DATE__");
}

bool is_still(const std::string& path, const std::string& digest) {
  const std::optional<std::string> state = ir::state_of_file(path);
  return state && digest_of({*state}) == digest;
}

}  // namespace

std::optional<std::string> translation_key(const ir::Source& source, const std::string& instance) {
  if (build_id().empty()) return std::nullopt;
  return digest_of({build_id(), "translation", write_entry(source), instance});
}

std::optional<std::string> store_translation(const ir::Source& source,
                                             const ir::Translation& translation) {
  if (reads_the_clock(write_entry(source))) return std::nullopt;
  StoredTranslation stored{.digests = {}, .kernels = {}, .native = {}, .rest = translation};
  for (const auto& [path, state] : translation.files) {
    // The state was taken just before Clang read the file, which may have changed in between.
    if (!state || reads_the_clock(*state) || ir::state_of_file(path) != state) return std::nullopt;
    stored.digests[path] = digest_of({*state});
  }
  for (const auto& [name, kernel, is_template, declaration] : translation.kernels) {
    const bool is_native = kernel.ok() && kernel->native;
    if (is_native) stored.native = *kernel->native;
    stored.kernels.push_back(
        {name, kernel.status().code(),
         kernel.ok() ? ir::print(*kernel) : std::string(kernel.status().message()), is_template,
         is_native, is_native ? kernel->why_native : "", declaration});
  }
  return write_entry(stored);
}

std::optional<ir::Translation> restore_translation(absl::string_view entry) {
  StoredTranslation stored;
  if (!read_entry(entry, stored) || !std::ranges::all_of(stored.digests, [](const auto& file) {
        return is_still(file.first, file.second);
      }))
    return std::nullopt;
  const auto native = std::make_shared<const ir::NativeCode>(std::move(stored.native));
  for (const StoredKernel& one : stored.kernels) {
    absl::StatusOr<ir::Kernel> kernel;
    if (one.code != absl::StatusCode::kOk) {
      kernel = absl::Status(one.code, one.text);
    } else if (auto parsed = ir::parse(one.text, ""); parsed.ok() && parsed->size() == 1) {
      kernel = std::move(parsed->front());
      if (one.is_native) kernel->native = native;
      kernel->why_native = one.why_native;
    } else {
      return std::nullopt;
    }
    stored.rest.kernels.push_back({one.name, std::move(kernel), one.is_template, one.declaration});
  }
  return std::move(stored.rest);
}

}  // namespace sarek::jit

#include "jit/cache/stored_translation.h"

#include <algorithm>
#include <charconv>
#include <concepts>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/text/text.h"
#include "jit/cache/digest.h"

namespace sarek::jit {
namespace {

struct StoredKernel {
  std::string name;
  absl::StatusCode code = absl::StatusCode::kOk;
  std::string text;  // The IR, or the error's message.
  std::string example_arguments;
  bool is_native = false;
  std::string why_native;
};

struct StoredTranslation {
  std::map<std::string, std::string> digests;  // Of the files' states.
  std::vector<StoredKernel> kernels;
  ir::NativeCode native;
  ir::Translation rest;  // Without kernels and files.
};

// A new member stops these bindings from compiling, so that it cannot be left out.
auto members_of(ir::DeviceTraits& traits) {
  auto& [a, b, c, d, e, f, g] = traits;
  return std::tie(a, b, c, d, e, f, g);
}
auto members_of(ir::Source& source) {
  auto& [a, b, c, d, e, f, g, h, i, j, k, l] = source;
  return std::tie(a, b, c, d, e, f, g, h, i, j, k, l);
}
auto members_of(ir::NativeCode& code) {
  auto& [a, b, c, d] = code;
  return std::tie(a, b, c, d);
}
auto members_of(ir::Relocation& relocation) {
  auto& [a, b, c] = relocation;
  return std::tie(a, b, c);
}
auto members_of(ir::ModuleVariable& variable) {
  auto& [a, b, c, d] = variable;
  return std::tie(a, b, c, d);
}
auto members_of(ir::Translation& translation) {
  auto& [kernels, a, b, c, d, files] = translation;
  return std::tie(a, b, c, d);
}
auto members_of(StoredKernel& kernel) {
  auto& [a, b, c, d, e, f] = kernel;
  return std::tie(a, b, c, d, e, f);
}
auto members_of(StoredTranslation& stored) {
  auto& [a, b, c, d] = stored;
  return std::tie(a, b, c, d);
}

template <typename T>
concept Countable = std::integral<T> || std::is_enum_v<T>;

// A number ends with a space. A string or a list starts with its length.
struct EntryWriter {
  void put(Countable auto number) { absl::StrAppend(&text, static_cast<uint64_t>(number), " "); }
  void put(const std::string& string) { absl::StrAppend(&text, string.size(), " ", string); }
  void put(std::pair<const std::string, std::string>& item) {
    put(item.first);
    put(item.second);
  }
  template <typename T>
    requires(std::is_class_v<T> && !std::same_as<std::remove_const_t<T>, std::string>)
  void put(T& whole) {
    if constexpr (std::ranges::range<T>) {
      put(whole.size());
      for (auto& item : whole) put(item);
    } else {
      std::apply([&](auto&... members) { (put(members), ...); }, members_of(whole));
    }
  }

  std::string text;
};

struct EntryReader {
  uint64_t number() {
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(rest.begin(), rest.end(), value);
    is_whole &= error == std::errc() && end != rest.end();
    rest = is_whole ? rest.substr(end - rest.begin() + 1) : "";
    return value;
  }
  uint64_t length() {
    const uint64_t value = number();
    is_whole &= value <= rest.size();
    return is_whole ? value : 0;
  }

  template <Countable T>
  void get(T& value) {
    value = static_cast<T>(number());
  }
  void get(std::string& string) {
    const uint64_t size = length();
    string.assign(rest.data(), size);
    rest.remove_prefix(size);
  }
  void get(std::map<std::string, std::string>& map) {
    for (uint64_t left = length(); left != 0 && is_whole; --left) {
      std::string key;
      get(key);
      get(map[key]);
    }
  }
  template <typename T>
  void get(std::vector<T>& list) {
    for (uint64_t left = length(); left != 0 && is_whole; --left) get(list.emplace_back());
  }
  template <typename T>
    requires std::is_aggregate_v<T>
  void get(T& whole) {
    std::apply([&](auto&... members) { (get(members), ...); }, members_of(whole));
  }

  absl::string_view rest;
  bool is_whole = true;
};

std::string text_of(ir::Source source) {
  EntryWriter writer;
  writer.put(source);
  return std::move(writer.text);
}

bool reads_the_clock(absl::string_view text) {
  return absl::StrContains(text, "__TIME") || absl::StrContains(text, "__DATE__");
}

bool is_still(const std::string& path, const std::string& digest) {
  const std::optional<std::string> state = ir::state_of_file(path);
  return state && digest_of({*state}) == digest;
}

}  // namespace

std::optional<std::string> translation_key(const ir::Source& source, const std::string& instance) {
  if (build_id().empty()) return std::nullopt;
  return digest_of({build_id(), "translation", text_of(source), instance});
}

std::optional<std::string> store_translation(const ir::Source& source,
                                             const ir::Translation& translation) {
  if (reads_the_clock(text_of(source))) return std::nullopt;
  StoredTranslation stored{.digests = {}, .kernels = {}, .native = {}, .rest = translation};
  for (const auto& [path, state] : translation.files) {
    // The state was taken just before Clang read the file, which may have changed in between.
    if (!state || reads_the_clock(*state) || ir::state_of_file(path) != state) return std::nullopt;
    stored.digests[path] = digest_of({*state});
  }
  for (const auto& [name, kernel, example_arguments] : translation.kernels) {
    const bool is_native = kernel.ok() && kernel->native;
    if (is_native) stored.native = *kernel->native;
    stored.kernels.push_back(
        {name, kernel.status().code(),
         kernel.ok() ? ir::print(*kernel) : std::string(kernel.status().message()),
         example_arguments, is_native, is_native ? kernel->why_native : ""});
  }
  EntryWriter writer;
  writer.put(stored);
  return std::move(writer.text);
}

std::optional<ir::Translation> restore_translation(absl::string_view entry) {
  StoredTranslation stored;
  EntryReader reader{entry};
  reader.get(stored);
  if (!reader.is_whole || !std::ranges::all_of(stored.digests, [](const auto& file) {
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
    stored.rest.kernels.push_back({one.name, std::move(kernel), one.example_arguments});
  }
  return std::move(stored.rest);
}

}  // namespace sarek::jit

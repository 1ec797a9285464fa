// NVRTC and hiprtc have one interface under two sets of names. `Rtc` is a struct of its entries.
#pragma once

#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "backends/driver/library.h"
#include "backends/target.h"

namespace sarek::backends::driver {

// What a module is loaded from.
struct ModuleImages {
  std::vector<std::string> images;   // To be tried in turn.
  std::vector<std::string> symbols;  // One, or one for each entry of native code.

  Binary pack() const;
  static absl::StatusOr<ModuleImages> unpack(const Binary& binary);
};

struct RtcSource {
  // `emit` is called unless the kernel is native.
  RtcSource(const ir::Kernel& kernel, absl::FunctionRef<std::string()> emit);

  bool names_standard() const;

  std::string text;
  std::string name;
  std::vector<std::string> options;
  // Sarek's own front end knows C's headers, so a source that is passed through may expect them.
  std::vector<const char*> header_names;
  std::vector<const char*> header_texts;
  std::vector<std::string> name_expressions;
  std::vector<std::string> symbols;  // Those that are known beforehand.
  bool is_native;
  std::vector<std::string>
      flags;  // Native code's, as ir::Source has them. Each compiler spells its own.
};

// Where each argument of native code starts in its block of parameters.
std::vector<uint32_t> argument_offsets(const ir::Kernel& kernel);

// Those through which a kernel may write.
std::vector<ir::VarId> written_parameters(const ir::Kernel& kernel);

// The largest group that code for this launch should be able to run.
Variant register_budget(const ir::Geometry& geometry, LaunchFacts facts);

template <typename Size, typename Get, typename Program>
absl::StatusOr<std::string> fetch(const Size& size_of, const Get& get, Program program) {
  size_t size = 0;
  SAREK_TRY(size_of(program, &size));
  std::string bytes(size, 0);
  if (size != 0) SAREK_TRY(get(program, bytes.data()));
  return bytes;
}

// `collect(program, images)` adds the compiled program's images.
template <typename Rtc, typename Collect>
absl::StatusOr<ModuleImages> compile_with(const Rtc& rtc, RtcSource source,
                                          const Collect& collect) {
  typename Rtc::Program program = nullptr;
  SAREK_TRY(rtc.create_program(&program, source.text.c_str(), source.name.c_str(),
                               static_cast<int>(source.header_names.size()),
                               source.header_texts.data(), source.header_names.data()));
  const absl::Cleanup destroying = [&] { rtc.destroy_program.raw(&program); };
  for (const std::string& name : source.name_expressions)
    SAREK_TRY(rtc.add_name_expression(program, name.c_str()));

  std::vector<const char*> options;
  options.reserve(source.options.size());
  for (const std::string& option : source.options) options.push_back(option.c_str());
  const absl::Status status =
      rtc.compile_program(program, static_cast<int>(options.size()), options.data());
  if (!status.ok()) {
    const std::string log = fetch(rtc.get_log_size, rtc.get_log, program).value_or("");
    return compile_error(source.is_native, status, log.c_str());
  }

  ModuleImages result{{}, std::move(source.symbols)};
  for (const std::string& name : source.name_expressions) {
    const char* lowered = nullptr;
    SAREK_TRY(rtc.get_lowered_name(program, name.c_str(), &lowered));
    result.symbols.emplace_back(lowered);
  }
  SAREK_TRY(collect(program, result.images));
  return result;
}

}  // namespace sarek::backends::driver

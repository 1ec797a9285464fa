// Thread-safe. A build runs on the thread that asks for it, under no lock.
#pragma once

#include <functional>
#include <optional>

#include "runtime/compat/opencl/context.h"
#include "runtime/compat/opencl/program_binary.h"

namespace sarek::opencl {

class Program final : public ObjectOf<cl_program, CL_INVALID_PROGRAM> {
 public:
  // What the last build, compilation or link has left.
  struct Build {
    cl_build_status status = CL_BUILD_NONE;
    std::optional<std::string> options = std::nullopt;
    std::string log = {};
    ProgramBinary binary = {};
    std::optional<Module> module = std::nullopt;  // Of an executable.

    bool has_argument_info() const;
  };

  Program(Context& owner, std::optional<std::string> its_source, ProgramBinary binary)
      : context(&owner),
        source(std::move(its_source)),
        build_(std::make_shared<Build>(Build{.binary = std::move(binary)})) {}

  std::shared_ptr<const Build> last_build() const;
  // Makes a binary of that type, from the units or else from its own binary's. Returns false if
  // they have an error, which is then in the log. Throws `bad_options` for an option that is
  // unknown.
  bool build(cl_program_binary_type type, std::vector<LinkedSource> units, const char* given,
             cl_int bad_options);

  // The program cannot be built again until each such call has been followed by one of
  // detach_kernel().
  Module attach_kernel();
  void detach_kernel();

  const Ref<Context> context;
  const std::optional<std::string> source;

 private:
  // The context's mutex guards these.
  std::shared_ptr<const Build> build_;
  size_t kernels_ = 0;
};

// Throws CL_INVALID_PROGRAM_EXECUTABLE unless it has one.
const Module& module_of(const Program::Build& build);

}  // namespace sarek::opencl

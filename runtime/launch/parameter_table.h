// Checks a geometry and one argument for each parameter of a kernel's IR, and makes a launch of
// them.
#pragma once

#include <span>
#include <vector>

#include "jit/kernel/launch.h"
#include "sarek/queue.h"

namespace sarek::detail {

// It refers to its kernel. Thread-safe. Errors do not name the kernel.
class ParameterTable {
 public:
  explicit ParameterTable(const jit::Kernel& kernel);

  // `launch` has only its kernel. What succeeds allocates nothing for up to eight parameters.
  absl::Status bind(const Geometry& geometry, std::span<const Argument> arguments,
                    jit::Launch& launch) const;

 private:
  struct Row {
    ir::Type type;
    std::optional<ir::Type> pointee;
    int64_t alignment = 1;  // Of a pointer.
    const char* pointee_name = "";
    ir::SmallFloat small_float = ir::SmallFloat::kNone;
  };

  absl::Status bind_buffer(const Row& row, const Argument& argument, jit::View& view) const;

  const jit::Kernel& kernel_;
  std::vector<Row> rows_;
};

absl::Status check_geometry(const Geometry& geometry, const jit::Kernel& kernel,
                            ir::Geometry& checked);
// Fails unless it is a number that a parameter of this type takes.
absl::Status convert_number(const Argument& argument, ir::Type type, ir::Bits& bits);
// Fails unless it is a buffer of that engine's.
absl::Status check_owner(const AnyBuffer& buffer, const jit::Engine& engine);

// What OpenCL's get_work_dim() gives.
uint32_t dimensions_of(const Geometry& geometry);

}  // namespace sarek::detail

// How rules write a stage. A Composition notes, at once, all that the new kernel's text will depend
// on. An Inliner writes that text, later and only if the structure is new.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "jit/fusion/stage/stage.h"

namespace sarek::jit {

using Axes = std::array<ir::Expr, 3>;

// What a thread of an operand sees of its own launch. A null entry stays the fused launch's.
struct Positions {
  Axes local = {};
  Axes group = {};
  Axes size = {};
  Axes count = {};
  Axes global = {};

  // Those of thread `index`, a u32, in a launch of one group.
  static Positions in_only_group(const ir::Expr& index, const ir::Extents& threads);

  const ir::Expr& of(ir::Position which, int axis) const;
  // The same, with the ids of a thread whose groups have `threads` and whose global id is `id`.
  Positions at(const Axes& id, const ir::Extents& threads) const;
};

class Inliner {
 public:
  // Gets an access of the operand's kernel and its copy, and appends what replaces it.
  using AccessRule = std::function<void(size_t access, ir::Stmt copy, ir::Body& out)>;

  struct Options {
    Positions positions = {};
    bool may_return = false;  // Otherwise a return ends only this copy.
    AccessRule on_access = nullptr;
    std::span<const ir::Expr> arguments = {};  // In place of the operand's parameters.
  };

  // The kernel's parameters are those of all operands, and then `extras`.
  Inliner(std::vector<const Kernel*> operands, std::span<const ir::Variable> extras);

  const Kernel& operand(size_t index) const { return *operands_[index]; }
  ir::Expr parameter(size_t index, ir::VarId id) const {
    return kernel.read(first_parameters_[index] + id);
  }

  // Each copy has variables and labels of its own, and starts afresh whenever it runs.
  ir::Body copy(size_t index, const Options& options);
  // A new variable that holds `value`.
  ir::Expr hold(const std::string& name, ir::Expr value, ir::Body& out);
  // The same for the index of the element that an access touches, less `shift` unless that is null.
  // An element is `width` times its size, which is a power of two.
  ir::Expr hold_element(const ir::Stmt& access, const ir::Expr& shift, ir::Body& out,
                        int width = 1);
  // A new variable that can keep the bits of any value of this type's size.
  ir::Expr add_keeper(const std::string& name, ir::Type type);
  // Runs `work` for each u32 below `count`, which the `step` threads of a group share out by their
  // `index`.
  void share_out(const ir::Expr& index, uint32_t step, uint32_t count,
                 absl::FunctionRef<ir::Body(const ir::Expr&)> work, ir::Body& out);
  // Starts the shared arrays of all operands that have been copied at one address.
  void overlay_operands();

  ir::Kernel kernel;

 private:
  struct Copy;

  ir::Body copy_body(const Copy& copy, const ir::Body& body);

  std::vector<const Kernel*> operands_;
  std::vector<ir::VarId> first_parameters_;
  std::vector<std::optional<ir::ArrayId>> first_arrays_;
  ir::Label next_label_ = 0;
};

class Composition {
 public:
  // It starts with the first operand's geometry, and with the sum of their demands.
  Composition(LazyKernels& lazy_kernels, Writing writing, std::span<const StagePtr> operands);

  // A further parameter, so that the code does not depend on the value.
  ir::Expr pass(const char* name, ir::Type type, ir::affine::Formula value);
  // The same, but -1, 0 and 1 are written out.
  ir::Expr pass_unless_trivial(const char* name, ir::Type type, const ir::affine::Formula& value);
  // A pointer to the u32 counter that has this member's number.
  ir::Expr pass_counter(uint32_t member);
  // The group size and count of an operand that leaves its own geometry, as far as it reads them.
  Positions pass_extents(const Stage& operand);

  // Overlays the operands' shared arrays if that pays, and returns whether. No group may then use
  // two operands' without a barrier between. The stage must have its threads, and its demands must
  // be a sum as plan_overlay() takes it.
  bool overlay(std::span<const StagePtr> operands);

  void note(uint64_t word) { key_.push_back(word); }
  void note(const ir::Expr& expr);
  void note(const Positions& positions);

  // `write` gives the body, and may use only the operands and what has been noted.
  StagePtr finish(std::function<ir::Body(Inliner&)> write) &&;

  Stage stage;

 private:
  ir::Expr add_parameter(const char* name, ir::Type type, Argument argument);

  LazyKernels& lazy_kernels_;
  CacheKey key_;
  std::vector<std::shared_ptr<const LazyKernel>> operands_;
  std::vector<ir::Variable> extras_;
  bool overlays_ = false;
};

// For a body in which every thread certainly reaches the writes of `reached`, outside loops: leaves
// out the branches on the way there.
ir::Body without_guards(ir::Body body, ir::VarId reached);

// Then Inliner::hold_element() rounds nothing.
bool steps_by_whole_elements(const ir::Access& access);

// The coordinates of item `index`, a u32, where x varies fastest. A null extent is 1.
Axes coordinates_of(ir::Expr index, const Axes& extents);
Axes coordinates_of(ir::Expr index, const ir::Extents& extents);
// The thread's number in a group of that shape, as warps count it.
ir::Expr local_index(const ir::Extents& threads);

bool divides_integers(const ir::Kernel& kernel);
bool reads_position(const ir::Kernel& kernel, ir::Position which, int axis);

}  // namespace sarek::jit

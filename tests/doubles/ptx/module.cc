// Gives every variable, parameter and register its place, and has the routines decoded.
#include "tests/doubles/ptx/module.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "tests/doubles/ptx/decoder.h"

namespace sarek::doubles::ptx {
namespace {

unsigned round_up(unsigned size, unsigned unit) { return (size + unit - 1) / unit * unit; }

Slice append(const Declaration& declared, unsigned& end) {
  const Slice slice = {round_up(end, declared.alignment), declared.bytes()};
  end = slice.offset + slice.size;
  return slice;
}

class Layout {
 public:
  Layout(Module& module, const Syntax& syntax) : module_(module) {
    for (const Declaration& declared : syntax.variables)
      globals_.names[declared.name] = place_static(declared, common_shared_end_);
    for (const Declaration& declared : syntax.variables) initialise(declared);
  }

  // Functions must come before kernels, whose own shared variables follow all the others.
  Symbols place(const Routine& routine) {
    Function& function =
        *(module_.functions[std::string(routine.name)] = std::make_unique<Function>());
    function.name = routine.name;
    Symbols symbols = {routine, globals_, std::vector<SymbolTable>(routine.scopes.size())};
    unsigned own_shared_end = common_shared_end_;
    for (size_t scope = 0; scope < routine.scopes.size(); ++scope) {
      for (const Declaration& declared : routine.scopes[scope].declarations) {
        SymbolTable& table = symbols.of_scopes[scope];
        (declared.is_range ? table.ranges : table.names)[declared.name] =
            place_in(function, declared, routine.is_kernel ? own_shared_end : common_shared_end_);
      }
    }
    if (routine.is_kernel) {
      add_kernel(routine, function, own_shared_end, symbols.of_scopes[0]);
    } else {
      function.parameters = place_parameters(function, routine.parameters, symbols.of_scopes[0]);
      function.results = place_parameters(function, routine.results, symbols.of_scopes[0]);
    }
    return symbols;
  }

 private:
  Symbol place_static(const Declaration& declared, unsigned& shared_end) {
    if (declared.space == Space::kShared && declared.elements == 0) {
      dynamic_alignment_ = std::max(dynamic_alignment_, declared.alignment);
      return {Space::kShared, kDynamicStartSlot};
    }
    if (declared.space == Space::kShared)
      return {Space::kShared, kZeroSlot, append(declared, shared_end).offset};
    if ((declared.space != Space::kGlobal && declared.space != Space::kConstant) ||
        declared.bytes() == 0)
      throw Violation("the variable " + std::string(declared.name) + " can have no place");
    const unsigned alignment = std::max(declared.alignment, 16U);
    char* const start =
        static_cast<char*>(std::aligned_alloc(alignment, round_up(declared.bytes(), alignment)));
    std::memset(start, 0, declared.bytes());
    module_.variables[std::string(declared.name)] = {
        {start, declared.bytes()}, declared.space == Space::kConstant, {start, std::free}};
    return {declared.space, kZeroSlot, std::bit_cast<Bits>(start)};
  }

  void initialise(const Declaration& declared) {
    for (size_t i = 0; i < declared.initial.size(); ++i) {
      const Term& term = declared.initial[i];
      const auto target = module_.variables.find(std::string(term.name));
      if (!term.parts.empty() || (!term.name.empty() && target == module_.variables.end()))
        throw Violation("an initial value of " + std::string(declared.name) + " is unknown");
      const Bits base = term.name.empty() ? 0 : std::bit_cast<Bits>(target->second.bytes.data());
      store_bits(&module_.variables.at(std::string(declared.name)).bytes[i * declared.type.bytes()],
                 declared.type.bytes(), base + term.literal(declared.type));
    }
  }

  Symbol place_in(Function& function, const Declaration& declared, unsigned& shared_end) {
    if (declared.space == Space::kRegister) {
      function.slots += declared.elements;
      return {Space::kRegister, function.slots - declared.elements, 0, declared.elements};
    }
    if (declared.space == Space::kLocal || declared.space == Space::kParameter)
      return place_in_frame(function, declared);
    const Symbol symbol = place_static(declared, shared_end);
    initialise(declared);
    return symbol;
  }

  static Symbol place_in_frame(Function& function, const Declaration& declared) {
    function.frame_alignment = std::max(function.frame_alignment, declared.alignment);
    const Slice slice = append(declared, function.frame_bytes);
    const Bits window = declared.space == Space::kParameter ? window_of(Space::kLocal) : 0;
    return {declared.space, kFrameSlot, window + slice.offset, slice.size};
  }

  static std::vector<Slice> place_parameters(Function& function,
                                             const std::vector<Declaration>& parameters,
                                             SymbolTable& table) {
    std::vector<Slice> slices;
    for (const Declaration& declared : parameters) {
      const Symbol symbol = table.names[declared.name] = place_in_frame(function, declared);
      slices.push_back({static_cast<uint32_t>(symbol.offset), symbol.size});
    }
    return slices;
  }

  void add_kernel(const Routine& routine, const Function& function, unsigned shared_end,
                  SymbolTable& table) {
    Kernel& kernel = module_.kernels[function.name];
    kernel.function = &function;
    kernel.max_threads = routine.max_threads;
    kernel.shared_bytes = shared_end - kSharedStart;
    // An odd multiple of the alignment that was asked for, so that relying on more shows.
    kernel.dynamic_start = round_up(shared_end, 2 * dynamic_alignment_) + dynamic_alignment_;
    for (const Declaration& declared : routine.parameters) {
      const Slice slice = kernel.parameters.emplace_back(append(declared, kernel.parameter_bytes));
      table.names[declared.name] = {Space::kParameter, kZeroSlot,
                                    window_of(Space::kParameter) + slice.offset, slice.size};
    }
  }

  Module& module_;
  SymbolTable globals_;
  unsigned common_shared_end_ = kSharedStart;
  unsigned dynamic_alignment_ = 16;
};

}  // namespace

Module::Module(std::string_view text) {
  const Syntax syntax = parse(text);
  architecture = syntax.architecture;
  Layout layout(*this, syntax);
  std::vector<Symbols> placed;
  for (const bool is_kernel : {false, true}) {
    for (const Routine& routine : syntax.routines) {
      if (routine.is_kernel == is_kernel) placed.push_back(layout.place(routine));
    }
  }
  for (const Symbols& symbols : placed) Decoder(*this, symbols).decode_all();
}

Module::~Module() = default;

}  // namespace sarek::doubles::ptx

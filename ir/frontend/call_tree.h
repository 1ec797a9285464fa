// What can be told of a kernel without lowering it, from the functions that it may call.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "clang/AST/Decl.h"

namespace sarek::ir::frontend {

struct CallTree {
  // With `has_errors`, Clang may have dropped statements, so whatever it has seen named counts as
  // used.
  CallTree(const clang::FunctionDecl& kernel, bool has_errors);

  // Whether this version of a kernel leaves out work that `whole` does: one of its functions
  // ignores a parameter that it uses there, or traps and does not there.
  bool is_stub_of(const CallTree& whole) const;

  bool synchronises_grid = false;
  // An attribute with a meaning that the IR lacks, by name, and its declaration. Empty if none.
  std::string refused_attribute;
  clang::SourceLocation refused_at;

 private:
  void visit(const clang::FunctionDecl& function, bool has_errors,
             std::vector<const clang::FunctionDecl*>& callees);
  void check_attributes(const clang::Decl& declaration);

  // By the names of the function and the parameter, which stay the same from parse to parse.
  std::set<std::string> used_;
  std::set<std::string> ignored_;
};

}  // namespace sarek::ir::frontend

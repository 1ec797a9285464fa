// What can be told of a kernel without lowering it, from the functions that it may call.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "clang/AST/Decl.h"

namespace sarek::ir::frontend {

struct CallTree {
  // With `has_errors`, Clang may have dropped statements, so whatever it has seen named counts as
  // used.
  CallTree(const clang::FunctionDecl& kernel, bool has_errors);

  // Whether this version of a kernel may do other work than `newer`, which is for the device's own
  // architecture. It may if one of its functions ignores a parameter that it uses there, traps and
  // does not there, or lacks some code and has nothing in its place; or if a constant differs,
  // which other kernels may count on.
  bool may_differ_from(const CallTree& newer) const;

  bool synchronises_grid = false;
  // An attribute with a meaning that the IR lacks, by name, and its declaration. Empty if none.
  std::string refused_attribute;
  clang::SourceLocation refused_at;

 private:
  void visit(const clang::FunctionDecl& function, bool has_errors,
             std::vector<const clang::FunctionDecl*>& callees);
  void note_mention(const clang::FunctionDecl& function, const clang::Stmt& stmt);
  void check_attributes(const clang::Decl& declaration);

  // By the names of the function and the parameter, which stay the same from parse to parse.
  std::set<std::string> used_;
  std::set<std::string> ignored_;
  std::map<std::string, std::set<std::string>> mentions_;  // By function: where it names variables.
  std::multimap<std::string, std::string> constants_;      // By where they stand.
};

}  // namespace sarek::ir::frontend

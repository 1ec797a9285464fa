#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <utility>

#include "tests/doubles/ptx/lexer.h"
#include "tests/doubles/ptx/syntax.h"

namespace sarek::doubles::ptx {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text) {}

  Syntax module() {
    Syntax syntax;
    while (!in_.peek().empty()) {
      if (skip_note() || in_.take(".visible") || in_.take(".weak") || in_.take(".extern")) continue;
      if (in_.take(".version")) {
        in_.next();
      } else if (in_.take(".address_size")) {
        in_.expect("64");
      } else if (in_.take(".target")) {
        if (!in_.peek().starts_with("sm_")) in_.refuse("an architecture is expected");
        syntax.architecture = std::stoi(std::string(in_.next().substr(3)));
        if (in_.take(",")) in_.expect("debug");
      } else if (in_.peek() == ".entry" || in_.peek() == ".func") {
        if (Routine one = routine(); !one.scopes.empty()) syntax.routines.push_back(std::move(one));
      } else {
        declarations(syntax.variables);
      }
    }
    if (syntax.architecture == 0) in_.refuse("the module has no .target");
    return syntax;
  }

 private:
  // What is for a debugger or the optimiser.
  bool skip_note() {
    if (in_.peek() == ".loc" || in_.peek() == ".file") return in_.skip_line(), true;
    if (in_.take(".pragma")) return in_.skip_through(";"), true;
    if (in_.take(".section")) return in_.skip_through("}"), true;
    return false;
  }

  Term number() {
    const bool is_negative = in_.take("-");
    if (!in_.is_at_number()) in_.refuse("a number is expected");
    const std::string text(in_.peek());
    const int base = text.size() > 2 && text[0] == '0' ? std::tolower(text[1]) : 0;
    char* end = nullptr;
    Term term;
    if (base == 'f' || base == 'd') {
      term = {base == 'f' ? Term::Kind::kSingle : Term::Kind::kDouble,
              std::strtoull(&text[2], &end, 16)};
    } else if (text.find('.') != std::string::npos) {
      term = {Term::Kind::kDouble, std::bit_cast<Bits>(std::strtod(text.c_str(), &end))};
    } else {
      term.bits = base == 'b' ? std::strtoull(&text[2], &end, 2) : std::strtoull(&text[0], &end, 0);
      if (*end == 'U') ++end;
    }
    if (*end != 0) in_.refuse("the number is malformed");
    in_.next();
    if (is_negative && term.kind == Term::Kind::kInteger) {
      term.bits = -term.bits;
    } else if (is_negative) {
      term.bits ^= Bits{1} << (term.kind == Term::Kind::kSingle ? 31 : 63);
    }
    return term;
  }

  std::vector<Term> terms_through(std::string_view closing) {
    std::vector<Term> terms;
    while (!in_.take(closing)) {
      if (!terms.empty()) in_.expect(",");
      terms.push_back(term());
      if (in_.take("|"))
        terms.back() = {.kind = Term::Kind::kPair, .parts = {terms.back(), term()}};
    }
    return terms;
  }

  Term term() {
    if (in_.take("[")) return {.kind = Term::Kind::kAddress, .parts = terms_through("]")};
    if (in_.take("{")) return {.kind = Term::Kind::kList, .parts = terms_through("}")};
    if (in_.take("(")) return {.kind = Term::Kind::kList, .parts = terms_through(")")};
    if (in_.take("WARP_SZ")) return {.bits = 32};
    if (in_.is_at_number() || in_.peek() == "-") return number();
    Term named = {.kind = Term::Kind::kName, .is_negated = in_.take("!")};
    named.name = in_.name();
    // Only global and constant variables can be named so, and their addresses are generic anyway.
    if (named.name == "generic" && in_.take("(")) {
      named.name = in_.name();
      in_.expect(")");
    }
    if (in_.is_at_modifier()) named.suffix = in_.next().substr(1);
    if (in_.take("+") || in_.peek() == "-") named.bits = number().bits;
    return named;
  }

  // All that precedes the name.
  Declaration specifiers() {
    static const std::map<std::string_view, Space> kSpaces = {
        {".reg", Space::kRegister},  {".global", Space::kGlobal}, {".const", Space::kConstant},
        {".shared", Space::kShared}, {".local", Space::kLocal},   {".param", Space::kParameter}};
    if (!kSpaces.contains(in_.peek())) in_.refuse("the directive is unknown");
    Declaration declared;
    declared.space = kSpaces.at(in_.next());
    if (in_.take(".align")) declared.alignment = in_.count();
    const Type* type = in_.is_at_modifier() ? Type::named(in_.peek().substr(1)) : nullptr;
    if (type == nullptr) in_.refuse("the type is unknown");
    in_.next();
    declared.type = *type;
    declared.alignment = std::max(declared.alignment, type->bytes());
    // These speak of what a pointer points to.
    if (in_.take(".ptr")) {
      in_.take(".global");
      if (in_.take(".align")) in_.count();
    }
    return declared;
  }

  Declaration declarator(Declaration declared) {
    declared.name = in_.name();
    if (in_.take("<")) {
      declared.is_range = true;
      declared.elements = in_.count();
      in_.expect(">");
    }
    for (; in_.take("["); in_.expect("]")) declared.elements *= in_.peek() == "]" ? 0 : in_.count();
    if (in_.take("=")) {
      declared.initial = in_.take("{") ? terms_through("}") : std::vector{term()};
      if (declared.elements == 0) declared.elements = declared.initial.size();
      if (declared.initial.size() > declared.elements) in_.refuse("there are too many values");
    }
    return declared;
  }

  void declarations(std::vector<Declaration>& all) {
    const Declaration common = specifiers();
    do all.push_back(declarator(common));
    while (in_.take(","));
    in_.expect(";");
  }

  std::vector<Declaration> parameters() {
    std::vector<Declaration> all;
    if (!in_.take("(")) return all;
    while (!in_.take(")")) {
      if (!all.empty()) in_.expect(",");
      if (in_.peek() != ".param") in_.refuse("a .param is expected");
      all.push_back(declarator(specifiers()));
    }
    return all;
  }

  Routine routine() {
    Routine made;
    made.is_kernel = in_.next() == ".entry";
    made.results = parameters();
    made.name = in_.name();
    made.parameters = parameters();
    while (in_.is_at_modifier()) {
      if (in_.take(".maxntid")) {
        for (made.max_threads = in_.count(); in_.take(",");) made.max_threads *= in_.count();
      } else if (in_.take(".minnctapersm") || in_.take(".maxnreg")) {
        in_.count();
      } else if (!in_.take(".noreturn") && !skip_note()) {
        in_.refuse("the directive is unknown");
      }
    }
    if (in_.take(";")) return made;
    in_.expect("{");
    body(made);
    return made;
  }

  void body(Routine& made) {
    made.scopes.emplace_back();
    bool is_labelled = false;
    for (int scope = 0; scope >= 0;) {
      if (skip_note() || in_.take(";")) continue;
      if (in_.take("{")) {
        made.scopes.push_back({scope});
        scope = static_cast<int>(made.scopes.size()) - 1;
      } else if (in_.take("}")) {
        scope = made.scopes[scope].parent;
      } else if (in_.is_at_modifier()) {
        declarations(made.scopes[scope].declarations);
      } else if (Statement statement = start_of_statement(scope); !in_.take(":")) {
        while (in_.is_at_modifier()) statement.modifiers.push_back(in_.next().substr(1));
        statement.operands = terms_through(";");
        statement.is_labelled = std::exchange(is_labelled, false);
        made.statements.push_back(std::move(statement));
      } else if (in_.take(".branchtargets")) {
        made.scopes[scope].branch_tables[statement.name] = terms_through(";");
      } else {
        made.scopes[scope].labels[statement.name] = made.statements.size();
        is_labelled = true;
      }
    }
  }

  // Or of a label.
  Statement start_of_statement(int scope) {
    Statement statement;
    statement.line = in_.line();
    statement.scope = scope;
    if (in_.take("@")) statement.guard = term();
    statement.name = in_.name();
    return statement;
  }

  Lexer in_;
};

}  // namespace

Bits Term::literal(const Type& type) const {
  if (kind == Kind::kDouble && type.bits == 32)
    return FloatMode{kF32}.write(std::bit_cast<double>(bits));
  if (kind == Kind::kSingle && type.bits == 64)
    return std::bit_cast<Bits>(FloatMode{kF32}.read(bits));
  // -1 and 1 are both true.
  return type.bits == 1 ? Bits{bits != 0} : bits;
}

std::string Statement::opcode() const {
  std::string text(name);
  for (const std::string_view modifier : modifiers) (text += '.') += modifier;
  return text;
}

Syntax parse(std::string_view text) { return Parser(text).module(); }

}  // namespace sarek::doubles::ptx

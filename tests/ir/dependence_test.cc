// Dependence analysis: the textbook's examples, and the provers against enumeration.
#include "ir/affine/dependence.h"

#include <map>
#include <set>

#include "tests/support/dice.h"
#include "tests/support/lower.h"
#include "tests/support/testing.h"

namespace sarek::ir::affine {
namespace {

using test::ElementsAre;
using Pairs = std::vector<std::pair<const Footprint*, const Footprint*>>;

Geometry row_of(uint32_t groups, uint32_t threads) { return {{groups, 1, 1}, {threads, 1, 1}}; }
constexpr Geometry kSquare = {{13, 26, 1}, {8, 4, 1}};

// One launch, whose threads are the iterations (i, j). X and Y have rows of 128.
class Nest {
 public:
  Nest(const std::string& body, Geometry geometry, Bits n = 0, Bits m = 0,
       Tracker* shared = nullptr)
      : kernel_(
            test::lower("__global__ void k(int (*X)[128], int (*Y)[128], int* A, int n, int m) {"
                        "int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * "
                        "blockDim.y + threadIdx.y;" +
                        body + "}")),
        accesses_(accesses_of(kernel_)),
        scalars_{0, 0, 0, n, m},
        launch(geometry, scalars_, shared != nullptr ? shared : &tracker),
        footprints_(kernel_, launch, pointers(),
                    [](VarId) { return Stretch{0, int64_t{1} << 40}; }) {}

  const std::vector<Footprint>& all() const { return footprints_.all; }
  const Footprint& operator[](size_t index) const { return all().at(index); }
  std::vector<Visit> visits(const Footprint& footprint) const {
    std::vector<Visit> found;
    int64_t budget = kMaxEnumeratedThreads;
    EXPECT_TRUE(run_slice(Slice(kernel_, std::array{Target{footprint.access}}), launch, budget,
                          [&](const Visit& visit) {
                            found.push_back(visit);
                            return true;
                          }));
    return found;
  }

 private:
  std::vector<const Access*> pointers() const {
    std::vector<const Access*> list(accesses_.size());
    std::ranges::transform(accesses_, list.begin(), [](const Access& access) { return &access; });
    return list;
  }

  const Kernel kernel_;
  const std::vector<Access> accesses_;
  const std::vector<Bits> scalars_;

 public:
  Tracker tracker;
  const Launch launch;

 private:
  const Footprints footprints_;
};

// "flow (1, 0)", or "none".
std::string dependence(const Footprint& source, const Footprint& sink,
                       Scope scope = Scope::kAnywhere) {
  const std::optional<Collision> collision = find_collision(source, sink, scope);
  if (!collision) return "none";
  const std::string kind = name_of(classify(*source.access, *sink.access));
  if (collision->doubt != nullptr) return kind + " if " + collision->doubt;
  const GlobalId distance = collision->threads.value().distance();
  return collision->is_uniform
             ? kind + " (" + std::to_string(distance[0]) + ", " + std::to_string(distance[1]) + ")"
             : kind;
}

Pairs conflicts(const Nest& first, const Nest& second) {
  Pairs pairs;
  for (const Footprint& a : first.all()) {
    for (const Footprint& b : second.all()) {
      if (a.access->parameter == b.access->parameter && (a.access->writes || b.access->writes))
        pairs.emplace_back(&a, &b);
    }
  }
  return pairs;
}

TEST(Dependence, OneInductionVariableGivesAKindAndADistance) {
  const Nest next("if (i >= 1 && i <= 100) { A[i] = 1; Y[0][i] = A[i - 1]; }", row_of(4, 32));
  EXPECT_EQ(dependence(next[0], next[1]), "flow (1, 0)");
  const Nest tenth("if (i < 12) A[i + 10] = A[i];", row_of(1, 16));
  EXPECT_EQ(dependence(tenth[1], tenth[0]), "flow (10, 0)");
  const Nest ahead("if (i >= 1 && i <= 100) { A[i] = 1; Y[0][i] = A[i + 2]; }", row_of(4, 32));
  EXPECT_EQ(dependence(ahead[1], ahead[0]), "anti (2, 0)");
  EXPECT_EQ(dependence(ahead[0], ahead[0]), "output (0, 0)");
  EXPECT_EQ(dependence(ahead[1], ahead[1]), "input (0, 0)");
}

TEST(Dependence, TheQuickTestsNeedNoSolver) {
  const Nest odd("if (i >= 3 && i <= 15) { A[2 * i] = 1; Y[0][i] = A[2 * i - 1]; }", row_of(1, 16));
  EXPECT_FALSE(may_meet(odd[0], odd[1], Scope::kAnywhere));
  const Nest far("if (i < 10) A[i + 10] = A[i];", row_of(1, 16));
  EXPECT_FALSE(may_meet(far[1], far[0], Scope::kAnywhere));
  const Nest huge("for (int k = i; k < n; k += gridDim.x * blockDim.x) A[k] += 1;",
                  row_of(4096, 256), 1 << 30);
  EXPECT_FALSE(may_meet(huge[0], huge[1], Scope::kBetweenThreads));
  const Nest mirror("A[i] = 1; Y[0][0] = A[i + 255 - 2 * threadIdx.x];", row_of(1 << 20, 256));
  EXPECT_TRUE(may_meet(mirror[0], mirror[1], Scope::kBetweenThreads));
  EXPECT_FALSE(may_meet(mirror[0], mirror[1], Scope::kBetweenGroups));
}

TEST(Dependence, LoopsAndTheirBoundsArePartOfTheIterationSpace) {
  const char* triangle = "if (i <= 5) for (int k = i; k <= 7; ++k) X[k][i] = 0; Y[0][0] = X[n][m];";
  const Nest inside(triangle, row_of(1, 8), 5, 5);
  EXPECT_EQ(dependence(inside[0], inside[1]), "flow");
  const Nest outside(triangle, row_of(1, 8), 4, 5);
  EXPECT_EQ(dependence(outside[0], outside[1]), "none");
  const Nest corner(
      "if (i >= 1 && i <= 5) for (int k = 1; k <= 6 - i; ++k) X[k][i] = 0; Y[0][0] = X[3][4];",
      row_of(1, 8));
  EXPECT_EQ(dependence(corner[0], corner[1]), "none");
}

TEST(Dependence, DivisionByAnyConstantIsAffineAtAnySize) {
  const Nest turned("if (i < n * m) A[i % m * n + i / m] += 1;", row_of(1 << 18, 256), 7001, 9001);
  EXPECT_EQ(dependence(turned[0], turned[1], Scope::kBetweenThreads), "none");
  const Nest folded("if (i < n * m) A[i % m * (n - 1) + i / m] += 1;", row_of(1 << 18, 256), 7001,
                    9001);
  EXPECT_EQ(dependence(folded[0], folded[1], Scope::kBetweenThreads), "anti");
}

TEST(Dependence, BytesCountAndWhatIsUnknownIsNamed) {
  const Nest widths("((char*)A)[4 * i + 3] = 1; Y[0][0] = A[i + 1] + ((short*)A)[2 * i];",
                    row_of(2, 16));
  EXPECT_EQ(dependence(widths[0], widths[1]), "flow (-1, 0)");
  EXPECT_EQ(dependence(widths[0], widths[2]), "none");
  const Nest gather("A[i] = 1; Y[0][0] = A[X[0][i]];", row_of(2, 16));
  EXPECT_EQ(dependence(gather[0], gather[2]), "flow if an index depends on data");
  const Nest few("A[i] = 1; Y[0][0] = A[i ^ 1];", row_of(2, 16));
  EXPECT_EQ(dependence(few[0], few[1], Scope::kBetweenGroups), "none");
  const Nest many("A[i] = 1; Y[0][0] = A[i ^ 1];", row_of(1 << 20, 16));
  EXPECT_EQ(dependence(many[0], many[1], Scope::kBetweenGroups),
            "flow if an index is not affine, or may overflow");
}

constexpr const char* kHundred = "if (i >= 1 && i <= 100 && j >= 1 && j <= 100) ";

TEST(Partition, TwoStatementsGetIMinusJMinusOneAndIMinusJ) {
  Tracker both;
  const Nest first(std::string(kHundred) + "X[i][j] = X[i][j] + Y[i - 1][j];", kSquare, 0, 0,
                   &both);
  const Nest second(std::string(kHundred) + "Y[i][j] = Y[i][j] + X[i][j - 1];", kSquare, 0, 0,
                    &both);
  EXPECT_EQ(dependence(first[2], second[1]), "flow (0, 1)");
  EXPECT_EQ(dependence(second[2], first[1]), "flow (1, 0)");
  // The sign is free: this is -(i - j - 1) and -(i - j).
  EXPECT_THAT(find_partition(conflicts(first, second)).value().planes,
              ElementsAre(Hyperplane{{-1, 1, 0}, 1, {-1, 1, 0}}));
}

TEST(Partition, OneStatementGetsTheHyperplanesOfItsDependence) {
  const auto check = [](const char* source, const char* flow, const char* anti, GlobalId plane) {
    const Nest nest(std::string(kHundred) + "X[i][j] = X" + source + ";", kSquare);
    EXPECT_EQ(dependence(nest[1], nest[0]), flow);
    EXPECT_EQ(dependence(nest[0], nest[1]), anti);
    EXPECT_THAT(find_partition(conflicts(nest, nest)).value().planes,
                ElementsAre(Hyperplane{plane, 0, plane}));
  };
  check("[i][j - 1]", "flow (0, 1)", "anti (0, -1)", {1, 0, 0});
  check("[i - 1][j - 1]", "flow (1, 1)", "anti (-1, -1)", {-1, 1, 0});
  check("[i - 1][j + 1]", "flow (1, -1)", "anti (-1, 1)", {1, 1, 0});
  check("[i + 1][j - 1]", "flow (-1, 1)", "anti (1, -1)", {1, 1, 0});
}

TEST(Partition, ACopyGetsAProcessorForEachIteration) {
  const Nest row("Y[0][i] = X[0][i];", row_of(4, 32));
  EXPECT_THAT(find_partition(conflicts(row, row)).value().planes,
              ElementsAre(Hyperplane{{1, 0, 0}, 0, {1, 0, 0}}));
  const Nest grid(std::string(kHundred) + "Y[i][j] = X[i][j];", kSquare);
  EXPECT_THAT(find_partition(conflicts(grid, grid)).value().planes,
              ::testing::UnorderedElementsAre(Hyperplane{{1, 0, 0}, 0, {1, 0, 0}},
                                              Hyperplane{{0, 1, 0}, 0, {0, 1, 0}}));
}

std::string random_access(test::Dice& dice) {
  const auto term = [&] {
    return dice.pick<std::string>({"i", "i", "j", "k", "k", "(int)threadIdx.x", "(int)blockIdx.x",
                                   "n", "1", "i / m", "i % m", "(i - 3) / 2", "min(i, n)",
                                   "max(i - k, 2)", "(signed char)(i * 9)", "(i + k) % 3",
                                   "(k >> 1)"}) +
           dice.pick({"", "", "", " * 2", " * -1", " * m", " * 8"});
  };
  const std::string loop = dice.pick<std::string>(
      {"{ int k = i;", "{ int k = 0;", "for (int k = 0; k < m; ++k) {",
       "for (int k = i; k < n; k += 8) {", "for (int k = n; k >= i; k -= m) {",
       "for (int k = 1; k < n; k *= 2) {", "for (int k = 0; k < 5 + k / 3; ++k) {",
       "for (int k = 0; k < 9; ++k) { if (k == j) k += 2;",
       "for (int k = 0; k < 4; k += k < 2 ? 1 : -5 + 3 * k) {",
       "for (unsigned char k = 250; k > m + 9; k += 3) {",
       "for (int k = 0; k < n && k < i; k += 3) { if (k > 6) break;"});
  const std::string guard =
      dice.one_in(2) ? "" : "if (" + term() + dice.pick({" < ", " == ", " >= "}) + term() + ") ";
  const std::string first = term();
  return loop + guard + "((" + dice.pick({"int", "int", "int", "char", "long"}) + "*)A)[4000 + " +
         first + " + " + term() + "] = 1; }";
}

TEST(Dependence, TheProversAgreeWithEnumeration) {
  unsigned independent = 0;
  const unsigned count = test::rounds(300);
  for (unsigned seed = 0; seed < count; ++seed) {
    test::Dice dice(seed);
    const std::string first = random_access(dice);
    const std::string body = first + (dice.one_in(3) ? first : random_access(dice));
    const auto extent = [&](int most) { return static_cast<uint32_t>(dice.between(1, most)); };
    const Geometry geometry = {{extent(4), extent(2), 1},
                               {dice.pick({1U, 4U, 6U, 8U}), dice.pick({1U, 1U, 2U}), 1}};
    const Bits n = dice.between(0, 30);
    const Nest nest(body, geometry, n, dice.between(1, 9));
    if (nest.all().size() < 2) continue;
    std::map<int64_t, std::set<int64_t>> threads_at;
    for (const Visit& visit : nest.visits(nest[0])) {
      for (int byte = 0; byte < nest[0].size(); ++byte)
        threads_at[visit.offset.value() + byte].insert(visit.thread);
    }
    std::map<Scope, bool> meet;
    const auto size = static_cast<int64_t>(product(geometry.threads));
    for (const Visit& visit : nest.visits(nest[1])) {
      for (int byte = 0; byte < nest[1].size(); ++byte) {
        for (const int64_t thread : threads_at[*visit.offset + byte]) {
          meet[Scope::kAnywhere] = true;
          meet[Scope::kBetweenThreads] |= thread != visit.thread;
          meet[Scope::kBetweenGroups] |= thread / size != visit.thread / size;
        }
      }
    }
    for (const Scope scope : {Scope::kAnywhere, Scope::kBetweenThreads, Scope::kBetweenGroups}) {
      const std::optional<Collision> collision = find_collision(nest[0], nest[1], scope);
      ASSERT_EQ(collision.has_value(), meet[scope])
          << "seed " << seed << ", scope " << static_cast<int>(scope) << ": " << body;
      independent += may_meet(nest[0], nest[1], scope) ? 0 : 1;
    }
  }
  EXPECT_GT(independent, count / 3);
}

}  // namespace
}  // namespace sarek::ir::affine

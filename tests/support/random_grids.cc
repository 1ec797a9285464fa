#include "tests/support/random_grids.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace sarek::test {
namespace {

std::string neighbour(Dice& dice, bool stays_inside) {
  if (dice.one_in(6)) {
    return dice.pick({"AT((i + 1) / 2, (j + 1) / 2, k)", "AT(min(2 * i, w), min(2 * j, h), k)",
                      "AT(i, h + 1 - j, k)", "AT(i, 1, 1)", "AT(i == w ? 1 : i + 1, j, k)",
                      "AT(i, j, d + 1 - k)", "y[AT(i, j, k)] % (w * h)"});
  }
  if (stays_inside)
    return dice.pick({"AT(min(i + 1, w), j, k)", "AT(i, max(j - 1, 1), k)",
                      "AT(i, min(j + 2, h), k)", "AT(i, j, min(k + 1, d))"});
  return dice.pick({"AT(i - 1, j, k)", "AT(i + 1, j, k)", "AT(i, j - 1, k)", "AT(i, j + 1, k)",
                    "AT(i + 1, j + 1, k)", "AT(i, j, k - 1)", "AT(i, j, k + 1)", "AT(i, j, k)"});
}

std::string cell_work(Dice& dice) {
  std::string value =
      dice.pick({"x[AT(i, j, k)] * 3", "x[AT(i, j, k)] + j", "y[AT(i, j, k)] + i * k"});
  const bool stays_inside = !dice.one_in(3);
  for (int count = dice.pick({0, 0, 1, 1, 2, 3}); count > 0; --count)
    absl::StrAppend(&value, " + x[", neighbour(dice, stays_inside), "] * 5");
  return absl::StrCat(
      dice.one_in(8) ? dice.pick({"if ((i + j + k) % 2) ", "if (j > 2) ", "if (i <= j) "}) : "",
      "out[AT(i, j, k)] ", dice.pick({"=", "=", "=", "+="}), " ", value, ";");
}

std::string edge_work(Dice& dice) {
  std::string text;
  for (int count = dice.between(1, 3); count > 0; --count) {
    absl::StrAppend(
        &text, " ",
        dice.pick({"if (e <= w) out[AT(e, 0, k)] = out[AT(e, 1, k)] + 1;",
                   "if (e <= w) out[AT(e, h + 1, k)] = -out[AT(e, h, k)];",
                   "if (e <= h) out[AT(0, e, k)] = out[AT(1, e, k)] * 3;",
                   "if (e <= h) out[AT(w + 1, e, k)] += out[AT(w, e, k)];",
                   "if (e <= h) out[AT(0, e, k)] = out[AT(w, e, k)];",
                   "if (e <= h + 2) out[AT(w + 1, e - 1, k)] = out[AT(w, e - 1, k)];",
                   "if (e <= w) out[AT(e, 1, k)] = x[e];",
                   "if (e <= h) out[AT(w, e, k)] = 2 * out[AT(w - 1, e, k)] - y[e];",
                   "if (e <= w) out[AT(e, 0, k)] = 2 * out[AT(e, 1, k)] - out[AT(e, 2, k)];",
                   "if (e == 1) out[AT(0, 0, k)] = out[AT(1, 1, k)];"}));
  }
  return text;
}

}  // namespace

GridKernel random_grid_kernel(const std::string& name, Dice& dice) {
  const bool is_edge = dice.one_in(3);
  const bool is_flat = !is_edge && dice.one_in(5);
  const char* frame =
      is_edge ? "int e = ID(x) + 1, k = ID(y) + 1; if (k > d) return;"
      : is_flat
          ? "int t = ID(x), i = t % w + 1, j = t / w % h + 1, k = t / (w * h) + 1; if (k > d) "
            "return;"
          : "int i = ID(x) + 1, j = ID(y) + 1, k = ID(z) + 1; if (i > w || j > h || k > d) return;";
  return {
      name,
      absl::StrCat(
          "#define ID(a) (int)(blockIdx.a * blockDim.a + threadIdx.a)\n"
          "#define AT(i, j, k) (((k) * (h + 2) + (j)) * (w + 2) + (i))\n"
          "extern \"C\" __global__ void ",
          name, "(const unsigned* x, const unsigned* y, unsigned* out, int w, int h, int d) {\n  ",
          frame, "\n  ", is_edge ? edge_work(dice) : cell_work(dice), "\n}\n"),
      is_edge   ? "md"
      : is_flat ? "f"
                : "whd"};
}

GridProgram::GridProgram(const std::vector<GridKernel>& kernels, Dice& dice, bool is_for_gpu)
    : w(dice.pick({16, 13, 8, 21})), h(dice.pick({64, 50, 37})), d(1) {
  if (dice.one_in(3)) {
    h = dice.pick({6, 9});
    d = dice.pick({16, 19});
  }
  // Only a tall grid has many more rows than a line buffer.
  has_fresh_field = !is_for_gpu && d == 1 && dice.one_in(2);
  if (has_fresh_field) h *= 8;
  // Fewer threads than a warp would not be worth a halo.
  const Dim3 shape = is_for_gpu ? dice.pick<Dim3>({{8, 8, 1}, {16, 4, 1}, {5, 7, 1}, {8, 4, 4}})
                                : dice.pick<Dim3>({{8, 2, 1}, {16, 1, 1}, {4, 3, 1}});
  const auto groups = [](int count, int64_t size) { return (count + size - 1) / size; };
  for (int count = dice.between(2, is_for_gpu ? 4 : 8); count > 0; --count) {
    Step step{static_cast<size_t>(dice.between(0, static_cast<int>(kernels.size()) - 1)), {}, {}};
    for (int& field : step.fields) field = dice.between(0, kGridFields - 1);
    const std::string& axes = kernels[step.kernel].axes;
    if (!steps.empty() && !dice.one_in(5))
      step.fields[axes == "md" ? 2 : 0] = steps.back().fields[2];
    while (axes != "md" && step.fields[2] == step.fields[0] && !dice.one_in(4))
      step.fields[2] = dice.between(0, kGridFields - 1);
    if (steps.empty() && has_fresh_field) step.fields[2] = 0;
    // No stencil can recompute a producer whose fields it writes.
    for (int tries = is_for_gpu && !steps.empty() && axes != "md" ? 4 : 0;
         tries > 0 && std::ranges::count(steps.back().fields, step.fields[2]) > 0; --tries)
      step.fields[2] = dice.between(0, kGridFields - 1);
    step.geometry =
        axes == "whd"
            ? Geometry{{groups(w, shape.x), groups(h, shape.y), groups(d, shape.z)}, shape}
        : axes == "f" ? Geometry{groups(w * h * d, 32), 32}
                      : Geometry{{groups(std::max(w, h) + 2, 16), d}, 16};
    steps.push_back(step);
  }
}

std::string GridProgram::to_string(const std::vector<GridKernel>& kernels) const {
  std::string text = absl::StrCat(w, " x ", h, " x ", d, "\n");
  for (const auto& [kernel, geometry, fields] : steps) {
    absl::StrAppend(&text, kernels[kernel].source, "in groups of ", geometry.threads.x, " x ",
                    geometry.threads.y, " x ", geometry.threads.z, ", on the fields ", fields[0],
                    ", ", fields[1], " and ", fields[2], "\n");
  }
  return text;
}

}  // namespace sarek::test

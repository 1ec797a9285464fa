// Diffuses heat along a ring that is split between MPI ranks. Each rank has a device of its own,
// and all share one cache of compiled kernels. Run it as: mpirun -n 2 build/bin/sarek_halo [BACK
// END]
#include <mpi.h>
#include <sarek/sarek.h>

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

namespace {

constexpr const char* kKernels = R"(
// `u` has a halo cell at each end.
__global__ void diffuse(const float* u, float* next) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  next[i] = (u[i] + u[i + 2]) / 4 + u[i + 1] / 2;
}
__global__ void cool(const float* next, float* u) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  u[i] = next[i] * 0.99f;
})";

constexpr int kCells = 256;  // Of each rank.
constexpr int kSteps = 20;

std::vector<float> initial_cells(int first, int count) {
  std::vector<float> cells(count);
  for (int i = 0; i < count; ++i) cells[i] = static_cast<float>((first + i) * 37 % 101);
  return cells;
}

// Ranks take the back end's devices in turn, and share one if there are too few.
sarek::Device open_device(const std::string& backend, int rank) {
  const auto count =
      std::ranges::count_if(sarek::Device::list(), [&](const sarek::DeviceInfo& info) {
        return info.available && info.name.starts_with(backend);
      });
  return sarek::Device::open(backend + ":" + std::to_string(count > 0 ? rank % count : 0),
                             {.compilation = sarek::Compilation::kSynchronous});
}

// With MPI_COMM_SELF, one rank is its own neighbour and holds the whole ring.
std::vector<float> simulate(const sarek::Device& device, MPI_Comm ring, int cells,
                            sarek::QueueStatistics& counts) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(ring, &rank);
  MPI_Comm_size(ring, &ranks);
  const int left = (rank + ranks - 1) % ranks;
  const int right = (rank + 1) % ranks;

  const sarek::Module module = device.load_source(kKernels, sarek::Language::kCuda);
  sarek::Buffer<float> u = device.alloc<float>(cells + 2);
  sarek::Buffer<float> v = device.alloc<float>(cells + 2);
  const sarek::Buffer<float> next = device.alloc<float>(cells);
  const sarek::PinnedBuffer<float> edges = device.alloc_pinned<float>(2);
  const sarek::PinnedBuffer<float> halos = device.alloc_pinned<float>(2);
  sarek::Queue queue(device);
  const sarek::Batch batch = queue.batch();
  queue.upload(u.view(1, cells), initial_cells(rank * cells, cells));

  for (int step = 0; step < kSteps; ++step) {
    // The queue runs in order, so this wait also covers the last step's uploads from `halos`.
    queue.read_async(u.view(1, 1), {&edges[0], 1});
    queue.read_async(u.view(cells, 1), {&edges[1], 1}).wait();
    MPI_Sendrecv(&edges[0], 1, MPI_FLOAT, left, 0, &halos[1], 1, MPI_FLOAT, right, 0, ring,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv(&edges[1], 1, MPI_FLOAT, right, 1, &halos[0], 1, MPI_FLOAT, left, 1, ring,
                 MPI_STATUS_IGNORE);
    queue.upload_async(u.view(0, 1), {&halos[0], 1});
    queue.upload_async(u.view(cells + 1, 1), {&halos[1], 1});

    queue.launch(module["diffuse"], sarek::cover(cells, 64), u, next);
    queue.launch(module["cool"], sarek::cover(cells, 64), next, v.view(1, cells));
    queue.discard(next);
    std::swap(u, v);
  }
  std::vector<float> result = queue.read(u.view(1, cells));
  counts = queue.statistics();
  return result;
}

void run(const std::string& backend) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const sarek::Device device = open_device(backend, rank);
  sarek::QueueStatistics counts;
  const std::vector<float> own = simulate(device, MPI_COMM_WORLD, kCells, counts);
  std::vector<float> all(own.size() * ranks);
  MPI_Gather(own.data(), kCells, MPI_FLOAT, all.data(), kCells, MPI_FLOAT, 0, MPI_COMM_WORLD);
  if (rank != 0) return;

  std::cout << ranks << " ranks: " << counts.submitted << " launches submitted, " << counts.issued
            << " issued on each\n";
  const sarek::Device fresh = open_device(backend, 0);
  const bool agrees = simulate(fresh, MPI_COMM_SELF, kCells * ranks, counts) == all;
  std::cout << "one rank alone " << (agrees ? "agrees" : "DIFFERS") << ", after "
            << fresh.statistics().compilations << " compilations\n";
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    run(argc > 1 ? argv[1] : "cpu");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
  return 0;
}

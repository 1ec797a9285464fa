// Each rank smooths its part of a ring, and trades its edges with its neighbours.
#include <mpi.h>

#include <vector>

#include "check.h"

constexpr int kN = 256, kSteps = 10;

__global__ void smooth(const unsigned* from, unsigned* to) {
  const int i = threadIdx.x + 1;
  to[i] = from[i - 1] + 3 * from[i] + 5 * from[i + 1];
}

int main() {
  MPI_Init(nullptr, nullptr);
  int rank = 0, ranks = 0, device = -1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  OK(cudaGetDevice(&device));
  CHECK(device == rank);

  const int size = ranks * kN, left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
  std::vector<unsigned> ring(size), own(kN);
  for (int i = 0; i < size; ++i) ring[i] = i * i;
  unsigned *now, *next;
  OK(cudaMalloc(&now, 4 * (kN + 2)));
  OK(cudaMalloc(&next, 4 * (kN + 2)));
  OK(cudaMemcpy(now + 1, &ring[rank * kN], 4 * kN, cudaMemcpyHostToDevice));
  const auto trade = [&](int sent, int to, int received, int from) {
    unsigned edge = 0;
    OK(cudaMemcpy(&edge, now + sent, 4, cudaMemcpyDeviceToHost));
    MPI_Sendrecv_replace(&edge, 1, MPI_UNSIGNED, to, 0, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    OK(cudaMemcpy(now + received, &edge, 4, cudaMemcpyHostToDevice));
  };
  for (int step = 0; step < kSteps; ++step) {
    trade(1, left, kN + 1, right);
    trade(kN, right, 0, left);
    smooth<<<1, kN>>>(now, next);
    std::swap(now, next);
    const std::vector<unsigned> was = ring;
    for (int i = 0; i < size; ++i)
      ring[i] = was[(i + size - 1) % size] + 3 * was[i] + 5 * was[(i + 1) % size];
  }
  OK(cudaMemcpy(own.data(), now + 1, 4 * kN, cudaMemcpyDeviceToHost));
  CHECK(own == std::vector(&ring[rank * kN], &ring[rank * kN] + kN));
  MPI_Finalize();
  if (rank == 0) puts("ok");
}

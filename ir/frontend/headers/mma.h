#pragma once
#include <cuda_bf16.h>
extern "C++" {

// After the pointers come ir::MatrixShape, and the numbers of the IR's enumerators.
__device__ void __sarek_matrix_access(const void* fragment, const void* address, unsigned stride,
                                      bool stores, int m, int n, int k, int role, int component,
                                      bool is_column_major);
__device__ void __sarek_matrix_multiply(void* d, const void* a, const void* b, const void* c, int m,
                                        int n, int k, int factors, int addend, int result,
                                        bool saturates, bool a_is_column_major,
                                        bool b_is_column_major);

namespace nvcuda::wmma {

struct row_major;
struct col_major;
struct matrix_a;
struct matrix_b;
struct accumulator;
enum layout_t { mem_row_major, mem_col_major };
namespace precision {
struct tf32;
}

template <typename T>
constexpr int __component = __is_same(T, __half)            ? 0
                            : __is_same(T, __nv_bfloat16)   ? 1
                            : __is_same(T, precision::tf32) ? 2
                            : __is_same(T, float)           ? 3
                            : __is_same(T, double)          ? 4
                            : __is_same(T, signed char)     ? 5
                            : __is_same(T, unsigned char)   ? 6
                                                            : 7;
template <typename Use>
constexpr int __role = __is_same(Use, matrix_a)   ? 0
                       : __is_same(Use, matrix_b) ? 1
                                                  : 2;
template <typename T>
struct __Stored {
  using type = T;
};
template <>
struct __Stored<precision::tf32> {
  using type = float;
};

template <typename Use, int M, int N, int K, typename T, typename Layout = void>
struct fragment {
  using element_type = typename __Stored<T>::type;
  using storage_element_type = element_type;
  enum {
    num_elements = __role<Use> != 2 && __component<T> == 0
                       ? 16
                       : (__role<Use> == 1 ? K : M) * (__role<Use> == 0 ? K : N) / 32,
    num_storage_elements = num_elements
  };
  alignas(4) alignas(element_type) element_type x[num_elements];
};

template <typename Use, int M, int N, int K, typename T, typename Layout>
__device__ void fill_fragment(fragment<Use, M, N, K, T, Layout>& f,
                              const typename __Stored<T>::type& value) {
#pragma unroll
  for (int i = 0; i < f.num_elements; ++i) f.x[i] = value;
}

template <typename Use, int M, int N, int K, typename T, typename Layout>
__device__ void load_matrix_sync(fragment<Use, M, N, K, T, Layout>& f,
                                 const typename __Stored<T>::type* from, unsigned stride) {
  __sarek_matrix_access(f.x, from, stride, false, M, N, K, __role<Use>, __component<T>,
                        __is_same(Layout, col_major));
}

template <bool kStores, int M, int N, int K, typename T>
__device__ void __move_sums(const T* elements, const T* address, unsigned stride, layout_t layout) {
  if (layout == mem_col_major)
    return __sarek_matrix_access(elements, address, stride, kStores, M, N, K, 2, __component<T>,
                                 true);
  __sarek_matrix_access(elements, address, stride, kStores, M, N, K, 2, __component<T>, false);
}
template <int M, int N, int K, typename T>
__device__ void load_matrix_sync(fragment<accumulator, M, N, K, T>& f, const T* from,
                                 unsigned stride, layout_t layout) {
  __move_sums<false, M, N, K>(f.x, from, stride, layout);
}
template <int M, int N, int K, typename T>
__device__ void store_matrix_sync(T* to, const fragment<accumulator, M, N, K, T>& f,
                                  unsigned stride, layout_t layout) {
  __move_sums<true, M, N, K>(f.x, to, stride, layout);
}

template <int M, int N, int K, typename D, typename T, typename A, typename B, typename C>
__device__ void mma_sync(fragment<accumulator, M, N, K, D>& d,
                         const fragment<matrix_a, M, N, K, T, A>& a,
                         const fragment<matrix_b, M, N, K, T, B>& b,
                         const fragment<accumulator, M, N, K, C>& c, bool saturates = false) {
  if (__is_same(D, int) && saturates)
    return __sarek_matrix_multiply(d.x, a.x, b.x, c.x, M, N, K, __component<T>, __component<C>,
                                   __component<D>, __is_same(D, int), __is_same(A, col_major),
                                   __is_same(B, col_major));
  __sarek_matrix_multiply(d.x, a.x, b.x, c.x, M, N, K, __component<T>, __component<C>,
                          __component<D>, false, __is_same(A, col_major), __is_same(B, col_major));
}

// Ties go away from zero.
__device__ inline float __float_to_tf32(float x) {
  return isfinite(x) ? __uint_as_float((__float_as_uint(x) + 0x1000) & 0xffffe000) : x;
}

}  // namespace nvcuda::wmma
}

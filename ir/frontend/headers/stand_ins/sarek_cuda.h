// The prelude of a source that is loaded at run time, where there may be no standard library.
#pragma clang system_header

#define __managed__ __device__
#define __linux__ 1
#define __unix__ 1

#include <host_defines.h>
#include <math_constants.h>
#include <sarek_constants.h>
#include <sarek_sequences.h>

#define SAREK_TYPE(name, type) \
  typedef type name;           \
  namespace std {              \
  using ::name;                \
  }
SAREK_TYPE(int8_t, signed char);
SAREK_TYPE(uint8_t, unsigned char);
SAREK_TYPE(int16_t, short);
SAREK_TYPE(uint16_t, unsigned short);
SAREK_TYPE(int32_t, int);
SAREK_TYPE(uint32_t, unsigned);
SAREK_TYPE(int64_t, long);
SAREK_TYPE(uint64_t, unsigned long);
SAREK_TYPE(intptr_t, long);
SAREK_TYPE(uintptr_t, unsigned long);
SAREK_TYPE(ptrdiff_t, long);
SAREK_TYPE(size_t, unsigned long);
SAREK_TYPE(int_fast8_t, int8_t);
SAREK_TYPE(int_fast16_t, int64_t);
SAREK_TYPE(int_fast32_t, int64_t);
SAREK_TYPE(int_fast64_t, int64_t);
SAREK_TYPE(int_least8_t, int8_t);
SAREK_TYPE(int_least16_t, int16_t);
SAREK_TYPE(int_least32_t, int32_t);
SAREK_TYPE(int_least64_t, int64_t);
SAREK_TYPE(uint_fast8_t, uint8_t);
SAREK_TYPE(uint_fast16_t, uint64_t);
SAREK_TYPE(uint_fast32_t, uint64_t);
SAREK_TYPE(uint_fast64_t, uint64_t);
SAREK_TYPE(uint_least8_t, uint8_t);
SAREK_TYPE(uint_least16_t, uint16_t);
SAREK_TYPE(uint_least32_t, uint32_t);
SAREK_TYPE(uint_least64_t, uint64_t);
typedef uint8_t u_int8_t;
typedef uint16_t u_int16_t;
typedef uint32_t u_int32_t;
typedef uint64_t u_int64_t;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

typedef long ssize_t, off_t, clock_t, time_t;
typedef struct _IO_FILE FILE;

#include <cuda_runtime.h>

SAREK_INLINE void* operator new(size_t, void* place) noexcept { return place; }

namespace std {
template <typename T>
struct initializer_list {
  constexpr const T* begin() const { return __first; }
  constexpr const T* end() const { return __first + __size; }
  constexpr size_t size() const { return __size; }
  const T* __first;
  size_t __size;
};
}  // namespace std

#include <sarek_device.h>
namespace std {
using ::memcpy, ::memset, ::printf;
}

// Between a kernel that was compiled for the host and the double that runs it.
#pragma once

namespace sarek::shim {

struct Index {
  unsigned x, y, z;
};

struct Thread {
  Index thread, group, group_size, group_count;
  void (*barrier)();
  // Waits for the lanes of `mask`, or if that is 0, until no lane is at an earlier line. Returns
  // the lanes that have met, and their values.
  unsigned (*meet)(unsigned mask, int line, unsigned value, unsigned* values);
};

inline constexpr unsigned kMaxDynamicBytes = 256 << 10;
inline constexpr int kMaxParameters = 1024;

struct Argument {
  unsigned offset, size;
  bool is_pointer;
};

// Each kernel exports one of these, as shim_NAME.
struct Kernel {
  void (*run)(const char* arguments);  // As the thread that `current` describes.
  Thread* current;
  bool waits;  // For other threads.
  unsigned max_threads;
  unsigned argument_bytes;
  int argument_count;
  Argument arguments[kMaxParameters];
};

}  // namespace sarek::shim

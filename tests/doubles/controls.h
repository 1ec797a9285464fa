// What a test can do to the double of a driver, which exports these beside the driver's functions.
#pragma once

extern "C" {

// The next call of this name, such as "cuMemAlloc", fails with `result`. For the name "kernel", the
// next kernel faults when it runs.
void sarek_double_fail(const char* call, int result);
int sarek_double_count(const char* call);

// Stand in for the program's own capture of a stream, in global mode. The end returns the number
// of operations that were captured, or -1 if something invalidated the capture.
void sarek_double_begin_capture(void* stream);
int sarek_double_end_capture(void* stream);
}

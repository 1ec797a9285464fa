// For the programs here, each of which checks itself. It works in C, too.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(...)                                                                                 \
  do {                                                                                             \
    if (!(__VA_ARGS__)) {                                                                          \
      fprintf(stderr, "%s:%d: not so: %s\nthe last error: %s\n", __FILE__, __LINE__, #__VA_ARGS__, \
              cudaGetErrorString(cudaGetLastError()));                                             \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)
#define OK(...) CHECK((__VA_ARGS__) == 0)

// The functions that the driver supplies to a module.
#include <cstdio>

#include "tests/doubles/ptx/decoder.h"

namespace sarek::doubles::ptx {
namespace {

Bits read_generic(Thread& thread, Bits address, unsigned bytes) {
  return load_bits(thread.memory->locate(thread, Space::kGeneric, address, bytes, Use::kRead),
                   bytes);
}

std::string read_text(Thread& thread, Bits address) {
  std::string text;
  while (const Bits letter = read_generic(thread, address++, 1)) text += static_cast<char>(letter);
  return text;
}

char* in_frame(Thread& thread, const Slice& slice) {
  return &thread.stack.local[thread.get({kFrameSlot}) + slice.offset];
}

// Prints at once. Each value is aligned to its size. Returns their number.
int print_formatted(Thread& thread, const std::string& format, Bits values) {
  int count = 0;
  const auto next = [&](unsigned bytes) {
    ++count;
    values = (values + bytes - 1) / bytes * bytes + bytes;
    return read_generic(thread, values - bytes, bytes);
  };
  for (size_t at = 0; at < format.size(); ++at) {
    const size_t end = format.find_first_not_of("-+ #0123456789.*hlz", at + 1);
    if (format[at] != '%' || end == std::string::npos || format[end] == '%') {
      std::putchar(format[at]);
      if (format[at] == '%' && end != std::string::npos) at = end;
      continue;
    }
    std::string one;
    for (const char letter : format.substr(at, end + 1 - at))
      one += letter == '*' ? std::to_string(static_cast<int>(next(4))) : std::string(1, letter);
    at = end;
    if (one.back() == 's') {
      std::printf(one.c_str(), read_text(thread, next(8)).c_str());
    } else if (one.find_first_of("aAeEfFgG") != std::string::npos) {
      std::printf(one.c_str(), std::bit_cast<double>(next(8)));
    } else if (std::string_view("cdiouxXp").find(one.back()) == std::string_view::npos) {
      throw Violation("the conversion " + one + " is unknown");
    } else if (one.find_first_of("lzp") != std::string::npos) {
      std::printf(one.c_str(), next(8));
    } else {
      std::printf(one.c_str(), static_cast<int>(next(4)));
    }
  }
  return count;
}

}  // namespace

Action system_call(const Decoder& in, std::string_view name, std::vector<Slice> arguments,
                   std::vector<Slice> results) {
  const auto argument = [arguments](Thread& thread, size_t index) {
    return load_bits(in_frame(thread, arguments[index]), arguments[index].size);
  };
  if (name == "vprintf" && arguments.size() == 2 && results.size() == 1) {
    return [=](Thread& thread) {
      const int count =
          print_formatted(thread, read_text(thread, argument(thread, 0)), argument(thread, 1));
      store_bits(in_frame(thread, results[0]), 4, count);
    };
  }
  if (name != "__assertfail" || arguments.size() != 5)
    in.refuse("the function " + std::string(name) + " is unknown");
  return [=](Thread& thread) {
    std::fprintf(
        stderr, "%s:%u: Assertion `%s` failed.\n", read_text(thread, argument(thread, 1)).c_str(),
        static_cast<unsigned>(argument(thread, 2)), read_text(thread, argument(thread, 0)).c_str());
    throw Stop{Ending::kAssertionFailed};
  };
}

}  // namespace sarek::doubles::ptx

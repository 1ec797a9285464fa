#include "runtime/cli/npy.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <span>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runtime/cli/failure.h"
#include "runtime/npy_header.h"

namespace sarek::cli {
namespace {

using tooling::kNpyMagic;

constexpr size_t kMaxHeaderBytes = 1 << 20;

std::string take(std::istream& in, size_t count) {
  std::string bytes(count, '\0');
  if (!in.read(bytes.data(), static_cast<std::streamsize>(count)))
    fail("not a .npy file: it ends within its header");
  return bytes;
}

// A Python dictionary, which comes back without its spaces and quotes.
std::string read_header(std::istream& in) {
  const std::string start = take(in, kNpyMagic.size() + 2);
  if (absl::StartsWith(start, "PK"))
    fail("it is an .npz archive; save the one array with numpy.save");
  if (!absl::StartsWith(start, kNpyMagic)) fail("not a .npy file");
  const char version = start[kNpyMagic.size()];
  if (version < 1 || version > 3) fail(".npy version ", static_cast<int>(version), " is unknown");
  size_t length = 0;
  int shift = 0;
  for (const char digit : take(in, version == 1 ? 2 : 4)) {
    length |= size_t{static_cast<unsigned char>(digit)} << std::exchange(shift, shift + 8);
  }
  if (length > kMaxHeaderBytes) fail("its header exceeds 1 MiB");
  std::string header = take(in, length);
  std::erase_if(header, [](char c) { return absl::ascii_isspace(c) || c == '\'' || c == '"'; });
  return header;
}

std::string field(const std::string& header, const std::string& key, const char* terminators) {
  const size_t found = header.find(key);
  if (found == std::string::npos) fail("its header lacks '", key, "'");
  const size_t first = found + key.size();
  return header.substr(first, header.find_first_of(terminators, first) - first);
}

// The first index varies fastest in `elements`, and the last in the result.
Bytes to_c_order(const Bytes& elements, const std::vector<size_t>& shape, size_t size) {
  Bytes result(elements.size());
  for (size_t from = 0; from < elements.size() / size; ++from) {
    size_t to = 0;
    size_t rest = from;
    for (const size_t extent : shape)
      to = to * extent + std::exchange(rest, rest / extent) % extent;
    std::copy_n(&elements[from * size], size, &result[to * size]);
  }
  return result;
}

}  // namespace

Bytes read_npy(std::istream& in, ElementType type, size_t count) {
  const std::string header = read_header(in);
  const std::string stored = field(header, "descr:", ",}");
  if (stored.starts_with('['))
    fail("it holds records with fields, but the buffer's elements are ", type.name());
  // NumPy has no bfloat16. Its extensions save one as two raw bytes, and people save its bits.
  const std::string code = stored.empty() ? "" : stored.substr(1);
  if (code != type.kind + std::to_string(type.size) && (type.kind != 'V' || code != "u2")) {
    fail("it holds elements of type '", stored, "', but the buffer's are ", type.name());
  }
  std::vector<size_t> shape;
  size_t elements = 1;
  for (const absl::string_view extent :
       absl::StrSplit(field(header, "shape:(", ")"), ',', absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(absl::StripSuffix(extent, "L"), &shape.emplace_back()) ||
        __builtin_mul_overflow(elements, shape.back(), &elements)) {
      fail("its shape is malformed");
    }
  }
  if (elements != count) fail("it holds ", elements, " elements, but the buffer has ", count);

  // It grows with what arrives, so that a short file is refused whatever it claims.
  Bytes bytes;
  for (const size_t wanted = count * type.size; bytes.size() < wanted;) {
    const size_t done = bytes.size();
    bytes.resize(std::min(wanted, std::max<size_t>(8 * done, 1 << 20)));
    if (!in.read(reinterpret_cast<char*>(&bytes[done]),
                 static_cast<std::streamsize>(bytes.size() - done)))
      fail("it is cut short: ", done + in.gcount(), " of ", wanted, " bytes of data are there");
  }
  for (size_t i = 0; stored[0] == '>' && i < count; ++i) {
    std::ranges::reverse(std::span(bytes).subspan(i * type.size, type.size));
  }
  std::erase(shape, 1);
  if (field(header, "fortran_order:", ",}") == "True") return to_c_order(bytes, shape, type.size);
  return bytes;
}

Bytes read_npy(const std::filesystem::path& file, ElementType type, size_t count) {
  std::ifstream in(file, std::ios::binary);
  if (!in) fail("cannot read ", file.string(), ": ", std::generic_category().message(errno));
  return at(file.string(), [&] { return read_npy(in, type, count); });
}

void write_npy(const std::filesystem::path& file, ElementType type, const Bytes& elements) {
  std::ofstream out(file, std::ios::binary);
  out << tooling::npy_header(type.kind, type.size, elements.size() / type.size);
  out.write(reinterpret_cast<const char*>(elements.data()), std::ssize(elements));
  out.close();
  if (!out) fail("cannot write ", file.string(), ": ", std::generic_category().message(errno));
}

}  // namespace sarek::cli

#include "benchmarks/ways/nvcc_run.h"

#include <span>
#include <utility>

#include "runtime/cli/failure.h"

namespace sarek::benchmarks {
namespace {

using cli::Program;

template <typename T>
void pad_for(cli::Bytes& bytes) {
  bytes.resize((bytes.size() + alignof(T) - 1) / alignof(T) * alignof(T));
}

template <typename T>
void append_aligned(cli::Bytes& bytes, const T& value) {
  const auto own = std::as_bytes(std::span(&value, 1));
  pad_for<T>(bytes);
  bytes.insert(bytes.end(), own.begin(), own.end());
}

}  // namespace

NvccRun::NvccRun(const CudaStream& stream, Program program)
    : stream_(stream), program_(std::move(program)), kernels_(stream, program_.sources) {
  for (size_t i = 0; i < program_.buffers.size(); ++i) {
    CUdeviceptr address = 0;
    must(stream.calls.allocate(&address, size_of(i)));
    addresses_.emplace_back(new CUdeviceptr(address), [&stream](const CUdeviceptr* own) {
      stream.calls.free.raw(*own);
      delete own;
    });
  }
  for (const uint32_t index : program_.order) {
    const Program::Step& step = program_.steps[index];
    actions_.push_back(cli::at(absl::StrCat(program_.path.string(), ": ", program_.places[index]),
                               [&] { return prepare(step); }));
  }
}

size_t NvccRun::size_of(size_t buffer) const {
  return program_.buffers[buffer].count * program_.buffers[buffer].type.size;
}

// An empty type is a struct's member.
void NvccRun::append(cli::Bytes& bytes, const Program::Value& value,
                     const std::string& type) const {
  const auto* view = std::get_if<Program::View>(&value.content);
  const auto* number = std::get_if<cli::Number>(&value.content);
  const auto* members = std::get_if<std::vector<Program::Value>>(&value.content);
  const bool is_pointer = type.find('*') != std::string::npos;
  if (view != nullptr && (is_pointer || type.empty())) {
    const size_t offset = view->offset * program_.buffers[view->buffer].type.size;
    append_aligned(bytes, address_of(view->buffer) + offset);
  } else if (number != nullptr && type == "float") {
    append_aligned(bytes, static_cast<float>(cli::to_double(*number)));
  } else if (number != nullptr && (type == "int" || type == "unsigned int" || type.empty())) {
    const cli::ElementType element = {type.starts_with("unsigned") ? 'u' : 'i', 4};
    append_aligned(bytes, static_cast<uint32_t>(element.encode(*number)));
  } else if (members != nullptr && !is_pointer) {
    pad_for<CUdeviceptr>(bytes);
    for (const Program::Value& member : *members) append(bytes, member, "");
    pad_for<CUdeviceptr>(bytes);
  } else {
    cli::fail("an argument cannot be passed as ", type.empty() ? "a struct's member" : type);
  }
}

NvccRun::Action NvccRun::prepare(const Program::Launch& launch) const {
  const NvccKernel& kernel = kernels_[launch.kernel];
  const Geometry& shape = launch.geometry;
  if (kernel.parameter_types.size() != launch.arguments.size())
    cli::fail(launch.kernel, " takes ", kernel.parameter_types.size(), " arguments");
  if (shape.leaves_group_size || (shape.offset.x | shape.offset.y | shape.offset.z) != 0)
    cli::fail("CUDA takes neither a size nor an offset");
  const auto values = std::make_shared<std::vector<cli::Bytes>>(launch.arguments.size());
  std::vector<void*> pointers;
  for (size_t i = 0; i < values->size(); ++i) {
    cli::Bytes& bytes = (*values)[i];
    append(bytes, launch.arguments[i], kernel.parameter_types[i]);
    pointers.push_back(bytes.data());
  }
  return [this, function = kernel.function, shape, values, pointers]() mutable {
    must(stream_.calls.launch(function, shape.groups.x, shape.groups.y, shape.groups.z,
                              shape.threads.x, shape.threads.y, shape.threads.z, shape.shared_bytes,
                              stream_.handle(), pointers.data(), nullptr));
  };
}

NvccRun::Action NvccRun::prepare(const Program::Step& step) const {
  if (const auto* launch = std::get_if<Program::Launch>(&step)) return prepare(*launch);
  if (const auto* fill = std::get_if<Program::Fill>(&step); fill != nullptr && fill->pattern == 0) {
    return [this, to = fill->buffer] {
      must(stream_.calls.fill_bytes(address_of(to), 0, size_of(to), stream_.handle()));
    };
  }
  const auto* copy = std::get_if<Program::Copy>(&step);
  if (copy == nullptr || size_of(copy->from) != size_of(copy->to))
    cli::fail("only launches, copies and fills with zeros run without Sarek");
  return [this, from = copy->from, to = copy->to] {
    must(stream_.calls.copy(address_of(to), address_of(from), size_of(to), stream_.handle()));
  };
}

void NvccRun::upload(const Contents& contents) const {
  for (size_t i = 0; i < program_.buffers.size(); ++i) {
    const Program::BufferSpec& spec = program_.buffers[i];
    if (spec.is_temporary()) {
      must(stream_.calls.fill_bytes(address_of(i), 0, size_of(i), stream_.handle()));
      continue;
    }
    const auto found = contents.find(spec.name);
    if (found == contents.end() || found->second.size() != size_of(i))
      cli::fail(program_.path.string(), ": the original has no buffer like ", spec.name);
    must(stream_.calls.upload(address_of(i), found->second.data(), size_of(i), stream_.handle()));
  }
  stream_.finish();
}

Contents NvccRun::read() const {
  Contents all;
  for (size_t i = 0; i < program_.buffers.size(); ++i) {
    if (program_.buffers[i].is_temporary()) continue;
    cli::Bytes& bytes = all[program_.buffers[i].name] = cli::Bytes(size_of(i));
    must(stream_.calls.read(bytes.data(), address_of(i), bytes.size(), stream_.handle()));
  }
  stream_.finish();
  return all;
}

void NvccRun::issue_all() const {
  for (const Action& action : actions_) action();
}

}  // namespace sarek::benchmarks

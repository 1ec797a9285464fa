// Making images, and what they say of themselves.
#include <algorithm>

#include "runtime/compat/opencl/image_formats.h"
#include "runtime/compat/opencl/memory.h"

namespace sarek::opencl {
namespace {

bool is_image_type(cl_mem_object_type type) {
  return type >= CL_MEM_OBJECT_IMAGE2D && type <= CL_MEM_OBJECT_IMAGE1D_BUFFER;
}
bool has_rows(cl_mem_object_type type) {
  return type >= CL_MEM_OBJECT_IMAGE2D && type <= CL_MEM_OBJECT_IMAGE2D_ARRAY;
}

Extent extent_of(const cl_image_desc& asked) {
  const cl_mem_object_type type = asked.image_type;
  const Extent extent = {asked.image_width, has_rows(type) ? asked.image_height : 1,
                         is_array(type)                  ? asked.image_array_size
                         : type == CL_MEM_OBJECT_IMAGE3D ? asked.image_depth
                                                         : 1};
  const size_t side = type == CL_MEM_OBJECT_IMAGE3D          ? kMaxVolumeSide
                      : type == CL_MEM_OBJECT_IMAGE1D_BUFFER ? kMaxBufferImageWidth
                                                             : kMaxImageSide;
  if (std::ranges::min(extent) == 0 || extent[0] > side || extent[1] > side ||
      extent[2] > kMaxVolumeSide)
    fail(CL_INVALID_IMAGE_SIZE, "such an image cannot have ", extent[0], " x ", extent[1], " x ",
         extent[2], " texels");
  return extent;
}

// Of the host's memory or the buffer that it is made from.
compat::Pitches pitches_of(const cl_image_desc& asked, const compat::Box& box, size_t texel_bytes,
                           bool has_source) {
  const size_t given_slice = has_slices(asked.image_type) ? asked.image_slice_pitch : 0;
  require(has_source || (asked.image_row_pitch == 0 && given_slice == 0),
          CL_INVALID_IMAGE_DESCRIPTOR, "only an image that is made from memory has pitches");
  constexpr size_t kMaxPitch = size_t{1} << 40;
  const size_t row = asked.image_row_pitch != 0 ? asked.image_row_pitch : box.width;
  const size_t slice = given_slice != 0 ? given_slice : row * box.height;
  require(row >= box.width && row % texel_bytes == 0 && row < kMaxPitch &&
              slice >= row * box.height && slice % texel_bytes == 0 && given_slice < kMaxPitch,
          CL_INVALID_IMAGE_DESCRIPTOR, "a pitch is too short or too long, or is not whole texels");
  return {row, slice};
}

Memory* source_of(const cl_image_desc& asked, const Context& context) {
  if (asked.buffer == nullptr && asked.image_type != CL_MEM_OBJECT_IMAGE1D_BUFFER) return nullptr;
  Memory& source = find<Memory>(asked.buffer, CL_INVALID_IMAGE_DESCRIPTOR);
  require(!source.shape && source.context.get() == &context &&
              (asked.image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER ||
               asked.image_type == CL_MEM_OBJECT_IMAGE2D),
          CL_INVALID_IMAGE_DESCRIPTOR,
          "only a 1-D or 2-D image is made from a buffer, and of its own context");
  return &source;
}

Ref<Memory> create_image(cl_context handle, cl_mem_flags flags, const cl_image_format* format,
                         const cl_image_desc* asked, void* host) {
  Context& context = find<Context>(handle);
  Memory::check_flags(flags, host);
  const TexelFormat texel(format);
  require(asked != nullptr && is_image_type(asked->image_type) && asked->num_mip_levels == 0 &&
              asked->num_samples == 0,
          CL_INVALID_IMAGE_DESCRIPTOR,
          "there is no such type of image, and none has levels or samples");
  const Extent extent = extent_of(*asked);
  Memory* const source = source_of(*asked, context);
  const compat::Box box{extent[0] * texel.bytes(), extent[1], extent[2]};
  const compat::Pitches given =
      pitches_of(*asked, box, texel.bytes(), host != nullptr || source != nullptr);
  const compat::Pitches own =
      source != nullptr || (flags & CL_MEM_USE_HOST_PTR) != 0 ? given : compat::Pitches::dense(box);
  const size_t bytes = own.slice * box.depth;
  require(source == nullptr || own.span(box) <= source->size, CL_INVALID_IMAGE_DESCRIPTOR,
          "the image is larger than its buffer");
  require(bytes <= context.device.largest_buffer && bytes / texel.channel_bytes <= INT32_MAX,
          CL_MEM_OBJECT_ALLOCATION_FAILURE,
          "an image is at most as large as a buffer, and has fewer than 2^31 channels in all");
  Ref<Memory> memory = source != nullptr
                           ? make<Memory>(*source, flags, 0, std::min(bytes, source->size))
                           : make<Memory>(context, flags, bytes, host);
  memory->shape = {*format, *asked, texel.bytes(), extent, own};
  memory->image = context.device.device.image(
      memory->reach,
      {extent[0], extent[1], extent[2], texel.order, texel.type, own.row, own.slice});
  if (host != nullptr) memory->initialise({0, own, box}, {static_cast<std::byte*>(host), given});
  return memory;
}

// OpenCL 1.1's calls have no code for a description.
cl_mem create_plain_image(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                          const cl_image_desc& asked, void* host) {
  try {
    return create_image(context, flags, format, &asked, host)->hand_out();
  } catch (const Failure& failure) {
    fail(failure.code == CL_INVALID_IMAGE_DESCRIPTOR ? CL_INVALID_IMAGE_SIZE : failure.code,
         failure.what());
  }
}

}  // namespace

extern "C" {

cl_mem clCreateImageWithProperties(cl_context context, const cl_mem_properties* properties,
                                   cl_mem_flags flags, const cl_image_format* format,
                                   const cl_image_desc* description, void* host, cl_int* code) {
  return serve(code, [&] {
    const Ref<Memory> memory = create_image(context, flags, format, description, host);
    memory->properties = checked_memory_properties(properties);
    return memory->hand_out();
  });
}

cl_mem clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                     const cl_image_desc* description, void* host, cl_int* code) {
  return clCreateImageWithProperties(context, nullptr, flags, format, description, host, code);
}

cl_mem clCreateImage2D(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                       size_t width, size_t height, size_t row_pitch, void* host, cl_int* code) {
  return serve(code, [&] {
    return create_plain_image(context, flags, format,
                              {CL_MEM_OBJECT_IMAGE2D, width, height, 0, 0, row_pitch, 0, 0, 0, {}},
                              host);
  });
}

cl_mem clCreateImage3D(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                       size_t width, size_t height, size_t depth, size_t row_pitch,
                       size_t slice_pitch, void* host, cl_int* code) {
  return serve(code, [&] {
    return create_plain_image(
        context, flags, format,
        {CL_MEM_OBJECT_IMAGE3D, width, height, depth, 0, row_pitch, slice_pitch, 0, 0, {}}, host);
  });
}

cl_int clGetSupportedImageFormats(cl_context context, cl_mem_flags flags, cl_mem_object_type type,
                                  cl_uint room, cl_image_format* formats, cl_uint* count) {
  return serve([&] {
    find<Context>(context);
    Memory::check_flags(
        flags & ~(CL_MEM_KERNEL_READ_AND_WRITE | CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR),
        nullptr);
    require(is_image_type(type) && (room != 0 || formats == nullptr), CL_INVALID_VALUE,
            "there is no such type of image, or no room for a format");
    const std::vector<cl_image_format> all = supported_formats();
    if (formats != nullptr) std::copy_n(all.begin(), std::min<size_t>(room, all.size()), formats);
    if (count != nullptr) *count = all.size();
  });
}

cl_int clGetImageInfo(cl_mem handle, cl_image_info name, size_t room, void* to, size_t* size) {
  return serve([&] {
    const Memory& memory = Memory::find_image(handle);
    const ImageShape& shape = memory.shape.value();
    const cl_mem_object_type type = memory.type();
    const Answer answer{room, to, size};
    switch (name) {
      case CL_IMAGE_FORMAT: return answer.value<cl_image_format>(shape.format);
      case CL_IMAGE_ELEMENT_SIZE: return answer.value<size_t>(shape.texel_bytes);
      case CL_IMAGE_ROW_PITCH: return answer.value<size_t>(shape.pitches.row);
      case CL_IMAGE_SLICE_PITCH:
        return answer.value<size_t>(has_slices(type) ? shape.pitches.slice : 0);
      case CL_IMAGE_WIDTH: return answer.value<size_t>(shape.extent[0]);
      case CL_IMAGE_HEIGHT: return answer.value<size_t>(has_rows(type) ? shape.extent[1] : 0);
      case CL_IMAGE_DEPTH:
        return answer.value<size_t>(type == CL_MEM_OBJECT_IMAGE3D ? shape.extent[2] : 0);
      case CL_IMAGE_ARRAY_SIZE: return answer.value<size_t>(is_array(type) ? shape.extent[2] : 0);
      case CL_IMAGE_BUFFER: return answer.value<cl_mem>(shape.description.buffer);
      case CL_IMAGE_NUM_MIP_LEVELS:
      case CL_IMAGE_NUM_SAMPLES: return answer.value<cl_uint>(0);
      default: refuse_query(name);
    }
  });
}

}  // extern "C"

}  // namespace sarek::opencl

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <mutex>

#include "backend/plugin.h"
#include "backends/gpu_common/generators.h"

namespace proa::gpu {
namespace {

// OpenCL 1.2 has no pointers into a buffer, so an offset goes with each.
constexpr std::string_view kDialect = R"(
#pragma OPENCL FP_CONTRACT OFF
#define KERNEL __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
#define FUNCTION
#define SHARED __local
#define BUFFER(type, name) __global char* name##_base, const ulong name##_offset
#define LAST_PARAMETERS
#define UNROLLED _Pragma("unroll")
#define READ(values, name, at) EACH_LANE values[lane] = name[(at) + lane]
#define READ_OR_ZERO(values, name, at) EACH_LANE values[lane] = (at) >= 0 ? name[(at) + lane] : 0.0f
#define WRITE(name, at, values) EACH_LANE name[(at) + lane] = values[lane]
#define OPEN(type, name, index) __global type* const name = (__global type*)(name##_base + name##_offset);
#define THREAD ((int)get_local_id(0))
#define BLOCK_X ((int)get_group_id(0))
#define AWAIT_INPUTS()
#define PREFETCH(name, bytes)
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
#define FLOAT_BITS(bits) as_float(bits)
#define ALL_REDUCE(combine, x) { \
  partial[THREAD] = x; \
  SYNC(); \
  for (int apart = THREADS / 2; apart > 0; apart /= 2) { \
    if (THREAD < apart) partial[THREAD] = combine(partial[THREAD], partial[THREAD + apart]); \
    SYNC(); \
  } \
  x = partial[0]; \
  SYNC(); }
typedef long i64;
typedef ulong u64;
)";

void check(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) return;
  const bool is_full =
      status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY || status == CL_INVALID_BUFFER_SIZE;
  fail(is_full ? Status::out_of_memory : Status::unsupported, "OpenCL could not {}: error {}", action, status);
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

// Calls one of the functions that return a new object, and a status through their last parameter.
template <class Handle, class Create, class... Args>
Owned<Handle> create(std::string_view action, cl_int (*release)(Handle), Create function, Args... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<Handle> object(function(arguments..., &status), release);
  check(status, action);
  return object;
}

Owned<cl_mem> allocate(cl_context context, cl_mem_flags flags, size_t bytes, void* source = nullptr) {
  return create("allocate memory", clReleaseMemObject, clCreateBuffer, context, flags, bytes, source);
}

// Calls one of the functions that give text.
template <class Query, class... Args>
std::string text_of(Query query, Args... arguments) {
  size_t size = 0;
  check(query(arguments..., 0, nullptr, &size), "answer a query");
  std::string text(size, '\0');
  check(query(arguments..., size, text.data(), nullptr), "answer a query");
  return text.substr(0, text.find('\0'));
}

// GPUs come first, whichever platform has them.
cl_device_id find_device(int index) {
  constexpr cl_uint kMost = 64;
  std::array<cl_platform_id, kMost> platforms = {};
  cl_uint platform_count = 0;
  check(clGetPlatformIDs(kMost, platforms.data(), &platform_count), "find a platform");
  std::vector<cl_device_id> devices;
  for (const cl_device_type type : {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU}) {
    for (cl_platform_id platform : std::span(platforms).first(std::min(platform_count, kMost))) {
      std::array<cl_device_id, kMost> found = {};
      cl_uint count = 0;
      if (clGetDeviceIDs(platform, type, kMost, found.data(), &count) != CL_SUCCESS) continue;
      devices.insert(devices.end(), found.begin(), found.begin() + std::min(count, kMost));
    }
  }
  if (index >= std::ssize(devices))
    fail(Status::invalid_argument, "there is no device {}; found {}", index, devices.size());
  return devices[index];
}

class OpenClQueue final : public Queue {
 public:
  OpenClQueue(cl_context context, cl_device_id device, std::mutex& launching)
      : context_(context),
        queue_(create("make a queue", clReleaseCommandQueue, clCreateCommandQueue, context, device,
                      CL_QUEUE_PROFILING_ENABLE)),
        launching_(launching) {}
  ~OpenClQueue() override { clFinish(queue_.get()); }

  std::byte* prepare(const DeviceWork& work) override {
    if (work.arena_bytes > arena_bytes_) {
      arena_.reset();
      arena_bytes_ = 0;
      arena_ = allocate(context_, CL_MEM_READ_WRITE, work.arena_bytes);
      arena_bytes_ = work.arena_bytes;
    }
    return staging_.reserve(work.download_end);
  }

  void run(const DeviceWork& work) override {
    run_with(work, [] { return nullptr; });
  }

  std::vector<int64_t> run_timed(const DeviceWork& work) override {
    std::vector<cl_event> events;
    const auto release = [](std::vector<cl_event>* made) { std::ranges::for_each(*made, clReleaseEvent); };
    const std::unique_ptr<std::vector<cl_event>, decltype(release)> owner(&events);
    run_with(work, [&] { return &events.emplace_back(); });
    std::vector<int64_t> times;
    for (cl_event event : events) {
      const auto moment = [&](cl_profiling_info which) {
        cl_ulong time = 0;
        check(clGetEventProfilingInfo(event, which, sizeof(time), &time, nullptr), "read the clock");
        return static_cast<int64_t>(time);
      };
      times.push_back(moment(CL_PROFILING_COMMAND_END) - moment(CL_PROFILING_COMMAND_START));
    }
    return times;
  }

  size_t held_bytes() const override { return arena_bytes_ + staging_.capacity(); }

 private:
  void run_with(const DeviceWork& work, FunctionRef<cl_event*()> next_event) {
    check(clEnqueueWriteBuffer(queue_.get(), arena_.get(), CL_TRUE, 0, work.upload_end, staging_.data(), 0, nullptr,
                               next_event()),
          "upload");
    for (const Launch& launch : work.launches) enqueue(launch, next_event());
    const size_t begin = work.download_begin;
    check(clEnqueueReadBuffer(queue_.get(), arena_.get(), CL_TRUE, begin, work.download_end - begin,
                              staging_.data() + begin, 0, nullptr, next_event()),
          "download");
  }

  void enqueue(const Launch& launch, cl_event* event) {
    const auto& function = *static_cast<const Function*>(launch.function);
    auto* kernel = static_cast<cl_kernel>(function.loaded);
    // A kernel holds its arguments until it is enqueued, and all contexts share it.
    const std::scoped_lock lock(launching_);
    cl_uint index = 0;
    const auto pass = [&]<class T>(T value) {
      check(clSetKernelArg(kernel, index++, sizeof(T), &value), "pass an argument");
    };
    for (const Argument& argument : launch.arguments) {
      if (const auto* integer = std::get_if<int32_t>(&argument)) {
        pass(*integer);
        continue;
      }
      const auto* place = std::get_if<ArenaOffset>(&argument);
      pass(place != nullptr ? arena_.get() : std::get<DeviceHandle>(argument));
      pass(cl_ulong{place != nullptr ? place->bytes : 0});
    }
    const auto threads = static_cast<size_t>(function.threads);
    const size_t all_threads = threads * launch.blocks[0];
    check(clEnqueueNDRangeKernel(queue_.get(), kernel, 1, nullptr, &all_threads, &threads, 0, nullptr, event),
          "launch a kernel");
  }

  cl_context context_;
  Owned<cl_command_queue> queue_;
  std::mutex& launching_;
  Owned<cl_mem> arena_ = {nullptr, clReleaseMemObject};
  size_t arena_bytes_ = 0;
  Buffer staging_;
};

class OpenClDevice final : public GpuDevice {
 public:
  explicit OpenClDevice(int index)
      : device_(find_device(index)),
        context_(
            create("start the device", clReleaseContext, clCreateContext, nullptr, 1, &device_, nullptr, nullptr)) {
    exact_division_ =
        (fact<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  }

  std::string description() const override { return text_of(clGetDeviceInfo, device_, CL_DEVICE_NAME); }
  Link link() const override { return {.per_run = 40'000, .per_byte = 0.2, .shares_cores = is_host()}; }
  Rates rates() const override {
    const double units = fact<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS);
    const double per_mac = (is_host() ? 0.5 : 0.1) / units;
    return {.per_step = 8000, .per_mac = per_mac, .per_integer_mac = per_mac, .per_byte = 0.4 / units};
  }
  std::string_view dialect() const override { return kDialect; }
  std::unique_ptr<Queue> make_queue() const override {
    return std::make_unique<OpenClQueue>(context_.get(), device_, launching_);
  }

 private:
  template <class T>
  T fact(cl_device_info which) const {
    T value = 0;
    check(clGetDeviceInfo(device_, which, sizeof(value), &value, nullptr), "answer a query");
    return value;
  }
  bool is_host() const { return (fact<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0; }

  const char* options() const { return exact_division_ ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w"; }

  std::string identity() const override {
    std::string text = options();
    for (const cl_device_info which : {CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION}) {
      text += ", " + text_of(clGetDeviceInfo, device_, which);
    }
    return text;
  }

  void build(cl_program program) const {
    if (clBuildProgram(program, 1, &device_, options(), nullptr, nullptr) == CL_SUCCESS) return;
    fail(Status::internal, "a kernel does not compile: {}",
         text_of(clGetProgramBuildInfo, program, device_, CL_PROGRAM_BUILD_LOG));
  }

  std::string compile(const std::string& source) const override {
    const char* text = source.c_str();
    const auto program =
        create("take a kernel", clReleaseProgram, clCreateProgramWithSource, context_.get(), 1, &text, nullptr);
    build(program.get());
    size_t size = 0;
    check(clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr), "measure a kernel");
    std::string binary(size, '\0');
    char* bytes = binary.data();
    check(clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof(bytes), &bytes, nullptr), "give out a kernel");
    return binary;
  }

  void* load(const std::string& binary, const Function& function) override {
    const size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    const auto program = create("load a kernel", clReleaseProgram, clCreateProgramWithBinary, context_.get(), 1,
                                &device_, &size, &bytes, nullptr);
    build(program.get());
    return kernels_
        .emplace_back(create("find a kernel", clReleaseKernel, clCreateKernel, program.get(), function.name.c_str()))
        .get();
  }

  DeviceHandle upload(const Tensor& tensor) override {
    if (tensor.byte_size() == 0) return nullptr;
    return weights_
        .emplace_back(
            allocate(context_.get(), CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, tensor.byte_size(), tensor.bytes()))
        .get();
  }

  cl_device_id device_;
  Owned<cl_context> context_;
  bool exact_division_ = false;
  std::vector<Owned<cl_kernel>> kernels_;
  std::vector<Owned<cl_mem>> weights_;
  mutable std::mutex launching_;
};

std::unique_ptr<Backend> make_backend(const PluginOptions& options) {
  return make_gpu_backend("opencl", std::make_unique<OpenClDevice>(options.device_index), {});
}

}  // namespace
}  // namespace proa::gpu

extern "C" [[gnu::visibility("default")]] const proa::Plugin proa_plugin = {PROA_VERSION, proa::gpu::make_backend};

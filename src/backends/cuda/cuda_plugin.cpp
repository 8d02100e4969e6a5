#include <fmt/ranges.h>
#include <nvrtc.h>

#include <bit>

#include "backend/plugin.h"
#include "backends/cuda/cuda_support.h"
#include "backends/cuda/tensor_core_kernels.h"

namespace proa::gpu {
namespace {

// Parameters are not __restrict__: the compiler would then be free to load them before AWAIT_INPUTS.
// An independent kernel runs beside the one before it, and waits for that only at its end, for the next one's sake.
constexpr std::string_view kDialect = R"(
#define KERNEL extern "C" __global__ __launch_bounds__(THREADS, RESIDENT_BLOCKS)
#define FUNCTION __device__ __forceinline__
#define SHARED __shared__
#define BUFFER(type, name) type* const name
#define OPEN(type, name)
#define THREAD ((int)threadIdx.x)
#define BLOCK_X ((int)blockIdx.x)
#define SYNC() __syncthreads()
#define FLOAT_BITS(bits) __uint_as_float(bits)
#if __CUDA_ARCH__ >= 900
struct LateWait {
  bool waits;
  ~LateWait() { if (waits) asm volatile("griddepcontrol.wait;" ::: "memory"); }
};
#define AWAIT_INPUTS() \
  const LateWait late_wait = {IS_INDEPENDENT && (threadIdx.x | blockIdx.x | blockIdx.y | blockIdx.z) == 0}; \
  if (IS_INDEPENDENT) asm volatile("fence.acq_rel.gpu;" ::: "memory"); \
  else asm volatile("griddepcontrol.wait;" ::: "memory"); \
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory")
#else
#define AWAIT_INPUTS()
#endif
#define PREFETCH(name, bytes) \
  for (int at = (BLOCK_X * THREADS + THREAD) * 128; at < bytes; at += gridDim.x * THREADS * 128) \
    asm volatile("prefetch.global.L2 [%0];" :: "l"((const char*)name + at));
#define ALL_REDUCE(combine, x) { \
  for (int apart = 16; apart > 0; apart /= 2) x = combine(x, __shfl_xor_sync(~0u, x, apart)); \
  if (THREADS > 32) { \
    if (THREAD % 32 == 0) partial[THREAD / 32] = x; \
    SYNC(); \
    x = partial[0]; \
    for (int warp = 1; warp < THREADS / 32; ++warp) x = combine(x, partial[warp]); \
    SYNC(); \
  } }
typedef long long i64;
typedef unsigned long long u64;
)";

constexpr int kHopper = 90;

void check_compiler(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) fail(Status::unsupported, "NVRTC failed: {}", nvrtcGetErrorString(result));
}

std::string text_of(nvrtcProgram program, nvrtcResult (*measure)(nvrtcProgram, size_t*),
                    nvrtcResult (*get)(nvrtcProgram, char*)) {
  size_t size = 0;
  check_compiler(measure(program, &size));
  std::string text(size, '\0');
  check_compiler(get(program, text.data()));
  return text;
}

class CudaDevice final : public GpuDevice {
 public:
  explicit CudaDevice(int index) : index_(index) {
    check(cuInit(0), "start");
    check(cuDeviceGet(&device_, index), fmt::format("find device {}", index));
    capability_ = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                  attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    if (capability_ < 75)
      fail(Status::unsupported, "expected compute capability 7.5 or higher, got {:.1f}", capability_ / 10.0);
    // Never released: starting it again would cost the next model a good part of a second.
    check(cuDevicePrimaryCtxRetain(&context_, device_), "start the device");
    architecture_ = fmt::format("-arch=sm_{}{}", capability_, capability_ == kHopper ? "a" : "");
    if (attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) != 0) make_pool();
  }

  ~CudaDevice() override {
    const InContext current(context_);
    modules_.clear();
    weights_.clear();
    pool_.reset();
  }

  std::vector<Generator> tuned_kernels(bool allows_fp16) const {
    std::vector<Generator> tuned;
    if (capability_ >= 80) tuned.emplace_back(generate_split_attention);
    if (capability_ == kHopper) {
      const int multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
      tuned.emplace_back([=](Draft& draft) { return generate_split_product(draft, multiprocessors, allows_fp16); });
    }
    return tuned;
  }

  std::string description() const override {
    std::array<char, 256> name = {};
    check(cuDeviceGetName(name.data(), name.size(), device_), "name the device");
    return name.data();
  }
  Link link() const override { return {.per_run = 14'000, .per_byte = 0.12, .shares_cores = false}; }
  Rates rates() const override {
    const double multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    const double per_mac = (capability_ == kHopper ? 0.005 : 0.025) / multiprocessors;
    return {.per_step = 2000, .per_mac = per_mac, .per_integer_mac = per_mac, .per_byte = 0.1 / multiprocessors};
  }
  std::string_view dialect() const override { return kDialect; }
  std::unique_ptr<Queue> make_queue() const override {
    return make_cuda_queue(context_, pool_.get(), capability_ >= kHopper);
  }
  std::optional<int> cuda_index() const override { return index_; }
  void release(void* memory) const noexcept override {
    const InContext current(context_);
    cuCtxSynchronize();
    cuMemFreeAsync(std::bit_cast<CUdeviceptr>(memory), nullptr);
  }

  void finish_loading() override {
    const InContext current(context_);
    GpuDevice::finish_loading();
    check(cuStreamSynchronize(nullptr), "upload weights");
  }

 private:
  int attribute(CUdevice_attribute which) const {
    int value = 0;
    check(cuDeviceGetAttribute(&value, which, device_), "describe the device");
    return value;
  }

  void make_pool() {
    CUmemPoolProps properties = {};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device_};
    CUmemoryPool pool = nullptr;
    check(cuMemPoolCreate(&pool, &properties), "make a pool for outputs");
    pool_.reset(pool);
    cuuint64_t kept_bytes = cuuint64_t{256} << 20U;
    check(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_bytes), "make a pool for outputs");
  }

  // Each operation keeps its rounding unless a kernel asks for fma.
  std::array<const char*, 3> options() const { return {architecture_.c_str(), "--fmad=false", "-default-device"}; }

  std::string identity() const override {
    int major = 0;
    int minor = 0;
    int driver = 0;
    check_compiler(nvrtcVersion(&major, &minor));
    check(cuDriverGetVersion(&driver), "tell its version");
    return fmt::format("{} nvrtc {}.{} driver {} {}", description(), major, minor, driver, fmt::join(options(), " "));
  }

  std::string compile(const std::string& source) const override {
    nvrtcProgram program = nullptr;
    check_compiler(nvrtcCreateProgram(&program, source.c_str(), "kernel", 0, nullptr, nullptr));
    const std::unique_ptr<nvrtcProgram, nvrtcResult (*)(nvrtcProgram*)> owner(&program, nvrtcDestroyProgram);
    if (nvrtcCompileProgram(program, static_cast<int>(options().size()), options().data()) != NVRTC_SUCCESS) {
      fail(Status::internal, "a kernel does not compile: {}",
           text_of(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog));
    }
    return text_of(program, nvrtcGetCUBINSize, nvrtcGetCUBIN);
  }

  void* load(const std::string& binary, const Function& function) override {
    CUmodule module = nullptr;
    check(cuModuleLoadData(&module, binary.data()), "load a kernel");
    modules_.emplace_back(module, cuModuleUnload);
    CUfunction loaded = nullptr;
    check(cuModuleGetFunction(&loaded, module, function.name.c_str()), "find a kernel");
    return loaded;
  }

  DeviceHandle upload(const Tensor& tensor) override {
    const InContext current(context_);
    void* memory = weights_.emplace_back(allocate_on_device(tensor.byte_size())).get();
    check(cuMemcpyHtoD(std::bit_cast<CUdeviceptr>(memory), tensor.bytes(), tensor.byte_size()), "upload weights");
    return memory;
  }

  int index_;
  Owned<CUmemoryPool> pool_ = {nullptr, cuMemPoolDestroy};
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  int capability_ = 0;
  std::string architecture_;
  std::vector<Owned<CUmodule>> modules_;
  std::vector<Owned<void*>> weights_;
};

std::unique_ptr<Backend> make_backend(const PluginOptions& options) {
  auto device = std::make_unique<CudaDevice>(options.device_index);
  std::vector<Generator> tuned = device->tuned_kernels(options.allows_fp16);
  return make_gpu_backend("cuda", std::move(device), std::move(tuned));
}

}  // namespace
}  // namespace proa::gpu

extern "C" [[gnu::visibility("default")]] const proa::Plugin proa_plugin = {PROA_VERSION, proa::gpu::make_backend};

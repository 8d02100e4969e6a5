#include <fmt/ranges.h>
#include <nvrtc.h>

#include <bit>

#include "backend/plugin.h"
#include "backends/cuda/cuda_dialect.h"
#include "backends/cuda/cuda_support.h"
#include "backends/cuda/tensor_core_kernels.h"

namespace proa::gpu {
namespace {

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
  CudaDevice(int index, bool allows_fp16) : index_(index), allows_fp16_(allows_fp16) {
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

  std::vector<Generator> tuned_kernels() const {
    std::vector<Generator> tuned;
    if (capability_ >= 80) tuned.emplace_back(generate_split_attention);
    if (capability_ == kHopper) {
      const int multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
      tuned.emplace_back(
          [=, this](Draft& draft) { return generate_split_product(draft, multiprocessors, allows_fp16_); });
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
  std::string_view dialect() const override { return kCudaDialect; }
  std::unique_ptr<Queue> make_queue() const override {
    return make_cuda_queue(context_, pool_.get(), capability_ >= kHopper);
  }
  bool stores_halves() const override { return allows_fp16_ && capability_ == kHopper; }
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
    check(cuFuncSetAttribute(loaded, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function.shared_bytes),
          "give a kernel its shared memory");
    // Kernels overlap only where they divide a multiprocessor's memory alike.
    if (capability_ == kHopper)
      check(cuFuncSetAttribute(loaded, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                               CU_SHAREDMEM_CARVEOUT_MAX_SHARED),
            "give a kernel its shared memory");
    return loaded;
  }

  DeviceHandle upload(const Tensor& tensor) override {
    const InContext current(context_);
    void* memory = weights_.emplace_back(allocate_on_device(tensor.byte_size())).get();
    check(cuMemcpyHtoD(std::bit_cast<CUdeviceptr>(memory), tensor.bytes(), tensor.byte_size()), "upload weights");
    return memory;
  }

  int index_;
  bool allows_fp16_;
  Owned<CUmemoryPool> pool_ = {nullptr, cuMemPoolDestroy};
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  int capability_ = 0;
  std::string architecture_;
  std::vector<Owned<CUmodule>> modules_;
  std::vector<Owned<void*>> weights_;
};

std::unique_ptr<Backend> make_backend(const PluginOptions& options) {
  auto device = std::make_unique<CudaDevice>(options.device_index, options.allows_fp16);
  std::vector<Generator> tuned = device->tuned_kernels();
  return make_gpu_backend("cuda", std::move(device), std::move(tuned));
}

}  // namespace
}  // namespace proa::gpu

extern "C" [[gnu::visibility("default")]] const proa::Plugin proa_plugin = {PROA_VERSION, proa::gpu::make_backend};

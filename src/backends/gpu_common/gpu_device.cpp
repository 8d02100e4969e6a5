#include "backends/gpu_common/gpu_device.h"

#include <atomic>
#include <future>

#include "backends/gpu_common/kernel_cache.h"
#include "core/processors.h"

namespace proa::gpu {

DeviceHandle GpuDevice::function(std::string source, Function function) {
  auto& [kept_source, kept] = *functions_.emplace(std::move(source), std::move(function)).first;
  kept.source = &kept_source;
  return &kept;
}

DeviceHandle GpuDevice::with_halves(DeviceHandle function, uint64_t parameters) {
  const auto& wide = *static_cast<const Function*>(function);
  return this->function(fmt::format("#define HALF_OPERANDS {:#x}ull\n{}", parameters, *wide.source), wide);
}

DeviceHandle GpuDevice::weights(const Tensor& source, const std::string& form, FunctionRef<Tensor()> pack) {
  const std::pair key(source.bytes(), form + dtype_name(source.dtype()) + to_string(source.shape()));
  if (!uploaded_.contains(key)) uploaded_.emplace(key, Uploaded{source, upload(pack())});
  return uploaded_.at(key).handle;
}

void GpuDevice::finish_loading() {
  uploaded_.clear();
  std::vector<const std::string*> sources;
  for (const auto& [source, function] : functions_) sources.push_back(&source);

  const KernelCache cache(identity());
  std::vector<std::string> binaries(sources.size());
  std::atomic<size_t> next = 0;
  const auto compile_some = [&] {
    for (size_t index = next++; index < sources.size(); index = next++) {
      binaries[index] = cache.get(*sources[index], [&] { return compile(*sources[index]); });
    }
  };
  // Not the thread pool, whose size is the user's choice for running.
  std::vector<std::future<void>> workers(std::min<size_t>(available_threads(), sources.size()));
  for (auto& worker : workers) worker = std::async(std::launch::async, compile_some);
  for (auto& worker : workers) worker.get();

  auto binary = binaries.begin();
  for (auto& [source, function] : functions_) function.loaded = load(*binary++, function);
}

}  // namespace proa::gpu

#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "ir/dim.h"

// What a back end with memory of its own, such as a GPU's, adds to backend.h. Its kernels are plain data, and
// neighbouring ones run as one piece of DeviceWork between an upload and a download.
namespace proa {

// Compiled code, or weights in device memory: only the device that made it can look inside.
using DeviceHandle = const void*;

struct Parameter {
  enum class Kind : uint8_t {
    size,  // as an int32
    weights,
    operand,  // `value` counts the step's inputs and then its outputs
    fault,    // an int32 in which a kernel that meets an index out of range stores its `step`
    step,
    is_independent,  // an int32: 1 where it need not wait for the launches that may still run before it
  };
  Kind kind;
  Dim value = 0;
  DeviceHandle weights = nullptr;
  bool prefers_halves = false;  // an operand that is read faster in float16
};

// One start of a function, for any sizes.
struct LaunchPattern {
  DeviceHandle function;
  std::array<Dim, 3> blocks;
  std::vector<Parameter> parameters;
};
// For any sizes, at most one of them has blocks.
using DeviceKernel = std::vector<LaunchPattern>;

struct ArenaOffset {
  size_t bytes;
};
using Argument = std::variant<int32_t, DeviceHandle, ArenaOffset>;

// The same, bound to sizes.
struct Launch {
  DeviceHandle function;
  std::array<int64_t, 3> blocks;
  std::vector<Argument> arguments;
};

// Neighbouring steps, bound to sizes. It names no caller's memory: the first bytes of the arena mirror the queue's
// staging memory, and hold everything that comes in or goes out.
struct DeviceWork {
  uint64_t id = ++last_id;  // never used again, so a queue may keep a recording under it
  size_t upload_end = 0;
  size_t download_begin = 0;
  size_t download_end = 0;
  size_t arena_bytes = 0;
  bool can_fault = false;  // the word lies at download_begin
  std::vector<Launch> launches = {};

  static inline std::atomic<uint64_t> last_id;
};

// A queue's side for tensors that already lie on its device. Only `finish` waits.
class DirectQueue {
 public:
  virtual ~DirectQueue() = default;
  // What follows comes after all that is now queued on one of the caller's streams.
  virtual void wait_for(void* stream) = 0;
  // For Device::release.
  virtual void* allocate(size_t bytes) = 0;
  // Either side may be on the host.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  virtual std::byte* arena() const = 0;
  // Without transfers, but for the fault word if the work has one.
  virtual void launch(const DeviceWork& work) = 0;
  virtual void finish() = 0;
};

// One context's stream of work on a device, and the memory for it.
class Queue {
 public:
  virtual ~Queue() = default;
  // Makes room for `work`, and returns the staging memory.
  virtual std::byte* prepare(const DeviceWork& work) = 0;
  // Uploads, launches and downloads, and waits for all of it.
  virtual void run(const DeviceWork& work) = 0;
  // The same, one thing at a time. Gives the nanoseconds that the upload, each launch and the download took.
  virtual std::vector<int64_t> run_timed(const DeviceWork& work) = 0;
  // Whether a kernel has met a result that float16 does not hold, since this was last asked.
  virtual bool take_overflow() { return false; }
  virtual size_t held_bytes() const = 0;
  // Null unless the device has a cuda_index.
  virtual DirectQueue* direct() { return nullptr; }
};

// Rough costs of reaching a device, in nanoseconds.
struct Link {
  double per_run;
  double per_byte;
  bool shares_cores;  // with the host, so that nothing is gained by running side by side
};

class Device {
 public:
  virtual ~Device() = default;
  virtual Link link() const = 0;
  // Such as its maker's name for it.
  virtual std::string description() const = 0;
  // Called once all of the model's kernels are made, so that they can be compiled side by side.
  virtual void finish_loading() = 0;
  // Whether float32 values may lie in its memory as float16.
  virtual bool stores_halves() const { return false; }
  // The same function for parameters in float16: bit i stands for parameter i.
  virtual DeviceHandle with_halves(DeviceHandle function, uint64_t parameters) = 0;
  virtual std::optional<int> cuda_index() const { return std::nullopt; }
  virtual void release(void* /*memory*/) const noexcept {}
  // The device outlives it.
  virtual std::unique_ptr<Queue> make_queue() const = 0;
};

// One context's queues, each made when it is first needed.
class Queues {
 public:
  Queue& of(const Device& device) {
    for (const auto& [owner, queue] : queues_) {
      if (owner == &device) return *queue;
    }
    return *queues_.emplace_back(&device, device.make_queue()).second;
  }
  size_t held_bytes() const {
    size_t bytes = 0;
    for (const auto& [owner, queue] : queues_) bytes += queue->held_bytes();
    return bytes;
  }

  // Set during a run whose inputs and outputs are the device's to read and write.
  bool is_direct = false;

 private:
  std::vector<std::pair<const Device*, std::unique_ptr<Queue>>> queues_;
};

}  // namespace proa

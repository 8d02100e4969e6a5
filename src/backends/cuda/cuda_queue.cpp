#include <bit>
#include <list>
#include <utility>

#include "backends/cuda/cuda_support.h"
#include "backends/gpu_common/gpu_device.h"

namespace proa::gpu {
namespace {

Owned<void*> allocate_pinned(size_t bytes) {
  void* memory = nullptr;
  check(cuMemAllocHost(&memory, bytes), "allocate pinned memory");
  return {memory, cuMemFreeHost};
}

CUtensorMap make_tensor_map(const MappedMatrix& matrix, CUdeviceptr address, int32_t rows) {
  const std::array<cuuint64_t, 2> extents = {static_cast<cuuint64_t>(matrix.columns), static_cast<cuuint64_t>(rows)};
  const cuuint64_t row_bytes = 2 * extents[0];
  const std::array<cuuint32_t, 2> tile = {64, static_cast<cuuint32_t>(matrix.tile_rows)};
  const std::array<cuuint32_t, 2> steps = {1, 1};
  CUtensorMap map = {};
  check(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, std::bit_cast<void*>(address), extents.data(),
                               &row_bytes, tile.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                               CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                               CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "describe a matrix");
  return map;
}

class CudaQueue final : public Queue, public DirectQueue {
 public:
  CudaQueue(CUcontext context, CUmemoryPool outputs, bool overlaps_launches)
      : context_(context), outputs_(outputs), overlaps_launches_(overlaps_launches) {
    const InContext current(context_);
    check(cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "make a stream");
    CUevent event = nullptr;
    check(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "make an event");
    arrival_.reset(event);
    overflow_ = allocate_pinned(sizeof(int32_t));
    take_overflow();
  }

  ~CudaQueue() override {
    const InContext current(context_);
    release_memory();
    arrival_.reset();
    overflow_.reset();
    cuStreamDestroy(stream_);
  }

  std::byte* prepare(const DeviceWork& work) override {
    if (work.arena_bytes > arena_bytes_ || work.download_end > staging_bytes_) {
      // Sizes that creep up should not reallocate each time.
      const auto grown = [](size_t held, size_t needed) {
        return needed > held ? std::max(needed, held + held / 2) : held;
      };
      make_room(grown(arena_bytes_, work.arena_bytes), grown(staging_bytes_, work.download_end));
    }
    return staging();
  }

  void run(const DeviceWork& work) override {
    start(work, true);
    finish();
  }

  // In a graph, so that the times do not include waiting for this thread's launches.
  std::vector<int64_t> run_timed(const DeviceWork& work) override {
    const InContext current(context_);
    std::vector<Owned<CUevent>> events;
    const Owned<CUgraphExec> graph = record(work, true, &events);
    check(cuGraphLaunch(graph.get(), stream_), "launch a graph");
    check(cuStreamSynchronize(stream_), "finish a run");
    std::vector<int64_t> times;
    for (size_t index = 1; index < events.size(); ++index) {
      float milliseconds = 0;
      check(cuEventElapsedTime(&milliseconds, events[index - 1].get(), events[index].get()), "read the clock");
      times.push_back(static_cast<int64_t>(1e6 * milliseconds));
    }
    return times;
  }

  bool take_overflow() final { return std::exchange(*static_cast<int32_t*>(overflow_.get()), 0) != 0; }
  size_t held_bytes() const override { return arena_bytes_ + staging_bytes_; }

  DirectQueue* direct() override { return this; }
  void wait_for(void* stream) override {
    const InContext current(context_);
    check(cuEventRecord(arrival_.get(), static_cast<CUstream>(stream)), "mark the caller's stream");
    check(cuStreamWaitEvent(stream_, arrival_.get(), 0), "wait for the caller's stream");
  }
  void* allocate(size_t bytes) override {
    const InContext current(context_);
    if (outputs_ == nullptr) fail(Status::unsupported, "this device has no memory pools; give buffers for the outputs");
    CUdeviceptr address = 0;
    check(cuMemAllocFromPoolAsync(&address, std::max<size_t>(bytes, 1), outputs_, stream_), "allocate an output");
    return std::bit_cast<void*>(address);
  }
  void copy(void* to, const void* from, size_t bytes) override {
    const InContext current(context_);
    if (bytes > 0)
      check(cuMemcpyAsync(std::bit_cast<CUdeviceptr>(to), std::bit_cast<CUdeviceptr>(from), bytes, stream_),
            "copy a tensor");
  }
  std::byte* arena() const override { return static_cast<std::byte*>(arena_.get()); }
  void launch(const DeviceWork& work) override { start(work, false); }
  void finish() override {
    const InContext current(context_);
    check(cuStreamSynchronize(stream_), "finish a run");
  }

 private:
  static constexpr size_t kMostRecordings = 64;

  // It holds addresses in the arena and the staging memory, and goes when they do.
  struct Recording {
    std::pair<uint64_t, bool> id;  // of the work, and whether it is staged
    Owned<CUgraphExec> graph = {nullptr, cuGraphExecDestroy};
  };

  std::byte* staging() const { return static_cast<std::byte*>(staging_.get()); }
  CUdeviceptr address(size_t offset) const { return std::bit_cast<CUdeviceptr>(arena_.get()) + offset; }

  // Work that comes a second time is recorded as a graph, so a shape that comes only once does not pay for that.
  void start(const DeviceWork& work, bool is_staged) {
    const InContext current(context_);
    const auto seen = std::ranges::find(recordings_, std::pair(work.id, is_staged), &Recording::id);
    if (seen == recordings_.end()) {
      if (recordings_.size() == kMostRecordings) recordings_.pop_back();
      recordings_.push_front({{work.id, is_staged}});
      enqueue(work, is_staged);
    } else {
      recordings_.splice(recordings_.begin(), recordings_, seen);
      if (!seen->graph) seen->graph = record(work, is_staged);
      check(cuGraphLaunch(seen->graph.get(), stream_), "launch a graph");
    }
  }

  void release_memory() {
    cuStreamSynchronize(stream_);
    recordings_.clear();
    arena_.reset();
    staging_.reset();
    arena_bytes_ = staging_bytes_ = 0;
  }

  void make_room(size_t arena_bytes, size_t staging_bytes) {
    const InContext current(context_);
    release_memory();
    arena_ = allocate_on_device(arena_bytes);
    staging_ = allocate_pinned(staging_bytes);
    arena_bytes_ = arena_bytes;
    staging_bytes_ = staging_bytes;
  }

  // With `events`, one goes before and after each thing that is done.
  void enqueue(const DeviceWork& work, bool is_staged, std::vector<Owned<CUevent>>* events = nullptr) const {
    const auto mark = [&] {
      if (events == nullptr) return;
      CUevent event = nullptr;
      check(cuEventCreate(&event, CU_EVENT_DEFAULT), "make an event");
      events->emplace_back(event, cuEventDestroy);
      check(cuEventRecordWithFlags(event, stream_, CU_EVENT_RECORD_EXTERNAL), "record an event");
    };
    mark();
    const size_t fault_end = work.download_begin + (work.can_fault ? sizeof(int32_t) : 0);
    const size_t upload_begin = is_staged ? 0 : work.download_begin;
    if (const size_t bytes = (is_staged ? work.upload_end : fault_end) - upload_begin) {
      check(cuMemcpyHtoDAsync(address(upload_begin), staging() + upload_begin, bytes, stream_), "upload");
    }
    mark();
    for (const Launch& launch : work.launches) {
      enqueue(launch, overlaps_launches_ && events == nullptr && &launch != work.launches.data());
      mark();
    }
    if (const size_t bytes = (is_staged ? work.download_end : fault_end) - work.download_begin) {
      check(cuMemcpyDtoHAsync(staging() + work.download_begin, address(work.download_begin), bytes, stream_),
            "download");
    }
    mark();
  }

  void enqueue(const Launch& launch, bool overlaps) const {
    const auto& function = *static_cast<const Function*>(launch.function);
    std::vector<CUdeviceptr> addresses(launch.arguments.size());
    std::vector<void*> arguments(launch.arguments.size());
    for (size_t index = 0; index < arguments.size(); ++index) {
      const Argument& argument = launch.arguments[index];
      if (const auto* place = std::get_if<ArenaOffset>(&argument)) addresses[index] = address(place->bytes);
      if (const auto* weights = std::get_if<DeviceHandle>(&argument))
        addresses[index] = std::bit_cast<CUdeviceptr>(*weights);
      const void* integer = std::get_if<int32_t>(&argument);
      arguments[index] = integer != nullptr ? const_cast<void*>(integer) : &addresses[index];
    }

    void* overflow = overflow_.get();
    arguments.push_back(static_cast<void*>(&overflow));
    CUtensorMap map = {};
    if (const auto& matrix = function.matrix) {
      map = make_tensor_map(*matrix, addresses[matrix->data_parameter],
                            std::get<int32_t>(launch.arguments[matrix->rows_parameter]));
    }
    arguments.push_back(&map);

    const auto blocks = [&](size_t axis) { return static_cast<unsigned>(launch.blocks[axis]); };
    std::vector<CUlaunchAttribute> attributes;
    if (overlaps) {
      attributes.emplace_back().id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
      attributes.back().value.programmaticStreamSerializationAllowed = 1;
    }
    if (blocks(2) > 1) {
      attributes.emplace_back().id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
      attributes.back().value.clusterDim = {1, 1, blocks(2)};
    }
    const CUlaunchConfig config = {blocks(0),
                                   blocks(1),
                                   blocks(2),
                                   static_cast<unsigned>(function.threads),
                                   1,
                                   1,
                                   static_cast<unsigned>(function.shared_bytes),
                                   stream_,
                                   attributes.data(),
                                   static_cast<unsigned>(attributes.size())};
    check(cuLaunchKernelEx(&config, static_cast<CUfunction>(function.loaded), arguments.data(), nullptr),
          "launch a kernel");
  }

  Owned<CUgraphExec> record(const DeviceWork& work, bool is_staged,
                            std::vector<Owned<CUevent>>* events = nullptr) const {
    const auto stop = [&](CUresult& result) {
      CUgraph graph = nullptr;
      result = cuStreamEndCapture(stream_, &graph);
      return Owned<CUgraph>(graph, cuGraphDestroy);
    };
    CUresult result = CUDA_SUCCESS;
    check(cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_RELAXED), "start recording");
    try {
      enqueue(work, is_staged, events);
    } catch (...) {
      stop(result);
      throw;
    }
    const Owned<CUgraph> graph = stop(result);
    check(result, "record a graph");
    CUgraphExec executable = nullptr;
    check(cuGraphInstantiate(&executable, graph.get(), 0), "prepare a graph");
    return {executable, cuGraphExecDestroy};
  }

  CUcontext context_;
  CUmemoryPool outputs_;
  bool overlaps_launches_;
  Owned<CUevent> arrival_ = {nullptr, cuEventDestroy};
  CUstream stream_ = nullptr;
  Owned<void*> arena_ = {nullptr, nullptr};
  Owned<void*> staging_ = {nullptr, cuMemFreeHost};
  Owned<void*> overflow_ = {nullptr, cuMemFreeHost};  // kernels write straight to it
  size_t arena_bytes_ = 0;
  size_t staging_bytes_ = 0;
  std::list<Recording> recordings_;  // the most recent first
};

}  // namespace

std::unique_ptr<Queue> make_cuda_queue(CUcontext context, CUmemoryPool outputs, bool overlaps_launches) {
  return std::make_unique<CudaQueue>(context, outputs, overlaps_launches);
}

}  // namespace proa::gpu

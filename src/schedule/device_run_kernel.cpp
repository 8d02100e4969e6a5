#include "schedule/device_run_kernel.h"

#include <numeric>
#include <unordered_map>
#include <utility>

#include "backend/arena_layout.h"
#include "core/fork.h"
#include "core/work_log.h"

namespace proa {
namespace {

// A range of the arena, and of the staging memory that mirrors its start.
struct Place {
  size_t offset = 0;
  size_t bytes = 0;
};

class DeviceRunCall final : public Call {
 public:
  DeviceRunCall(const Module& module, const Backend& backend, std::span<const Step> parts, uint32_t generation)
      : module_(module), backend_(backend), parts_(parts), generation_(generation) {}

  void run(const Buffers& buffers) const override {
    if (fork_generation() != generation_) {
      fail(Status::unsupported, "a model on {} cannot run after a fork; load it in the child instead", backend_.name());
    }
    Queue& queue = buffers.queues->of(*backend_.device());
    std::byte* staging = queue.prepare(work);
    for (size_t index = 0; index < uploads.size(); ++index) {
      std::copy_n(buffers.input<std::byte>(index), uploads[index].bytes, staging + uploads[index].offset);
    }
    auto* fault = reinterpret_cast<int32_t*>(staging + work.download_begin);
    *fault = 0;
    if (WorkLog* log = buffers.team.log()) {
      record(queue.run_timed(work), *log);
    } else {
      queue.run(work);
    }
    if (*fault != 0) {
      fail(Status::invalid_argument, "{}: an index is out of range", module_.describe(*parts_[*fault - 1].nodes[0]));
    }
    for (size_t index = 0; index < downloads.size(); ++index) {
      std::copy_n(staging + downloads[index].offset, downloads[index].bytes, buffers.output<std::byte>(index));
    }
  }

  DeviceWork work;
  std::vector<Place> uploads;
  std::vector<Place> downloads;
  std::vector<int> part_of_launch;

 private:
  // Lays the times end to end, up to now.
  void record(const std::vector<int64_t>& times, WorkLog& log) const {
    int64_t clock = now_ns() - std::accumulate(times.begin(), times.end(), int64_t{0});
    auto time = times.begin();
    const auto add = [&](DeviceSpan::Kind kind, int part, size_t bytes) {
      const int64_t begin = std::exchange(clock, clock + *time++);
      log.devices.push_back({kind, backend_.name(), part, bytes, begin, clock});
    };
    add(DeviceSpan::Kind::upload, -1, work.upload_end);
    for (const int part : part_of_launch) add(DeviceSpan::Kind::kernel, part, 0);
    add(DeviceSpan::Kind::download, -1, work.download_end - work.download_begin);
  }

  const Module& module_;
  const Backend& backend_;
  std::span<const Step> parts_;
  uint32_t generation_;
};

class DeviceRunKernel final : public Kernel {
 public:
  DeviceRunKernel(const Module& module, const Step& run)
      : module_(module), backend_(*run.backend), parts_(run.parts), upload_count_(run.inputs.size()) {
    std::unordered_map<const Value*, size_t> block_of;
    const auto add_block = [&](const Value* value, int step) {
      blocks_.push_back({value, step, step});
      return block_of[value] = blocks_.size() - 1;
    };
    for (const Value* input : run.inputs) add_block(input, 0);
    for (const Step& part : parts_) {
      const auto step = static_cast<int>(operands_.size());
      std::vector<size_t>& operands = operands_.emplace_back();
      for (const Value* input : part.inputs) blocks_[operands.emplace_back(block_of.at(input))].last = step;
      for (const Value* output : part.outputs()) {
        operands.push_back(part.kind == Step::Kind::view ? block_of[output] = operands[0] : add_block(output, step));
      }
    }
    for (const Value* output : run.downloads) blocks_[downloads_.emplace_back(block_of.at(output))].leaves = true;
  }

  std::unique_ptr<Call> bind(const BoundSizes& sizes, int) const override {
    auto call = std::make_unique<DeviceRunCall>(module_, backend_, parts_, generation_);
    const std::vector<Place> places = lay_out(sizes, call->work);
    call->uploads.assign(places.begin(), places.begin() + static_cast<ptrdiff_t>(upload_count_));
    for (const size_t block : downloads_) call->downloads.push_back(places[block]);
    for (size_t step = 0; step < parts_.size(); ++step) {
      if (places[operands_[step].back()].bytes > 0) add_launches(step, sizes, places, call->work);
      call->part_of_launch.resize(call->work.launches.size(), static_cast<int>(step));
    }
    return call;
  }

 private:
  // The memory of a value and its views, which lives during steps [first, last].
  struct Block {
    const Value* value;
    int first;
    int last;
    bool leaves = false;
  };

  // The uploads, the fault word and the downloads lie side by side, so that one transfer each way moves them all.
  std::vector<Place> lay_out(const BoundSizes& sizes, DeviceWork& work) const {
    std::vector<Place> places;
    for (const Block& block : blocks_) {
      const int64_t count = sizes(block.value->shape()).count();
      if (count > kMostElements)
        fail(Status::unsupported, "a tensor on a device may have 2^30 elements, not {}", count);
      places.push_back({0, byte_size(block.value->dtype(), count)});
    }
    size_t end = 0;
    const auto append = [&](Place& place) { place.offset = std::exchange(end, end + align_up(place.bytes)); };
    for (size_t block = 0; block < upload_count_; ++block) append(places[block]);
    work.download_begin = end;
    work.upload_end = end += kAlignment;
    for (size_t block = upload_count_; block < blocks_.size(); ++block) {
      if (blocks_[block].leaves) append(places[block]);
    }
    work.download_end = end;

    ArenaLayout arena;
    for (size_t block = upload_count_; block < blocks_.size(); ++block) {
      const Block& life = blocks_[block];
      if (!life.leaves) places[block].offset = end + arena.place(places[block].bytes, life.first, life.last);
    }
    work.arena_bytes = end + arena.bytes();
    return places;
  }

  void add_launches(size_t step, const BoundSizes& sizes, std::span<const Place> places, DeviceWork& work) const {
    using Kind = Parameter::Kind;
    const auto bound = [&](const Parameter& parameter) -> Argument {
      switch (parameter.kind) {
        case Kind::size: return static_cast<int32_t>(sizes(parameter.value));
        case Kind::weights: return parameter.weights;
        case Kind::operand: return ArenaOffset{places[operands_[step][parameter.value.value()]].offset};
        case Kind::fault: return ArenaOffset{work.download_begin};
        default: return static_cast<int32_t>(step + 1);
      }
    };
    for (const auto& [function, blocks, parameters] : parts_[step].device_kernel) {
      Launch launch = {function, {sizes(blocks[0]), sizes(blocks[1]), sizes(blocks[2])}, {}};
      if (std::ranges::count(launch.blocks, 0) > 0) continue;
      launch.arguments.resize(parameters.size());
      std::ranges::transform(parameters, launch.arguments.begin(), bound);
      work.launches.push_back(std::move(launch));
    }
  }

  // Kernels index with 32 bits, and may count somewhat past the end.
  static constexpr int64_t kMostElements = int64_t{1} << 30;

  const Module& module_;
  const Backend& backend_;
  std::span<const Step> parts_;
  size_t upload_count_;
  uint32_t generation_ = fork_generation();
  std::vector<Block> blocks_;                  // the uploads first
  std::vector<std::vector<size_t>> operands_;  // by step: the blocks of its inputs and then its outputs
  std::vector<size_t> downloads_;
};

}  // namespace

std::unique_ptr<Kernel> make_device_run_kernel(const Module& module, const Step& run) {
  return std::make_unique<DeviceRunKernel>(module, run);
}

}  // namespace proa

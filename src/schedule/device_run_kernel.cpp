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
    auto* fault = reinterpret_cast<int32_t*>(staging + work.download_begin);
    *fault = 0;
    buffers.queues->is_direct ? run_directly(*queue.direct(), buffers) : run_staged(queue, staging, buffers);
    if (*fault != 0) {
      fail(Status::invalid_argument, "{}: an index is out of range", module_.describe(*parts_[*fault - 1].nodes[0]));
    }
  }

  DeviceWork work;
  std::vector<Place> uploads;
  std::vector<Place> downloads;
  std::vector<int> part_of_launch;

 private:
  void run_staged(Queue& queue, std::byte* staging, const Buffers& buffers) const {
    for (size_t index = 0; index < uploads.size(); ++index) {
      std::copy_n(buffers.input<std::byte>(index), uploads[index].bytes, staging + uploads[index].offset);
    }
    if (WorkLog* log = buffers.team.log()) {
      record(queue.run_timed(work), *log);
    } else {
      queue.run(work);
    }
    for (size_t index = 0; index < downloads.size(); ++index) {
      std::copy_n(staging + downloads[index].offset, downloads[index].bytes, buffers.output<std::byte>(index));
    }
  }

  // A recording names only the arena, so the caller's memory is copied, on the device.
  void run_directly(DirectQueue& queue, const Buffers& buffers) const {
    for (size_t index = 0; index < uploads.size(); ++index) {
      queue.copy(queue.arena() + uploads[index].offset, buffers.inputs[index], uploads[index].bytes);
    }
    queue.launch(work);
    for (size_t index = 0; index < downloads.size(); ++index) {
      queue.copy(buffers.outputs[index], queue.arena() + downloads[index].offset, downloads[index].bytes);
    }
    queue.finish();
  }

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
    std::vector<size_t> running;  // the last step that had to wait, and those that have started beside it
    for (size_t step = 0; step < parts_.size(); ++step) {
      if (places[operands_[step].back()].bytes == 0 || parts_[step].device_kernel.empty()) continue;
      constexpr size_t kMostSideBySide = 4;
      const bool is_independent =
          !running.empty() && running.size() < kMostSideBySide && parts_[step].device_kernel.size() == 1 &&
          std::ranges::none_of(
              running,
              [&](size_t other) { return writes_over(step, other, places) || writes_over(other, step, places); });
      if (!is_independent) running.clear();
      if (add_launches(step, is_independent, sizes, places, call->work)) running.push_back(step);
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

  // Whether one step's outputs overlap any of another's operands.
  bool writes_over(size_t writer, size_t other, std::span<const Place> places) const {
    const auto outputs = std::span(operands_[writer]).subspan(parts_[writer].inputs.size());
    return std::ranges::find_first_of(outputs, operands_[other], [&](size_t a, size_t b) {
             return places[a].offset < places[b].offset + places[b].bytes &&
                    places[b].offset < places[a].offset + places[a].bytes;
           }) != outputs.end();
  }

  // False where there are none.
  bool add_launches(size_t step, bool is_independent, const BoundSizes& sizes, std::span<const Place> places,
                    DeviceWork& work) const {
    using Kind = Parameter::Kind;
    const auto bound = [&](const Parameter& parameter) -> Argument {
      switch (parameter.kind) {
        case Kind::size: return static_cast<int32_t>(sizes(parameter.value));
        case Kind::weights: return parameter.weights;
        case Kind::operand: return ArenaOffset{places[operands_[step][parameter.value.value()]].offset};
        case Kind::fault: work.can_fault = true; return ArenaOffset{work.download_begin};
        case Kind::is_independent: return is_independent ? 1 : 0;
        default: return static_cast<int32_t>(step + 1);
      }
    };
    const size_t earlier = work.launches.size();
    for (const auto& [function, blocks, parameters] : parts_[step].device_kernel) {
      Launch launch = {function, {sizes(blocks[0]), sizes(blocks[1]), sizes(blocks[2])}, {}};
      if (std::ranges::count(launch.blocks, 0) > 0) continue;
      launch.arguments.resize(parameters.size());
      std::ranges::transform(parameters, launch.arguments.begin(), bound);
      work.launches.push_back(std::move(launch));
    }
    return work.launches.size() > earlier;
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

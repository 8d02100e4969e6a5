#include "schedule/device_run_kernel.h"

#include <mutex>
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

// One core moves far less than the link does.
void copy(const Team& team, const std::byte* from, size_t bytes, std::byte* to) {
  constexpr size_t kShare = size_t{1} << 19U;
  const size_t shares = std::max<size_t>(bytes / kShare, 1);
  Team(team.size()).run(static_cast<int64_t>(shares), [&](int64_t share, int) {
    const size_t begin = bytes * share / shares;
    std::copy(from + begin, from + bytes * (share + 1) / shares, to + begin);
  });
}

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
    if (!(buffers.queues->is_direct ? run_directly(queue, buffers) : run_staged(queue, staging, buffers))) {
      std::call_once(is_widened_, [&] { wide_ = bind_wide(); });
      wide_->run(buffers);
      return;
    }
    if (*fault != 0) {
      fail(Status::invalid_argument, "{}: an index is out of range", module_.describe(*parts_[*fault - 1].nodes[0]));
    }
  }

  DeviceWork work;
  std::vector<Place> uploads;
  std::vector<Place> downloads;
  std::vector<int> part_of_launch;
  // The same work with all values in float32, for a run in which one does not fit float16.
  std::function<std::unique_ptr<Call>()> bind_wide;

 private:
  // These two return false after an overflow.
  bool run_staged(Queue& queue, std::byte* staging, const Buffers& buffers) const {
    for (size_t index = 0; index < uploads.size(); ++index) {
      copy(buffers.team, buffers.input<std::byte>(index), uploads[index].bytes, staging + uploads[index].offset);
    }
    WorkLog* log = buffers.team.log();
    const std::vector<int64_t> times = log != nullptr ? queue.run_timed(work) : std::vector<int64_t>();
    if (log == nullptr) queue.run(work);
    if (queue.take_overflow()) return false;
    if (log != nullptr) record(times, *log);
    for (size_t index = 0; index < downloads.size(); ++index) {
      copy(buffers.team, staging + downloads[index].offset, downloads[index].bytes, buffers.output<std::byte>(index));
    }
    return true;
  }

  // A recording names only the arena, so the caller's memory is copied, on the device.
  bool run_directly(Queue& owner, const Buffers& buffers) const {
    DirectQueue& queue = *owner.direct();
    for (size_t index = 0; index < uploads.size(); ++index) {
      queue.copy(queue.arena() + uploads[index].offset, buffers.inputs[index], uploads[index].bytes);
    }
    queue.launch(work);
    for (size_t index = 0; index < downloads.size(); ++index) {
      queue.copy(buffers.outputs[index], queue.arena() + downloads[index].offset, downloads[index].bytes);
    }
    queue.finish();
    return !owner.take_overflow();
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
  mutable std::once_flag is_widened_;
  mutable std::unique_ptr<Call> wide_;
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
    if (backend_.device()->stores_halves()) choose_halves(*backend_.device());
  }

  std::unique_ptr<Call> bind(const BoundSizes& sizes, int) const override {
    auto call = bind_as(sizes, !narrow_kernels_.empty());
    call->bind_wide = [this, &sizes] { return bind_as(sizes, false); };
    return call;
  }

 private:
  std::unique_ptr<DeviceRunCall> bind_as(const BoundSizes& sizes, bool is_narrow) const {
    auto call = std::make_unique<DeviceRunCall>(module_, backend_, parts_, generation_);
    const std::vector<Place> places = lay_out(sizes, is_narrow, call->work);
    call->uploads.assign(places.begin(), places.begin() + static_cast<ptrdiff_t>(upload_count_));
    for (const size_t block : downloads_) call->downloads.push_back(places[block]);
    std::vector<size_t> running;  // the last step that had to wait, and those that have started beside it
    for (size_t step = 0; step < parts_.size(); ++step) {
      if (places[operands_[step].back()].bytes == 0 || parts_[step].device_kernel.empty()) continue;
      constexpr size_t kMostSideBySide = 4;
      const bool is_independent =
          !running.empty() && running.size() < kMostSideBySide &&
          std::ranges::none_of(
              running,
              [&](size_t other) { return writes_over(step, other, places) || writes_over(other, step, places); });
      if (!is_independent) running.clear();
      const DeviceKernel& kernel = is_narrow ? narrow_kernels_[step] : parts_[step].device_kernel;
      if (add_launches(step, kernel, is_independent, sizes, places, call->work)) running.push_back(step);
      call->part_of_launch.resize(call->work.launches.size(), static_cast<int>(step));
    }
    return call;
  }

  // The memory of a value and its views, which lives during steps [first, last].
  struct Block {
    const Value* value;
    int first;
    int last;
    bool leaves = false;
    bool is_narrow = false;  // float16 in place of float32
  };

  // A value is narrowed where it stays on the device, nothing looks at its bits, and a reader prefers that.
  void choose_halves(Device& device) {
    constexpr size_t kMaskBits = 64;
    const auto for_each_operand = [&](size_t step, const LaunchPattern& pattern, auto visit) {
      for (size_t index = 0; index < pattern.parameters.size(); ++index) {
        const Parameter& parameter = pattern.parameters[index];
        if (parameter.kind == Parameter::Kind::operand) visit(index, operands_[step][parameter.value.value()]);
      }
    };
    std::vector<bool> stays_wide(blocks_.size());
    for (size_t step = 0; step < parts_.size(); ++step) {
      if (parts_[step].last().op.as<BitCast>() != nullptr) stays_wide[operands_[step][0]] = true;
    }
    for (size_t step = 0; step < parts_.size(); ++step) {
      for (const LaunchPattern& pattern : parts_[step].device_kernel) {
        for_each_operand(step, pattern, [&](size_t index, size_t block) {
          if (index >= kMaskBits || block < upload_count_ || blocks_[block].leaves) stays_wide[block] = true;
          blocks_[block].is_narrow =
              !stays_wide[block] && (blocks_[block].is_narrow || pattern.parameters[index].prefers_halves);
        });
      }
    }
    for (size_t step = 0; step < parts_.size(); ++step) {
      for (LaunchPattern& pattern : narrow_kernels_.emplace_back(parts_[step].device_kernel)) {
        uint64_t mask = 0;
        for_each_operand(step, pattern, [&](size_t index, size_t block) {
          if (blocks_[block].is_narrow) mask |= uint64_t{1} << index;
        });
        if (mask != 0) pattern.function = device.with_halves(pattern.function, mask);
      }
    }
  }

  // The uploads, the fault word and the downloads lie side by side, so that one transfer each way moves them all.
  std::vector<Place> lay_out(const BoundSizes& sizes, bool is_narrow, DeviceWork& work) const {
    std::vector<Place> places;
    for (const Block& block : blocks_) {
      const int64_t count = sizes(block.value->shape()).count();
      if (count > kMostElements)
        fail(Status::unsupported, "a tensor on a device may have 2^30 elements, not {}", count);
      places.push_back({0, byte_size(is_narrow && block.is_narrow ? DType::f16 : block.value->dtype(), count)});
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
  bool add_launches(size_t step, const DeviceKernel& kernel, bool is_independent, const BoundSizes& sizes,
                    std::span<const Place> places, DeviceWork& work) const {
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
    for (const auto& [function, blocks, parameters] : kernel) {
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
  std::vector<DeviceKernel> narrow_kernels_;  // by step, where the device stores halves
};

}  // namespace

std::unique_ptr<Kernel> make_device_run_kernel(const Module& module, const Step& run) {
  return std::make_unique<DeviceRunKernel>(module, run);
}

}  // namespace proa

#include "report/recorder.h"

#include <utility>

#include "report/live_memory.h"

namespace proa {
namespace {

ProfileRow row_for(const Module& module, const StepEvent& event) {
  const Step& step = event.step;
  ProfileRow row = {.step = &step,
                    .origins = origins_of(step),
                    .op = std::string(step.last().op.name()),
                    .backend = std::string(backend_name(step)),
                    .kernel = step.kernel_name,
                    .on_device = event.on_device};
  if (!step.parts.empty()) {
    row.origins.clear();  // they have their own rows
    row.op = "(device run)";
  } else if (!row.origins.empty()) {
    row.node = module.origins[row.origins[0]].name;
    row.op = module.origins[row.origins[0]].op;
  }
  for (const Value* input : step.inputs) row.inputs.push_back(bound_type(*input, event.sizes));
  for (const Value* output : step.outputs()) row.outputs.push_back(bound_type(*output, event.sizes));
  return row;
}

double ratio(int64_t part, int64_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace

void Recorder::begin_run() {
  ++runs_begun_;
  timeline_.spans.clear();
  run_begin_ns_ = now_ns();
}

void Recorder::end_run(const char*) {
  timeline_.duration_ns = now_ns() - run_begin_ns_;
  if (!is_timing()) return;
  for (Tally& tally : tallies_) {
    tally.ms_by_run.resize(profile_.runs);  // a random branch may have skipped it so far
    tally.ms_by_run.push_back(to_ms(std::exchange(tally.this_run_ns, 0)));
  }
  if (++profile_.runs == 1 || timeline_.duration_ns < profile_.timeline.duration_ns) profile_.timeline = timeline_;
}

int Recorder::add_row(ProfileRow row) {
  profile_.rows.push_back(std::move(row));
  tallies_.emplace_back();
  return static_cast<int>(tallies_.size()) - 1;
}

void Recorder::begin_step(const StepEvent& event) {
  const auto [entry, is_new] = row_of_.try_emplace(&event.step);
  if (is_new) entry->second = add_row(row_for(profile_.module, event));
  open_.push_back({entry->second, 0});
}

void Recorder::end_step(const StepEvent& event) {
  auto [row, inner_ns] = open_.back();
  open_.pop_back();
  inner_ns += record_transfers(event);
  if (!is_timing()) {
    describe(profile_.rows[row], event);
    return;
  }
  if (profile_.rows[row].calls == 0) describe(profile_.rows[row], event);  // in a branch that is new
  const int64_t duration_ns = event.end_ns - event.begin_ns;
  if (!open_.empty()) open_.back().inner_ns += duration_ns;
  const int64_t own_ns = std::max<int64_t>(duration_ns - inner_ns, 0);
  Tally& tally = tallies_[row];
  tally.this_run_ns += own_ns;
  tally.total_ns += own_ns;
  tally.busy_ns += own_ns;
  tally.counts = tally.counts + event.counts;
  tally_threads(tally, event.threads);

  // Steps that overlap show on their own threads' tracks.
  if (event.worker == 0)
    add_span({row, event.on_device ? Span::kDevice : Span::kSteps, event.depth, 0, 0, event.begin_ns, event.end_ns});
  for (const ThreadWork& work : event.threads) {
    add_span({row, work.thread, 0, work.dispatch, work.tasks, work.begin_ns, work.end_ns});
  }
}

void Recorder::describe(ProfileRow& row, const StepEvent& event) {
  ++row.calls;
  const Effort effort = effort_of(event.step, event.sizes);
  row.effort = {row.effort.macs + effort.macs, row.effort.bytes + effort.bytes, effort.integer};
  const auto note = [&](const Value* value) {
    const size_t bytes = bound_bytes(*value, event.sizes);
    // Sizes that a control step defines are only known to the steps after it.
    if (bytes_of_[value] == 0) profile_.types[value] = bound_type(*value, event.sizes);
    bytes_of_[value] = std::max(bytes_of_[value], bytes);
  };
  std::ranges::for_each(event.step.inputs, note);
  std::ranges::for_each(event.step.outputs(), note);
}

int64_t Recorder::record_transfers(const StepEvent& event) {
  int64_t total_ns = 0;
  for (const DeviceSpan& span : event.devices) {
    if (span.kind == DeviceSpan::Kind::kernel) continue;
    const auto [entry, is_new] = row_of_transfer_.try_emplace({&event.step, span.kind});
    if (is_new) {
      entry->second = add_row({.op = ProfileRow::kTransfer,
                               .backend = std::string(span.device),
                               .kernel = span.kind == DeviceSpan::Kind::upload ? "upload" : "download",
                               .on_device = true});
    }
    const int row = entry->second;
    if (is_timing()) {
      tallies_[row].this_run_ns += span.end_ns - span.begin_ns;
      total_ns += span.end_ns - span.begin_ns;
      add_span({row, Span::kDevice, 0, 0, 0, span.begin_ns, span.end_ns});
    } else {
      ++profile_.rows[row].calls;
      profile_.rows[row].effort.bytes += static_cast<int64_t>(span.bytes);
    }
  }
  return total_ns;
}

// The caller has been counted as busy throughout the step; within a dispatch, only the threads' own times count.
void Recorder::tally_threads(Tally& tally, std::span<const ThreadWork> work) const {
  for (auto first = work.begin(); first != work.end();) {
    ThreadWork whole = {first->dispatch, 0, 0, first->begin_ns, first->end_ns, {}};
    int64_t busy_ns = 0;
    int64_t longest_ns = 0;
    for (; first != work.end() && first->dispatch == whole.dispatch; ++first) {
      whole.tasks += first->tasks;
      whole.begin_ns = std::min(whole.begin_ns, first->begin_ns);
      whole.end_ns = std::max(whole.end_ns, first->end_ns);
      busy_ns += first->end_ns - first->begin_ns;
      longest_ns = std::max(longest_ns, first->end_ns - first->begin_ns);
    }
    tally.busy_ns += busy_ns - (whole.end_ns - whole.begin_ns);
    if (whole.tasks == 1) continue;
    tally.shared_busy_ns += busy_ns;
    tally.shared_longest_ns += longest_ns * profile_.threads;
  }
}

void Recorder::add_span(Span span) {
  span.begin_ns -= run_begin_ns_;
  span.end_ns -= run_begin_ns_;
  if (timeline_.spans.size() < Timeline::kMostSpans) timeline_.spans.push_back(span);
}

void Recorder::finish() {
  const auto live_bytes = find_live_bytes(profile_.schedule, bytes_of_);
  for (size_t index = 0; index < tallies_.size(); ++index) {
    const Tally& tally = tallies_[index];
    ProfileRow& row = profile_.rows[index];
    row.ms = median(tally.ms_by_run);
    row.busy_threads = row.on_device ? 0 : ratio(tally.busy_ns, tally.total_ns);
    row.imbalance = ratio(tally.shared_longest_ns - tally.shared_busy_ns, tally.shared_longest_ns);
    row.counts = {tally.counts.cycles / profile_.runs, tally.counts.instructions / profile_.runs};
    if (const auto live = live_bytes.find(row.step); live != live_bytes.end()) row.live_bytes = live->second;
    profile_.steps_ms += row.ms;
  }
  std::ranges::stable_sort(profile_.timeline.spans, {}, &Span::begin_ns);
}

}  // namespace proa

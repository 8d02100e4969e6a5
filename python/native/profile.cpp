#include "profile.h"

#include <nanobind/stl/string.h>

#include <proa/profile.hpp>

namespace proa::python {
namespace {

using namespace nb::literals;

// Calls a method of proa.observers._Relay. The run goes on if that raises, as it has no way to take the exception.
void relay(void* target, const char* method, const auto& make_arguments) noexcept {
  const nb::gil_scoped_acquire acquire;
  try {
    nb::handle(static_cast<PyObject*>(target)).attr(method)(*make_arguments());
  } catch (nb::python_error& error) {
    error.discard_as_unraisable("an observer of a proa.Context");
  }
}

nb::tuple describe(const proa_step& step) {
  return nb::make_tuple(describe_nodes({step.nodes, step.node_count}), step.backend, step.kernel, step.depth,
                        step.on_device != 0);
}

nb::tuple describe(const proa_step_times& times) {
  nb::list work, transfers;
  for (const auto& [dispatch, thread, tasks, begin_ns, end_ns] : std::span(times.work, times.work_count)) {
    work.append(nb::make_tuple(dispatch, thread, tasks, begin_ns, end_ns));
  }
  for (const auto& [is_upload, bytes, begin_ns, end_ns] : std::span(times.transfers, times.transfer_count)) {
    transfers.append(nb::make_tuple(is_upload != 0, bytes, begin_ns, end_ns));
  }
  return nb::make_tuple(times.begin_ns, times.end_ns, times.failed != 0, work, transfers, times.cycles,
                        times.instructions);
}

void observe(nb::handle context, nb::handle target, bool counters) {
  const proa_observer calls = {target.ptr(),
                               [](void* self) { relay(self, "begin_run", [] { return nb::tuple(); }); },
                               [](void* self, const char* error) {
                                 relay(self, "end_run", [&] {
                                   return nb::make_tuple(error != nullptr ? nb::object(decode(error)) : nb::none());
                                 });
                               },
                               [](void* self, const proa_step* step) {
                                 relay(self, "begin_step", [&] { return nb::make_tuple(describe(*step)); });
                               },
                               [](void* self, const proa_step*, const proa_step_times* times) {
                                 relay(self, "end_step", [&] { return nb::make_tuple(describe(*times)); });
                               },
                               counters};
  check(proa_context_observe(nb::cast<NamedContext&>(context).context.get(), target.is_none() ? nullptr : &calls));
  // Held where the garbage collector sees it, since an observer may well refer to its context.
  context.attr("_relay") = target;
}

Profile profile(const NamedModel& model, nb::handle feed, int runs, double seconds, bool counters, bool peaks) {
  const Call call(model, feed);
  const nb::gil_scoped_release release;
  return {model.model, call.inputs(), {runs, seconds, counters, !peaks}};
}

nb::tuple measure_peaks(int threads) {
  proa_peaks peaks;
  {
    const nb::gil_scoped_release release;
    check(proa_measure_peaks(threads, &peaks));
  }
  return nb::make_tuple(peaks.fp32_gmacs, peaks.fp32_instruction, peaks.int8_gmacs, peaks.int8_instruction,
                        peaks.cache_gbs, peaks.memory_gbs);
}

}  // namespace

void bind_profiling(nb::module_& module) {
  nb::class_<Profile>(module, "Profile").def("report", [](const Profile& self, int kind, size_t most_rows) {
    return self.report(proa_report(kind), most_rows);
  });
  module.def("observe", observe, "context"_a, "relay"_a.none(), "counters"_a);
  module.def("profile", profile, "model"_a, "feed"_a.none(), "runs"_a, "seconds"_a, "counters"_a, "peaks"_a);
  module.def("measure_peaks", measure_peaks);
}

}  // namespace proa::python

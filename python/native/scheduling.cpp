#include "scheduling.h"

#include <nanobind/stl/filesystem.h>

#include <proa/schedule.hpp>

namespace proa::python {
namespace {

using namespace nb::literals;

// The callables are proa.scheduling's, which keep what the user's code raises, and report it as a refusal.
int report_progress(void* callable, double done, const char* doing) noexcept {
  const nb::gil_scoped_acquire acquire;
  try {
    return nb::cast<int>(nb::handle(static_cast<PyObject*>(callable))(done, doing));
  } catch (const std::exception&) {
    return 1;
  }
}

size_t choose(void* callable, const proa_offer* offers, size_t count) noexcept {
  const nb::gil_scoped_acquire acquire;
  try {
    nb::list described;
    for (const proa_offer& offer : std::span(offers, count)) {
      described.append(nb::make_tuple(describe_nodes({offer.nodes, offer.node_count}), decode(offer.backend),
                                      decode(offer.kernel), offer.threads, offer.is_usual != 0, offer.predicted_ms,
                                      offer.is_measured != 0));
    }
    return nb::cast<size_t>(nb::handle(static_cast<PyObject*>(callable))(described));
  } catch (const std::exception&) {
    return count;
  }
}

nb::tuple tune_model(nb::handle source, const Options& options, const NamedModel& model, nb::handle feed, double budget,
                     nb::handle progress) {
  const Call call(model, feed);
  const bool is_content = nb::isinstance<nb::bytes>(source);
  const nb::bytes content = is_content ? nb::borrow<nb::bytes>(source) : nb::bytes("");
  const auto path = is_content ? std::filesystem::path() : nb::cast<std::filesystem::path>(source);
  const proa_tune_request request = {is_content ? nullptr : path.c_str(),
                                     content.data(),
                                     content.size(),
                                     options.get(),
                                     call.inputs().data(),
                                     call.inputs().size(),
                                     budget,
                                     report_progress,
                                     progress.ptr()};
  const Tuning tuning = without_gil([&] { return tune(request); });
  nb::list plans;
  for (const auto& [name, executor, measured_ms] : std::span(tuning->plans, tuning->plan_count)) {
    plans.append(nb::make_tuple(decode(name), executor, measured_ms));
  }
  return nb::make_tuple(plans, tuning->fastest, tuning->predicted_ms, tuning->steps_timed, tuning->is_complete != 0);
}

}  // namespace

void bind_scheduling(nb::module_& module) {
  module.def("tune", tune_model, "source"_a, "options"_a, "model"_a, "feed"_a.none(), "budget"_a, "progress"_a);
  module.def(
      "set_scheduler",
      [](Options& options, nb::handle callable) {
        check(proa_options_set_scheduler(options.get(), choose, callable.ptr()));
      },
      nb::keep_alive<1, 2>());
  module.def("record_timings", [](NamedContext& self) { check(proa_context_record_timings(self.context.get())); });
  module.def("save_timings", [](NamedContext& self, const std::filesystem::path& path) {
    check(without_gil([&] { return proa_context_save_timings(self.context.get(), path.c_str()); }));
  });
}

}  // namespace proa::python

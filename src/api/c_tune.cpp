// Tuning, and recording timings.

#include <cmath>

#include "api/c_handles.h"
#include "core/float_mode.h"
#include "proa/schedule.h"

#include "schedule/timings_file.h"
#include "tune/tuner.h"

using namespace proa;

namespace {

struct OwnedTuning : proa_tuning {
  Tuning tuning;
  std::vector<proa_tuned_plan> views;
};

Tuning tune_into_file(const proa_tune_request& given, Options options) {
  const std::string path = std::exchange(options.timings, "");
  if (path.empty()) fail(Status::invalid_argument, "tuning needs the option timings, which names the file to write");
  if (!std::isfinite(given.budget_seconds) || given.budget_seconds < 0) {
    fail(Status::invalid_argument, "expected a budget of some seconds, got {}", given.budget_seconds);
  }
  const auto import = [&] {
    return given.path != nullptr
               ? import_file(given.path, options.import)
               : import_bytes({static_cast<const std::byte*>(required(given.data, "data")), given.bytes},
                              options.import);
  };
  const std::optional<bool> executor = options.dataflow;
  const auto load = [&](Scheduler& scheduler, bool dataflow) {
    const FloatMode exact(FloatMode::kExact);
    options.dataflow = dataflow;
    const auto model = std::make_shared<const Model>(import(), options, LoadRecord(), &scheduler);
    std::vector<TensorRef> inputs;
    accept_inputs(model->module(), {given.inputs, given.input_count}, true, inputs);
    return Loaded{model, model->module(), model->roster(), model->schedule(),
                  Trial(model->make_context(), model->module().outputs.size(), std::move(inputs))};
  };
  const auto progress = [&](double done, const std::string& doing) {
    if (given.progress != nullptr && given.progress(given.user, done, doing.c_str()) != 0) {
      fail(Status::cancelled, "the tuning was interrupted");
    }
  };

  // A file that cannot be merged into is refused before any time is spent.
  Timings known = add_to_timings_file(path, {});
  Timings found;
  Tuning tuning;
  try {
    constexpr double kUsualBudget = 30;
    tuning = tune({load, executor, given.budget_seconds > 0 ? given.budget_seconds : kUsualBudget, progress},
                  std::move(known), found);
  } catch (const Error&) {
    add_to_timings_file(path, found);
    throw;
  }
  add_to_timings_file(path, found);
  progress(1, "done");
  return tuning;
}

}  // namespace

proa_error* proa_tune(const proa_tune_request* request, proa_tuning** tuning) {
  return guarded([&] {
    *required(tuning, "tuning") = nullptr;
    auto result = std::make_unique<OwnedTuning>();
    const proa_options* options = required(request, "request")->options;
    const Tuning& found = result->tuning =
        tune_into_file(*request, (options != nullptr ? options->settings : OptionSettings()).resolve());
    for (const auto& [name, dataflow, ns] : found.plans) {
      result->views.push_back({name.c_str(), dataflow ? "dataflow" : "linear", ns / 1e6});
    }
    static_cast<proa_tuning&>(*result) = {result->views.data(),     result->views.size(), found.fastest,
                                          found.predicted_ns / 1e6, found.steps_timed,    found.is_complete ? 1 : 0};
    *tuning = result.release();
  });
}

void proa_tuning_free(proa_tuning* tuning) { delete static_cast<OwnedTuning*>(tuning); }

proa_error* proa_context_record_timings(proa_context* context) {
  return guarded([&] {
    const Exclusive use(context);
    auto timer = std::make_unique<StepTimer>();
    context->context.observe(timer.get());
    context->observer = std::move(timer);
  });
}

proa_error* proa_context_save_timings(proa_context* context, const char* path) {
  return guarded([&] {
    const Exclusive use(context);
    const auto* timer = dynamic_cast<const StepTimer*>(context->observer.get());
    if (timer == nullptr) fail(Status::invalid_argument, "this context is not recording timings");
    Timings timings;
    record(timer->rows(), timings);
    add_to_timings_file(required(path, "path"), timings);
  });
}

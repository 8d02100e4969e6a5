#include <unistd.h>

#include <proa/schedule.hpp>

#include "input_flags.h"
#include "model_flags.h"
#include "text.h"

namespace proa::cli {
namespace {

int show_progress(void*, double done, const char* doing) {
  constexpr size_t width = 30;
  const std::string bar(size_t(done * width), '#');
  fmt::print(stderr, "\r\33[K");
  if (done < 1) fmt::print(stderr, "[{:<{}}] {:3.0f}% {}", bar, width, done * 100, doing);
  return 0;
}

class TuneCommand : public Command {
 public:
  TuneCommand()
      : Command("tune", "Time every way to run a model, and save the fastest; inputs that are not given are made up") {
    flags.insert(flags.end(),
                 {{"-o,--output", "FILE",
                   "The timings file to add to (default: that of --timings, or NAME.timings.json)", &output_},
                  {"--budget", "S", "About how many seconds it may take (default: 30)", &budget_}});
  }

  Exit run() override {
    if (output_.empty() && !model_.values("timings").empty()) output_ = model_.values("timings").back();
    if (output_.empty()) output_ = std::filesystem::path(model_.path()).stem().native() + ".timings.json";
    const Feed feed = inputs_.read_or_make_up(model_.load({{"timings", ""}}));
    const std::vector<proa_tensor> inputs = feed.views();
    const Options options = model_.options({{"timings", output_}});
    const Tuning tuning = tune({model_.path().c_str(), nullptr, 0, options.get(), inputs.data(), inputs.size(), budget_,
                                isatty(STDERR_FILENO) ? show_progress : nullptr, nullptr});

    const proa_tuned_plan& fastest = tuning->plans[tuning->fastest];
    Table plans{"plans", {"plan", "executor", "measured_ms", "kept"}, {}};
    for (const proa_tuned_plan& plan : std::span(tuning->plans, tuning->plan_count)) {
      plans.rows.push_back({plan.name, plan.executor, plan.measured_ms, &plan == &fastest ? Value(true) : Value()});
    }
    report_.add(std::move(plans));
    report_.add("predicted_ms", tuning->predicted_ms);
    report_.add("speed_up", tuning->plans[0].measured_ms / fastest.measured_ms);
    report_.add("steps_timed", int64_t(tuning->steps_timed));
    report_.add("complete", tuning->is_complete != 0);
    report_.add("timings", output_);
    report_.print();
    return Exit::success;
  }

 private:
  ModelFlags model_{flags};
  InputFlags inputs_{flags};
  Report report_{flags};
  std::string output_;
  double budget_ = 0;
};

}  // namespace

std::unique_ptr<Command> make_tune_command() { return std::make_unique<TuneCommand>(); }

}  // namespace proa::cli

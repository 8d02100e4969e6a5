#include <cmath>
#include <future>

#include "files/file.h"
#include "input_flags.h"
#include "model_flags.h"
#include "stopwatch.h"
#include "text.h"

namespace proa::cli {
namespace {

// Not getrusage, whose figure includes the program that started this one.
int64_t peak_resident_bytes() {
  constexpr std::string_view field = "VmHWM:";
  const std::string status = read_file("/proc/self/status");
  return std::stoll(status.substr(status.find(field) + field.size())) * 1024;
}

double percentile(const std::vector<double>& sorted, double share) {
  return sorted[size_t(std::ceil(share * double(sorted.size()))) - 1];
}

class BenchCommand : public Command {
 public:
  BenchCommand() : Command("bench", "Time a model; inputs that are not given are made up") {
    flags.insert(flags.end(),
                 {{"--seconds", "S", "How long to keep running (default: 1)", &seconds_},
                  {"--runs", "N", "Run this many times instead", &runs_},
                  {"--concurrency", "N", "Clients that run at once, each in its own context (default: 1)", &clients_}});
  }

  Exit run() override {
    if (runs_ < 0 || !(seconds_ > 0) || clients_ < 1) refuse("--runs, --seconds and --concurrency must be positive");
    const Stopwatch loading;
    const Model model = model_.load();
    const double load_ms = loading.milliseconds();
    const Feed feed = inputs_.read_or_make_up(model);
    const std::vector<proa_tensor> inputs = feed.views();

    const Stopwatch starting;
    std::vector<Context> contexts;
    contexts.emplace_back(model).run(inputs);
    const double first_run_ms = starting.milliseconds();
    while (std::ssize(contexts) < clients_) contexts.emplace_back(model).run(inputs);
    for (Context& context : contexts) context.run(inputs);
    const int64_t peak_bytes = peak_resident_bytes();  // before the list of times adds to it

    const Stopwatch serving;
    const std::vector<double> times = sorted_times(contexts, inputs);
    const double runs_per_second = 1000 * double(times.size()) / serving.milliseconds();
    report_.add(feed.table(model));
    report_.add("load_ms", load_ms);
    report_.add("first_run_ms", first_run_ms);
    report_.add("runs", std::ssize(times));
    report_.add("runs_per_second", runs_per_second);
    report_.add("min_ms", times.front());
    report_.add("median_ms", percentile(times, 0.5));
    report_.add("p90_ms", percentile(times, 0.9));
    report_.add("p99_ms", percentile(times, 0.99));
    report_.add("peak_memory_bytes", peak_bytes);
    report_.print();
    return Exit::success;
  }

 private:
  std::vector<double> sorted_times(std::span<Context> contexts, std::span<const proa_tensor> inputs) const {
    std::vector<std::future<std::vector<double>>> others;
    for (Context& context : contexts.subspan(1)) {
      others.push_back(std::async(std::launch::async, [&] { return client_times(context, inputs); }));
    }
    std::vector<double> times = client_times(contexts[0], inputs);
    for (auto& other : others) std::ranges::copy(other.get(), std::back_inserter(times));
    std::ranges::sort(times);
    return times;
  }

  std::vector<double> client_times(Context& context, std::span<const proa_tensor> inputs) const {
    std::vector<double> times;
    const Stopwatch whole;
    do {
      const Stopwatch one;
      context.run(inputs);
      times.push_back(one.milliseconds());
    } while (runs_ > 0 ? std::ssize(times) < runs_ : whole.milliseconds() < seconds_ * 1000);
    return times;
  }

  ModelFlags model_{flags};
  InputFlags inputs_{flags};
  Report report_{flags};
  double seconds_ = 1;
  int runs_ = 0;
  int clients_ = 1;
};

}  // namespace

std::unique_ptr<Command> make_bench_command() { return std::make_unique<BenchCommand>(); }

}  // namespace proa::cli

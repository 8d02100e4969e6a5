#include "tune/tuner.h"

#include "schedule/by_cost.h"
#include "tune/explorer.h"
#include "tune/transfers.h"

namespace proa {
namespace {

template <class Place>
struct SchedulerOf final : Scheduler {
  explicit SchedulerOf(Place function) : function(std::move(function)) {}
  Placement place(const Market& market) override { return function(market); }
  Place function;
};

void add_steps(const Schedule& schedule, SavedPlan& plan) {
  const auto add = [&](const Step& step) {
    if (step.backend != nullptr)
      plan.steps.emplace(std::pair(schedule.graph_number, step.last().id), SavedStep::of(step.task()));
  };
  for (const Step& step : schedule.steps) {
    if (step.parts.empty()) add(step);
    std::ranges::for_each(step.parts, add);
    for (const Schedule& nested : step.nested) add_steps(nested, plan);
  }
}

SavedPlan saved_form(const Schedule& schedule) {
  SavedPlan plan;
  add_steps(schedule, plan);
  return plan;
}

class Tuner {
 public:
  Tuner(const TuneRequest& request, Timings known, Timings& found)
      : request_(request), known_(std::move(known)), found_(found) {}

  Tuning run() {
    start();
    const size_t backends = best_->loaded.roster.named.size();
    for (size_t backend = 0; backend < backends && backends > 1; ++backend) try_alone(backend);
    if (best_->loaded.roster.threads > 1) try_one_thread();
    for (size_t backend = 0; backend < backends; ++backend) explore(backend, static_cast<double>(backends - backend));
    // A step's time depends on its neighbours, so each plan's own times go into the next.
    constexpr int kRounds = 3;
    for (int round = 1; round <= kRounds && (round == 1 || has_time(1)); ++round) try_cheapest(round);
    finish();
    return std::move(tuning_);
  }

 private:
  static constexpr double kExploringShare = 0.7;
  static constexpr double kStepSeconds = 0.03;
  static constexpr double kFinalSeconds = 0.2;

  struct Entrant {
    Loaded loaded;
    SavedPlan plan;
    std::string name;
  };

  double elapsed_share() const { return to_ms(now_ns() - begin_ns_) / 1000 / request_.budget_seconds; }
  bool has_time(double share) const { return elapsed_share() < share; }
  void announce(double done, const std::string& doing) {
    done_ = std::min(std::max({done_, done, elapsed_share()}), 0.99);
    request_.progress(done_, doing);
  }

  void start() {
    announce(0, "the default plan");
    DefaultScheduler scheduler;
    Loaded loaded = request_.load(scheduler, request_.dataflow.value_or(false));
    for (const Backend* backend : loaded.roster.named) {
      if (backend->device() != nullptr) time_transfers(*backend, found_);
    }
    known_.merge(found_);
    tuning_.plans.push_back({"default", request_.dataflow.value_or(false), measure(loaded, kFinalSeconds)});
    symbols_.assign(loaded.trial.symbols().begin(), loaded.trial.symbols().end());
    SavedPlan plan = saved_form(loaded.schedule);
    entered_.push_back(plan.steps);
    best_.emplace(std::move(loaded), std::move(plan), "default");
  }

  double measure(Loaded& loaded, double seconds) {
    Trial::Measured measured = loaded.trial.measure(std::min(seconds, request_.budget_seconds / 50), known_,
                                                    request_.dataflow.value_or(false));
    record(measured.rows, found_);
    record(measured.rows, known_);
    tuning_.predicted_ns = predict(known_, measured.rows);
    return measured.run_ns;
  }

  // `place` sees the measured times, and the sizes that the inputs gave.
  template <class Place>
  Loaded load(const Place& place, bool dataflow) {
    SchedulerOf scheduler([&](const Market& given) {
      const BoundSizes sizes = typical_sizes(given.module, symbols_);
      return place(Market{given.module, given.graph, given.graph_number, given.roster, known_, sizes});
    });
    return request_.load(scheduler, dataflow);
  }

  // Runs the two in turns, so that both meet the same clock speeds and neighbours. Gives the challenger's time as a
  // share of the holder's.
  double race(Trial& holder, Trial& challenger) const {
    constexpr double kTurnNs = 3e6;
    constexpr size_t kFewestTurns = 5;
    const auto turn = [](Trial& trial) {
      std::vector<double> times;
      for (double spent = 0; spent < kTurnNs;) spent += times.emplace_back(trial.run());
      return median(std::move(times));
    };
    turn(challenger);
    std::vector<double> shares;
    const double end_ms = to_ms(now_ns()) + std::min(300.0, request_.budget_seconds * 15);
    while (shares.size() < kFewestTurns || to_ms(now_ns()) < end_ms) shares.push_back(turn(challenger) / turn(holder));
    return median(std::move(shares));
  }

  // Times a plan whole, unless it has been, and keeps it if it is clearly the fastest.
  template <class Place>
  void enter(const std::string& name, const Place& place) {
    announce(0, name);
    const bool dataflow = request_.dataflow.value_or(false);
    Loaded loaded = load(place, dataflow);
    SavedPlan plan = saved_form(loaded.schedule);
    if (std::ranges::count(entered_, plan.steps) > 0) return;
    entered_.push_back(plan.steps);
    const double share = race(best_->loaded.trial, loaded.trial);
    measure(loaded, kStepSeconds);
    if (note(name, dataflow, share)) best_.emplace(std::move(loaded), std::move(plan), name);
  }

  bool note(const std::string& name, bool dataflow, double share) {
    // What dataflow gains is the first to go when the cores are busy or far apart.
    const double clear_gain = dataflow && !tuning_.plans[tuning_.fastest].dataflow ? 0.9 : 0.99;
    tuning_.plans.push_back({name, dataflow, share * tuning_.plans[tuning_.fastest].ns});
    if (share < clear_gain) tuning_.fastest = tuning_.plans.size() - 1;
    return share < clear_gain;
  }

  void try_alone(size_t backend) {
    enter(fmt::format("{} alone", best_->loaded.roster.named[backend]->name()), [&](const Market& market) {
      return place_in_running_order(market, Market::Breadth::usual, [&](std::vector<Candidate>& candidates) {
        const auto rank = [&](const Candidate& one) {
          return one.backend == market.roster.named[backend] ? 0 : (one.backend->device() == nullptr ? 1 : 2);
        };
        return Choice{std::move(*std::ranges::min_element(candidates, {}, rank)), ""};
      });
    });
  }

  void try_one_thread() {
    enter("one thread", [&](const Market& market) {
      return place_in_running_order(market, Market::Breadth::usual, [&](std::vector<Candidate>& candidates) {
        const auto is_on_device = [](const Candidate& one) { return one.backend->device() != nullptr; };
        Candidate& chosen = *std::ranges::min_element(candidates, {}, is_on_device);
        chosen.threads = 1;
        return Choice{std::move(chosen), ""};
      });
    });
  }

  static Placement cheapest(const Market& market, double worthwhile_overlap) {
    return place_by_cost(
        market, Market::Breadth::all, [&](const Candidate& candidate) { return known_price(market, candidate); },
        worthwhile_overlap);
  }

  void try_cheapest(int round) {
    announce(0.8 + 0.04 * round, "whole plans");
    enter(fmt::format("measured {}", round), [](const Market& market) { return cheapest(market, 0); });
  }

  // The back ends that are left share the time that is.
  void explore(size_t backend, double backends_left) {
    const double end = elapsed_share() + (kExploringShare - elapsed_share()) / backends_left;
    const double first_done = done_;
    for (double plans = 0;; ++plans) {
      if (!has_time(end)) {
        tuning_.is_complete = false;
        return;
      }
      constexpr double kUsualPlans = 10;
      announce(first_done + (0.8 - first_done) / backends_left * plans / (plans + kUsualPlans),
               fmt::format("the offers of {}", best_->loaded.roster.named[backend]->name()));
      const size_t tried_before = explorer_.tried_count();
      Loaded loaded =
          load([&](const Market& market) { return explorer_.place(market, *market.roster.named[backend]); }, false);
      if (explorer_.tried_count() == tried_before) return;
      const auto rows = new_rows(known_, loaded.trial.measure(kStepSeconds, known_, false).rows);
      record(rows, found_);
      record(rows, known_);
    }
  }

  // Tries the other executor, on the best plan and on one made for it.
  void try_dataflow(SavedPlan& kept) {
    announce(0.96, "the dataflow executor");
    const double predicted_ns = tuning_.predicted_ns;
    Loaded same = load([&](const Market& market) { return follow(best_->plan, market); }, true);
    const double share = race(best_->loaded.trial, same.trial);
    const bool has_won = note(best_->name, true, share);
    if (has_won) {
      kept.overlap = share;
      tuning_.predicted_ns = predicted_ns * share;
    }
    if (best_->loaded.roster.named.size() == 1) return;
    Loaded made = load([](const Market& market) { return cheapest(market, 1); }, true);
    if (!made.schedule.overlap) return;
    if (!note("measured for overlap", true, race(has_won ? same.trial : best_->loaded.trial, made.trial))) return;
    kept = saved_form(made.schedule);
    kept.overlap = made.schedule.overlap;
    tuning_.predicted_ns = *kept.overlap * predict(known_, made.trial.measure(0, known_, true).rows);
  }

  void finish() {
    // The plans were timed against one another; this sets the scale.
    const double ns = measure(best_->loaded, kFinalSeconds);
    const double scale = ns / tuning_.plans[tuning_.fastest].ns;
    for (Tuning::Plan& plan : tuning_.plans) plan.ns *= scale;
    SavedPlan kept = best_->plan;
    if (!request_.dataflow && best_->loaded.roster.threads > 1) try_dataflow(kept);
    if (request_.dataflow.value_or(false)) {
      kept.overlap = ns / std::max(tuning_.predicted_ns, 1.0);
      tuning_.predicted_ns *= *kept.overlap;
    }
    found_.save_plan(fingerprint(best_->loaded.module, best_->loaded.roster), std::move(kept));
    for (const auto& [source, table] : found_.tables) {
      for (const auto& [kind, samples] : table) tuning_.steps_timed += samples.size();
    }
  }

  const TuneRequest& request_;
  Timings known_;
  Timings& found_;
  int64_t begin_ns_ = now_ns();
  double done_ = 0;
  std::vector<int64_t> symbols_;
  Explorer explorer_;
  std::vector<decltype(SavedPlan::steps)> entered_;
  std::optional<Entrant> best_;
  Tuning tuning_;
};

}  // namespace

Tuning tune(const TuneRequest& request, Timings known, Timings& found) {
  return Tuner(request, std::move(known), found).run();
}

}  // namespace proa

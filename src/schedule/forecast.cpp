// What a solution takes. Its steps on a device are gathered into runs, as they will be, and list scheduling lays those
// beside the host's steps.

#include <numeric>
#include <ranges>
#include <utility>

#include "schedule/problem.h"
#include "schedule/run_order.h"

namespace proa {
namespace {

// A step on the host, or a whole run on a device.
struct Job {
  int place;
  size_t run;
  double time = 0;
  double time_on_one_core = 0;
  bool is_control = false;
  std::vector<int> sources = {};
};

std::vector<Job> gather_jobs(const Problem& problem, const Solution& solution) {
  std::vector<Job> jobs;
  RunOrder<int> runs;
  std::vector<int> job_of_run;
  std::vector<int> maker(problem.data.size(), -1);
  std::vector<int> uploaded_to(problem.data.size(), -1);
  std::vector<bool> is_downloaded(problem.data.size());
  const auto download = [&](int datum) {
    if (maker[datum] < 0 || is_downloaded[datum]) return;
    is_downloaded[datum] = true;
    Job& job = jobs[maker[datum]];
    if (job.place != 0) job.time += problem.data[datum].download[job.place];
  };
  for (const Option* step : solution) {
    size_t ready = 0;
    for (const int input : step->inputs) ready = std::max(ready, maker[input] >= 0 ? jobs[maker[input]].run : 0);
    const size_t run = runs.add(step->place, ready, step->is_control);
    job_of_run.resize(runs.places.size(), -1);
    if (step->place == 0 || job_of_run[run] < 0) {
      job_of_run[run] = static_cast<int>(jobs.size());
      jobs.push_back({step->place, run, problem.places[step->place].per_run, step->time_on_one_core, step->is_control});
    }
    const int job = job_of_run[run];
    jobs[job].time += step->time;
    for (const int input : step->inputs) {
      if (maker[input] == job) continue;
      download(input);
      if (maker[input] >= 0) jobs[job].sources.push_back(maker[input]);
      if (step->place != 0 && std::exchange(uploaded_to[input], job) != job)
        jobs[job].time += problem.data[input].upload[step->place];
    }
    for (const int output : step->outputs) {
      maker[output] = job;
      if (problem.data[output].is_result) download(output);
    }
  }
  return jobs;
}

// Between control steps, those with the longest paths ahead of them come first.
std::vector<int> by_urgency(const std::vector<Job>& jobs) {
  std::vector<int> order(jobs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int job) { return jobs[job].run; });
  std::vector<double> ahead(jobs.size());
  for (const int job : std::views::reverse(order)) {
    ahead[job] += std::max(jobs[job].time, 0.0);
    for (const int source : jobs[job].sources) ahead[source] = std::max(ahead[source], ahead[job]);
  }
  for (auto first = order.begin(); first != order.end();) {
    const auto end = std::find_if(first, order.end(), [&](int job) { return jobs[job].is_control; });
    std::stable_sort(first, end, [&](int a, int b) { return ahead[a] > ahead[b]; });
    first = end == order.end() ? end : end + 1;
  }
  return order;
}

// The host takes one job at a time: on all its cores, or on one while another waits for a device.
double side_by_side(const Problem& problem, const std::vector<Job>& jobs) {
  std::vector<double> free_at(problem.places.size());
  double all_cores_free_at = 0;
  std::vector<double> ends(jobs.size());
  for (const int index : by_urgency(jobs)) {
    const Job& job = jobs[index];
    double ready = std::max(free_at[job.place], all_cores_free_at);
    for (const int source : job.sources) ready = std::max(ready, ends[source]);
    const double on_all = std::max(ready, std::ranges::max(free_at)) + job.time;
    const double beside = ready + (job.place != 0 ? job.time : job.time_on_one_core);
    const bool needs_all =
        job.is_control || problem.cores == 1 || (job.place != 0 && problem.places[job.place].shares_cores);
    const bool takes_all = needs_all || on_all < beside;
    free_at[job.place] = ends[index] = takes_all ? on_all : beside;
    if (takes_all) all_cores_free_at = on_all;
  }
  return std::ranges::max(free_at);
}

}  // namespace

Forecast forecast(const Problem& problem, const Solution& solution) {
  const std::vector<Job> jobs = gather_jobs(problem, solution);
  double in_turn = 0;
  for (const Job& job : jobs) in_turn += job.time;
  return {in_turn, side_by_side(problem, jobs)};
}

}  // namespace proa

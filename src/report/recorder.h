#pragma once

#include <unordered_map>

#include "exec/observer.h"
#include "report/profile.h"

namespace proa {

// Fills in a profile's rows and timeline. The first run that it sees tells shapes and efforts, which are slow to work
// out; the later ones are timed.
class Recorder final : public Observer {
 public:
  explicit Recorder(Profile& profile) : profile_(profile) {}

  void begin_run() override;
  void end_run(const char* error) override;
  void begin_step(const StepEvent& event) override;
  void end_step(const StepEvent& event) override;
  void finish();

 private:
  // What is known of one row.
  struct Tally {
    int64_t this_run_ns = 0;
    std::vector<double> ms_by_run;
    // Over all timed runs.
    int64_t total_ns = 0;
    int64_t busy_ns = 0;
    int64_t shared_busy_ns = 0;
    int64_t shared_longest_ns = 0;
    Counts counts;
  };
  // A step that has begun.
  struct Open {
    int row;
    int64_t inner_ns;
  };

  bool is_timing() const { return runs_begun_ > 1; }
  int add_row(ProfileRow row);
  void describe(ProfileRow& row, const StepEvent& event);
  // Returns the time that they took.
  int64_t record_transfers(const StepEvent& event);
  void tally_threads(Tally& tally, std::span<const ThreadWork> work) const;
  void add_span(Span span);

  Profile& profile_;
  std::vector<Tally> tallies_;  // by row
  std::unordered_map<const Step*, int> row_of_;
  std::map<std::pair<const Step*, DeviceSpan::Kind>, int> row_of_transfer_;
  std::unordered_map<const Value*, size_t> bytes_of_;
  std::vector<Open> open_;
  Timeline timeline_;
  int64_t run_begin_ns_ = 0;
  int runs_begun_ = 0;
};

}  // namespace proa

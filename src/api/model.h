#pragma once

#include "api/options.h"
#include "exec/context.h"
#include "report/load_record.h"

namespace proa {

// Ties the stages together. Once made it is immutable but for its plan cache, and safe from any thread.
class Model {
 public:
  // Rewrites, schedules and packs. Afterwards nothing points into the file. `record` was started before importing.
  Model(std::unique_ptr<Module> module, const Options& options, LoadRecord record = {}, Scheduler* scheduler = nullptr);

  const Module& module() const { return *module_; }
  const Schedule& schedule() const { return schedule_; }
  const Program& program() const { return program_; }
  PlanCache& plans() const { return plans_; }
  const LoadRecord& load_record() const { return load_record_; }
  const Roster& roster() const { return roster_; }
  const Timings& timings() const { return timings_; }
  const std::vector<std::string>& notices() const { return notices_; }
  bool is_dataflow() const { return program_.segments[0].dataflow.has_value(); }
  int threads() const { return roster_.threads; }
  size_t weight_bytes() const { return weights_.bytes(); }

  // The model must outlive it.
  Context make_context() const { return {*module_, program_, plans_, threads()}; }

 private:
  std::unique_ptr<Module> module_;
  LoadRecord load_record_;
  std::vector<std::unique_ptr<Backend>> backends_;
  Roster roster_;
  Timings timings_;
  std::vector<std::string> notices_;
  WeightStore weights_;
  Schedule schedule_;
  Program program_;
  mutable PlanCache plans_;
};

}  // namespace proa

#include "api/model.h"

#include "api/backends.h"

#include "ir/ops/control.h"
#include "rewrite/cut.h"
#include "rewrite/feed_back.h"
#include "rewrite/rewrite.h"
#include "schedule/timings_file.h"

namespace proa {
namespace {

void for_each_constant(Module& module, FunctionRef<void(Tensor&)> visit) {
  for_each_graph(module.graph, [&](Graph& graph) {
    for (Value& value : graph.values()) {
      if (value.is_constant()) visit(value.constant);
    }
  });
}

void release_sources(Module& module) {
  for_each_constant(module, [](Tensor& constant) { constant = {}; });
  const auto own = [](Tensor& tensor) {
    if (tensor) tensor = tensor.owned();
  };
  for (Port& input : module.inputs) own(input.default_value);
  for (State& state : module.states) own(state.initial);
  module.sources.clear();
}

}  // namespace

Model::Model(std::unique_ptr<Module> module, const Options& options, LoadRecord record, Scheduler* scheduler)
    : module_(std::move(module)),
      load_record_(std::move(record)),
      roster_(make_roster(*module_, options, backends_)),
      timings_(options.timings.empty() ? Timings() : read_timings(options.timings)),
      notices_(timings_.notices(roster_.named)),
      plans_(*module_, threads()) {
  if (options.pins_threads) pin_pool_threads();
  feed_back(*module_, options.state);
  load_record_.note_edges(*module_);
  load_record_.end_phase("import");
  if (options.cut) cut_at_outputs(*module_);
  const PinOf pin_of = roster_.pins.empty() ? PinOf() : [&](const Node& node) { return roster_.pins.of(node); };
  if (options.rewrites) optimize(*module_, pin_of);
  const auto has_device = [](const Backend* backend) { return backend->device() != nullptr; };
  if (options.rewrites && std::ranges::any_of(roster_.named, has_device)) optimize_for_device(*module_, pin_of);
  lower_movement(*module_, pin_of);
  load_record_.end_phase("rewrite");

  size_t constant_bytes = 0;
  for_each_constant(*module_, [&](const Tensor& constant) { constant_bytes += align_up(constant.byte_size()); });
  module_->budget.limits.check_memory(constant_bytes, "the model's constants");
  weights_ = WeightStore(constant_bytes, threads());
  DefaultScheduler usual;
  if (scheduler == nullptr) scheduler = options.scheduler ? options.scheduler.get() : &usual;
  schedule_ = make_schedule(*module_, roster_, *scheduler, weights_, timings_);
  program_ = make_program(schedule_, weights_);
  if (options.dataflow.value_or(schedule_.overlap.has_value())) add_dataflow(program_);
  weights_.finish();
  release_sources(*module_);
  load_record_.end_phase("pack");
}

}  // namespace proa

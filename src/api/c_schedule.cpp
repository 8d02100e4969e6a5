// An application's scheduler.

#include "api/c_handles.h"
#include "proa/schedule.h"

using namespace proa;

namespace {

class ApplicationScheduler final : public Scheduler {
 public:
  using Choose = size_t (*)(void*, const proa_offer*, size_t);
  ApplicationScheduler(Choose choose, void* user) : choose_(choose), user_(user) {}

  Placement place(const Market& market) override {
    return place_in_running_order(market, Market::Breadth::all, [&](std::vector<Candidate>& candidates) {
      std::vector<std::vector<proa_source_node>> nodes;
      std::vector<std::string> backends;
      backends.reserve(candidates.size());
      std::vector<proa_offer> offers;
      for (const Candidate& candidate : candidates) {
        nodes.push_back(source_nodes(market.module, candidate.offer.nodes));
        const Price price = market.timings.price(candidate.task(), market.sizes);
        offers.push_back({nodes.back().data(), nodes.back().size(),
                          backends.emplace_back(candidate.backend->name()).c_str(), candidate.offer.kernel.c_str(),
                          candidate.threads, candidate.is_usual ? 1 : 0, price.ns / 1e6,
                          price.basis != Price::Basis::estimated ? 1 : 0});
      }
      const size_t index = choose_(user_, offers.data(), offers.size());
      if (index >= offers.size()) {
        fail(Status::invalid_argument, "the scheduler took none of the {} offers for {}", offers.size(),
             market.module.describe(*candidates[0].offer.nodes[0]));
      }
      return Choice{std::move(candidates[index]), "chosen by the application's scheduler"};
    });
  }

 private:
  Choose choose_;
  void* user_;
};

}  // namespace

proa_error* proa_options_set_scheduler(proa_options* options, size_t (*choose)(void*, const proa_offer*, size_t),
                                       void* user) {
  return guarded([&] {
    required(options, "options")->settings.objects().scheduler =
        choose != nullptr ? std::make_shared<ApplicationScheduler>(choose, user) : nullptr;
  });
}

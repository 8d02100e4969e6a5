#include <gtest/gtest.h>

#include <proa/extend.hpp>
#include <proa/schedule.hpp>

namespace {

std::vector<float> scores_of(const proa::Options& options) {
  const std::vector<float> pixels(64, 1.0F);
  const auto outputs = proa::Model("digits.onnx", options).run({{"image", proa::view(pixels, {1, 1, 8, 8})}});
  return {outputs[0].values<float>().begin(), outputs[0].values<float>().end()};
}

TEST(Extend, AnOperatorReplacesABuiltInOne) {
  const auto owner = std::make_shared<int>();
  {
    proa::Options options;
    proa::add_operator(options, "Softmax",
                       {[owner](const proa_node& node) {
                          *static_cast<float*>(node.outputs[0].data) = float(node.inputs[0].shape[1]);
                        },
                        [](proa_node& node) { node.outputs[0] = {nullptr, 0, PROA_FLOAT32, 1, {1}}; }});
    EXPECT_EQ(scores_of(options), std::vector{10.0F});
  }
  EXPECT_EQ(owner.use_count(), 1);
}

TEST(Extend, WhatAnOperatorThrowsFailsTheRun) {
  proa::Options options;
  proa::add_operator(options, "Softmax", {[](const proa_node&) { throw std::domain_error("not today"); }});
  try {
    scores_of(options);
    FAIL();
  } catch (const proa::Error& error) {
    EXPECT_NE(std::string(error.what()).find("(Softmax): not today"), std::string::npos);
  }
}

TEST(Extend, ASchedulerMayTakeAnyOfferButNoOther) {
  struct Last : proa::Scheduler {
    size_t choose(std::span<const proa_offer> offers) noexcept override { return offers.size() - back; }
    size_t back = 1;
  } last;
  proa::Options options = {{"threads", "2"}};
  const std::vector<float> usual = scores_of(options);
  proa::set_scheduler(options, last);
  EXPECT_EQ(scores_of(options), usual);
  last.back = 0;
  EXPECT_THROW(scores_of(options), proa::Error);
}

}  // namespace

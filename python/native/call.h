// One call on a model: from dictionaries of arrays to tensors in the model's order, and back.
#pragma once

#include <proa/profile.h>

#include <string_view>
#include <vector>

#include "arrays.h"

namespace proa::python {

// Text from a model file, which need not be valid UTF-8.
nb::str decode(std::string_view text);

nb::dict as_dict(nb::handle mapping, const char* role);
nb::list describe_nodes(std::span<const proa_source_node> nodes);

auto without_gil(const auto& work) {
  const nb::gil_scoped_release release;
  return work();
}

// The subclass of proa.Error.
nb::object exception_type(const Error& error);

struct Port {
  proa_port info;
  nb::str name;
};

// A model with its ports' names as Python strings, so that a call converts none.
struct NamedModel {
  explicit NamedModel(Model loaded);

  Model model;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

struct NamedContext {
  explicit NamedContext(const NamedModel& named) : model(named), context(named.model) {}

  NamedModel model;
  Context context;
};

class Call {
 public:
  Call(const NamedModel& model, nb::handle feed, nb::handle out = nb::none());
  Call(const Call&) = delete;
  ~Call();

  std::span<const proa_tensor> inputs() const { return {tensors_.data(), model_.inputs.size()}; }
  std::span<proa_tensor> outputs() { return std::span(tensors_).subspan(model_.inputs.size()); }

  nb::dict take_results();

 private:
  void set(size_t index, Borrowed borrowed);
  void add_buffers(nb::handle out);
  const nb::object& buffer(size_t output) const { return owners_[model_.inputs.size() + output]; }

  const NamedModel& model_;
  std::vector<proa_tensor> tensors_;  // inputs, then outputs
  std::vector<nb::object> owners_;    // of each tensor; null where Proa allocates
};

}  // namespace proa::python

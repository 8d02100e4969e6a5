// Proa's C++ interface: the C interface with ownership and exceptions. Header-only; needs C++20.
#pragma once

#include <proa/proa.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace proa {
// Keeps these names apart from the library's hidden ones.
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(proa_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  proa_status status() const { return status_; }

 private:
  proa_status status_;
};

// Owns an object of the C interface.
template <auto release>
struct Releaser {
  void operator()(auto* object) const { release(object); }
};
template <class T, auto release>
using Handle = std::unique_ptr<T, Releaser<release>>;

// Throws the result of a C function, if it is an error.
inline void check(proa_error* result) {
  if (result == nullptr) return;
  const Handle<proa_error, proa_error_free> error(result);
  throw Error(proa_error_status(result), proa_error_message(result));
}

template <class T>
consteval proa_dtype dtype_of() {
  if (std::is_same_v<T, bool>) return PROA_BOOL;
  if (std::is_same_v<T, float>) return PROA_FLOAT32;
  if (std::is_same_v<T, double>) return PROA_FLOAT64;
  if (std::is_integral_v<T> && sizeof(T) == 1) return std::is_signed_v<T> ? PROA_INT8 : PROA_UINT8;
  if (std::is_integral_v<T> && sizeof(T) == 2) return std::is_signed_v<T> ? PROA_INT16 : PROA_UINT16;
  if (std::is_integral_v<T> && sizeof(T) == 4) return std::is_signed_v<T> ? PROA_INT32 : PROA_UINT32;
  if (std::is_integral_v<T> && sizeof(T) == 8) return std::is_signed_v<T> ? PROA_INT64 : PROA_UINT64;
  throw std::invalid_argument("no tensor has elements of this type");
}

inline std::span<const int64_t> shape_of(const proa_tensor& tensor) { return {tensor.shape, size_t(tensor.rank)}; }
inline std::span<const int64_t> shape_of(const proa_port& port) { return {port.shape, size_t(port.rank)}; }

inline size_t element_count(const proa_tensor& tensor) {
  size_t count = 1;
  for (const int64_t size : shape_of(tensor)) count *= size_t(size);
  return count;
}

// Describes the caller's memory as a tensor, without copying it.
inline proa_tensor view(const void* data, size_t bytes, proa_dtype dtype, std::span<const int64_t> shape) {
  if (shape.size() > PROA_MAX_RANK) {
    throw Error(PROA_INVALID_ARGUMENT, "a tensor has " + std::to_string(shape.size()) +
                                           " dimensions; expected at most " + std::to_string(PROA_MAX_RANK));
  }
  proa_tensor tensor{const_cast<void*>(data), bytes, dtype, int32_t(shape.size()), {}};
  std::copy(shape.begin(), shape.end(), tensor.shape);
  return tensor;
}

template <std::ranges::contiguous_range Values>
proa_tensor view(const Values& values, const std::vector<int64_t>& shape) {
  using T = std::ranges::range_value_t<Values>;
  return view(std::ranges::data(values), std::ranges::size(values) * sizeof(T), dtype_of<T>(), shape);
}

// A tensor that Proa allocated. It may outlive its model and context.
class Tensor {
 public:
  explicit Tensor(const proa_tensor& owned) : tensor_(owned), data_(owned.data) {}

  const proa_tensor& view() const { return tensor_; }
  proa_dtype dtype() const { return tensor_.dtype; }
  std::span<const int64_t> shape() const { return shape_of(tensor_); }

  template <class T>
  std::span<T> values() const {
    constexpr proa_dtype asked = dtype_of<std::remove_const_t<T>>();
    if (asked != dtype()) {
      throw Error(PROA_INVALID_ARGUMENT,
                  std::string("the tensor holds ") + proa_dtype_name(dtype()) + ", not " + proa_dtype_name(asked));
    }
    return {static_cast<T*>(tensor_.data), element_count(tensor_)};
  }

 private:
  proa_tensor tensor_;
  Handle<void, proa_free> data_;
};

class Options {
 public:
  Options() {
    proa_options* options = nullptr;
    check(proa_options_create(&options));
    handle_.reset(options);
  }
  // Such as {{"threads", "2"}, {"place", "Conv=cpu"}}.
  Options(std::initializer_list<std::pair<const char*, std::string>> settings) : Options() {
    for (const auto& [name, value] : settings) set(name, value);
  }

  void set(const std::string& name, const std::string& value) {
    check(proa_options_set(handle_.get(), name.c_str(), value.c_str()));
  }
  void set_entry(const std::string& name, const std::string& key, const std::string& value) {
    check(proa_options_set_entry(handle_.get(), name.c_str(), key.c_str(), value.c_str()));
  }
  const proa_options* get() const { return handle_.get(); }
  proa_options* get() { return handle_.get(); }

 private:
  Handle<proa_options, proa_options_free> handle_;
};

using Inspection = Handle<proa_inspection, proa_inspection_free>;
using NamedInputs = std::initializer_list<std::pair<const char*, proa_tensor>>;

// Immutable and safe to use from any number of threads. Copies share one model.
class Model {
 public:
  explicit Model(const std::filesystem::path& path, const Options& options = {}) {
    proa_model* model = nullptr;
    check(proa_model_load(path.c_str(), options.get(), &model));
    handle_.reset(model, proa_model_free);
  }
  explicit Model(std::span<const std::byte> content, const Options& options = {}) {
    proa_model* model = nullptr;
    check(proa_model_load_bytes(content.data(), content.size(), options.get(), &model));
    handle_.reset(model, proa_model_free);
  }

  std::vector<proa_port> inputs() const { return list(proa_model_input); }
  std::vector<proa_port> outputs() const { return list(proa_model_output); }
  std::vector<proa_metadata> metadata() const { return list(proa_model_metadata); }
  std::vector<std::string> signatures() const { return texts(proa_model_signature); }
  std::vector<std::string> side_files() const { return texts(proa_model_side_file); }
  std::vector<std::string> notices() const { return texts(proa_model_notice); }
  bool has_state() const { return proa_model_has_state(get()) != 0; }
  std::vector<proa_tensor_info> tensors() const {
    std::vector<proa_tensor_info> tensors(proa_model_tensor_count(get()));
    for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = proa_model_tensor(get(), i);
    return tensors;
  }

  size_t input_index(const std::string& name) const { return find(proa_model_find_input, name); }
  size_t output_index(const std::string& name) const { return find(proa_model_find_output, name); }

  // Runs from fresh state. Inputs and outputs are in the model's order; see proa_model_run for the caller's buffers.
  void run(std::span<const proa_tensor> inputs, std::span<proa_tensor> outputs) const {
    check(proa_model_run(get(), inputs.data(), inputs.size(), outputs.data(), outputs.size()));
  }
  std::vector<Tensor> run(std::span<const proa_tensor> inputs) const { return run_allocating(*this, inputs); }
  std::vector<Tensor> run(NamedInputs inputs) const { return run(in_order(inputs)); }

  Inspection inspect(std::span<const proa_tensor> inputs) const {
    proa_inspection* inspection = nullptr;
    check(proa_model_inspect(get(), inputs.data(), inputs.size(), &inspection));
    return Inspection(inspection);
  }

  Inspection time_plan(std::span<const proa_tensor> inputs, double seconds = 0.5) const {
    proa_inspection* inspection = nullptr;
    check(proa_model_time_plan(get(), inputs.data(), inputs.size(), seconds, &inspection));
    return Inspection(inspection);
  }

  void trim() const { proa_model_trim(get()); }
  const proa_model* get() const { return handle_.get(); }

 private:
  friend class Context;

  template <class Item>
  std::vector<Item> list(const Item* (*item_at)(const proa_model*, size_t)) const {
    std::vector<Item> items;
    while (const Item* item = item_at(get(), items.size())) items.push_back(*item);
    return items;
  }

  std::vector<std::string> texts(const char* (*text_at)(const proa_model*, size_t)) const {
    std::vector<std::string> all;
    while (const char* text = text_at(get(), all.size())) all.emplace_back(text);
    return all;
  }

  size_t find(decltype(proa_model_find_input)* finder, const std::string& name) const {
    size_t index = 0;
    check(finder(get(), name.c_str(), &index));
    return index;
  }

  std::vector<proa_tensor> in_order(NamedInputs inputs) const {
    std::vector<proa_tensor> ordered(proa_model_input_count(get()));
    for (const auto& [name, tensor] : inputs) ordered[input_index(name)] = tensor;
    return ordered;
  }

  template <class Runner>
  std::vector<Tensor> run_allocating(Runner& runner, std::span<const proa_tensor> inputs) const {
    std::vector<proa_tensor> outputs(proa_model_output_count(get()));
    std::vector<Tensor> owned;
    owned.reserve(outputs.size());  // so that nothing can throw between the run and taking ownership
    runner.run(inputs, outputs);
    for (const proa_tensor& output : outputs) owned.emplace_back(output);
    return owned;
  }

  std::shared_ptr<proa_model> handle_;
};

// One request's working memory and a streaming model's state. One run at a time.
class Context {
 public:
  explicit Context(Model model) : model_(std::move(model)) {
    proa_context* context = nullptr;
    check(proa_context_create(model_.get(), &context));
    handle_.reset(context);
  }

  void run(std::span<const proa_tensor> inputs, std::span<proa_tensor> outputs) {
    check(proa_context_run(get(), inputs.data(), inputs.size(), outputs.data(), outputs.size()));
  }
  std::vector<Tensor> run(std::span<const proa_tensor> inputs) { return model_.run_allocating(*this, inputs); }
  std::vector<Tensor> run(NamedInputs inputs) { return run(model_.in_order(inputs)); }

  // Returns the state to what it was at the start.
  void reset() { check(proa_context_reset(get())); }
  const Model& model() const { return model_; }
  proa_context* get() const { return handle_.get(); }

 private:
  Model model_;
  Handle<proa_context, proa_context_free> handle_;
};

}  // namespace v1
}  // namespace proa

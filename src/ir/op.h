#pragma once

#include <concepts>
#include <memory>
#include <string_view>

#include "core/tensor.h"
#include "ir/bound_sizes.h"
#include "ir/dim.h"

namespace proa {

struct TensorType {
  DType dtype = DType::none;
  SymShape shape = {};

  int rank() const { return static_cast<int>(shape.size()); }
  bool operator==(const TensorType&) const = default;
};
using TensorTypes = std::vector<TensorType>;

// Such as "float32[1,n,3]".
std::string to_string(const TensorType& type);

// A fact about sizes that could not be settled while loading, and is checked when they are bound.
struct Requirement {
  enum class Kind : uint8_t { equal, at_least };
  Kind kind;
  Dim actual;
  Dim expected;
  std::string what;
  int origin = -1;

  // Such as "expected input channels to be 3, got 4".
  std::string complaint(std::string_view actual_text, std::string_view expected_text) const;
};

// What a shape rule works with. Checks that fail for certain throw Status::invalid_model at once.
class Inference {
 public:
  explicit Inference(std::vector<const TensorType*> inputs = {}) : inputs_(std::move(inputs)) {}

  size_t input_count() const { return inputs_.size(); }
  bool has(size_t index) const { return index < inputs_.size() && inputs_[index] != nullptr; }
  // Throws where that input is absent.
  const TensorType& operator[](size_t index) const;

  void require_equal(Dim actual, Dim expected, std::string_view what);
  void require_at_least(Dim actual, Dim least, std::string_view what);
  // Requires `from` to broadcast to exactly `to`.
  void require_broadcast(const SymShape& from, const SymShape& to, std::string_view what);
  // NumPy's rule.
  SymShape broadcast(const SymShape& a, const SymShape& b);

  std::vector<Requirement> requirements;

 private:
  void require(Dim holds, Requirement requirement);
  std::vector<const TensorType*> inputs_;
};

// What a reference meaning works with: aligned inputs that passed the shape rule, and allocated outputs, of which at
// least one has elements. Bad values, such as an index out of range, throw Status::invalid_argument.
struct Evaluation {
  std::span<const Tensor> inputs;  // an absent one is false
  std::span<const Tensor> outputs;
  const BoundSizes& sizes;

  bool has(size_t index) const { return index < inputs.size() && inputs[index]; }
};

// An operator is a struct of attributes with a name, a shape rule and a plain meaning. It knows no device. It may add
// `static constexpr bool rearranges = true` if its output only holds elements of its first input (or, for Concat and
// Pad, of any input), which lets it run on symbolic sizes while loading.
template <class T>
concept Operator = requires(const T& op, Inference& inference, const Evaluation& evaluation) {
  { T::name } -> std::convertible_to<std::string_view>;
  { op.infer(inference) } -> std::same_as<TensorTypes>;
  op.reference(evaluation);
};

template <class T>
concept Rearranging = T::rearranges;

// Any operator, by value.
class Op {
 public:
  template <Operator T>
  Op(T op) : table_(&kTable<T>), attributes_(std::make_shared<const T>(std::move(op))) {}

  // Null where this is another operator. It goes by name, as a plug-in has tables of its own.
  template <Operator T>
  const T* as() const {
    return table_->name == T::name ? static_cast<const T*>(attributes_.get()) : nullptr;
  }

  std::string_view name() const { return table_->name; }
  bool rearranges() const { return table_->rearranges; }
  TensorTypes infer(Inference& inference) const { return table_->infer(attributes_.get(), inference); }
  void reference(const Evaluation& evaluation) const { table_->reference(attributes_.get(), evaluation); }

 private:
  struct Table {
    std::string_view name;
    bool rearranges;
    TensorTypes (*infer)(const void*, Inference&);
    void (*reference)(const void*, const Evaluation&);
  };
  template <class T>
  static constexpr Table kTable = {
      T::name, Rearranging<T>,
      [](const void* op, Inference& inference) { return static_cast<const T*>(op)->infer(inference); },
      [](const void* op, const Evaluation& evaluation) { static_cast<const T*>(op)->reference(evaluation); }};

  const Table* table_;
  std::shared_ptr<const void> attributes_;
};

// An axis counted from either end, as an index in [0, rank). Throws where it is out of range.
int normalize_axis(int64_t axis, int rank);

}  // namespace proa

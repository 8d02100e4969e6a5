#pragma once

#include <functional>
#include <map>

#include "ir/attributes.h"
#include "ir/builder.h"

namespace proa {

// An operator that the application defines.
struct CustomOperator {
  struct Operand {
    DType dtype = DType::none;  // none for an absent input
    Shape shape = {};           // -1 where a size is free
    std::byte* data = nullptr;  // null where the elements are not known
  };
  using Function =
      std::function<void(const NamedAttributes&, std::span<const Operand> inputs, std::span<Operand> outputs)>;

  // Sets the outputs' types and shapes. Without it, each is like the first input.
  Function infer;
  Function run;
};
using CustomOperators = std::map<std::string, std::shared_ptr<const CustomOperator>, std::less<>>;

// One use of such an operator.
struct Custom {
  std::shared_ptr<const CustomOperator> definition;
  NamedAttributes attributes;
  TensorTypes outputs;

  static constexpr std::string_view name = "Custom";
  TensorTypes infer(Inference&) const { return outputs; }
  void reference(const Evaluation& run) const;
};

// The int64 sizes of all the outputs of a Custom, one after another, as its definition gives them for these inputs.
struct CustomSizes {
  Custom custom;

  static constexpr std::string_view name = "CustomSizes";
  TensorTypes infer(Inference& in) const;
  void reference(const Evaluation& run) const;
};

// With its elements if it is a constant, which `keeper` then holds.
CustomOperator::Operand describe_operand(const Value* value, Tensor& keeper);

Values build_custom(Builder& b, std::shared_ptr<const CustomOperator> definition, NamedAttributes attributes,
                    const Values& inputs, size_t output_count);

}  // namespace proa

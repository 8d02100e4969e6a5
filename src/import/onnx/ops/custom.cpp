#include "import/onnx/ops/custom.h"

#include "core/text.h"
#include "ir/ops/custom.h"

namespace proa::onnx {
namespace {

NamedAttribute convert_attribute(const Call& call, std::string_view name, const Attribute& given) {
  using Kind = Attribute::Kind;
  const std::string key(name);
  switch (given.kind) {
    case Kind::integer: return {key, given.integer};
    case Kind::real: return {key, double{given.real}};
    case Kind::text: return {key, std::string(given.text)};
    case Kind::integers: return {key, given.integers};
    case Kind::reals: return {key, std::vector<double>(given.reals.begin(), given.reals.end())};
    case Kind::tensor: {
      const Tensor tensor = call.tensor(name);
      return is_float(tensor.dtype()) ? NamedAttribute{key, tensor.to_doubles()}
                                      : NamedAttribute{key, tensor.to_ints()};
    }
    default:
      fail(Status::unsupported, "the attribute {} is not a number, a text, a list of numbers or a tensor", quote(name));
  }
}

}  // namespace

Values lower_custom(const Call& call) {
  NamedAttributes attributes;
  for (const Attribute& own : call.node.attributes) {
    if (const Attribute* given = call.find(own.name)) attributes.push_back(convert_attribute(call, own.name, *given));
  }
  Values inputs;
  for (size_t index = 0; index < call.input_count(); ++index) inputs.push_back(call.optional(index));
  return build_custom(call.b, call.node.custom, std::move(attributes), inputs, call.output_count());
}

}  // namespace proa::onnx

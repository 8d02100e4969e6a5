// Operators that the application defines.

#include "ir/ops/custom.h"

#include "import/tflite/flex_map.h"
#include "import/tflite/lowerings.h"
#include "import/tflite/scope.h"

namespace proa::tflite {
namespace {

NamedAttributes read_options(Bytes options) {
  try {
    return FlexMap(options).attributes();
  } catch (const Error&) {
    // The options' form is the operator's own business.
    return {{"options", std::vector<int64_t>(reinterpret_cast<const uint8_t*>(options.data()),
                                             reinterpret_cast<const uint8_t*>(options.data()) + options.size())}};
  }
}

Values lower_custom(const Operation& op) {
  Values inputs;
  for (size_t index = 0; index < op.input_count(); ++index) inputs.push_back(op.has(index) ? op.input(index) : nullptr);
  return build_custom(op.b, op.scope.importer().custom_operator(op.code()), read_options(op.custom_options()), inputs,
                      op.output_count());
}

}  // namespace

const Lowering kCustomLowering = {"", lower_custom};

}  // namespace proa::tflite

#include "call.h"

#include <string>

namespace proa::python {
namespace {

std::vector<Port> with_names(const std::vector<proa_port>& ports) {
  std::vector<Port> named;
  named.reserve(ports.size());
  for (const proa_port& port : ports) named.push_back({port, decode(port.name)});
  return named;
}

// Calls `use(index, value)` for each port that `arrays` names. `find` words the error for any other key.
void for_each_named(const nb::dict& arrays, const std::vector<Port>& ports, const auto& find, const auto& use) {
  size_t matched = 0;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (PyObject* value = PyDict_GetItem(arrays.ptr(), ports[i].name.ptr())) {
      use(i, nb::borrow(value));
      ++matched;
    }
  }
  if (matched == arrays.size()) return;
  for (const auto [key, value] : arrays) {
    if (std::ranges::any_of(ports, [name = key](const Port& port) { return port.name.equal(name); })) continue;
    const nb::str name = nb::isinstance<nb::str>(key) ? nb::borrow<nb::str>(key) : nb::repr(key);
    find(nb::bytes(name.attr("encode")("utf-8", "backslashreplace")).c_str());
    throw Error(PROA_INVALID_ARGUMENT, std::string("the key ") + nb::repr(key).c_str() + " is not a name");
  }
}

bool overlap(const proa_tensor& a, const proa_tensor& b) {
  const auto a_start = reinterpret_cast<uintptr_t>(a.data), b_start = reinterpret_cast<uintptr_t>(b.data);
  return std::max(a_start, b_start) < std::min(a_start + a.bytes, b_start + b.bytes);
}

}  // namespace

nb::dict as_dict(nb::handle mapping, const char* role) {
  if (PyDict_Check(mapping.ptr())) return nb::borrow<nb::dict>(mapping);
  if (!nb::hasattr(mapping, "keys")) {
    throw Error(PROA_INVALID_ARGUMENT,
                std::string(role) + " must be a dict of arrays by name, not " + nb::type_name(mapping.type()).c_str());
  }
  return nb::steal<nb::dict>(nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(mapping).release());
}

nb::str decode(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), Py_ssize_t(text.size()), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  PyUnicode_InternInPlace(&decoded);
  return nb::steal<nb::str>(decoded);
}

nb::list describe_nodes(std::span<const proa_source_node> nodes) {
  nb::list described;
  for (const auto& [name, op] : nodes) described.append(nb::make_tuple(decode(name), decode(op)));
  return described;
}

nb::object exception_type(const Error& error) {
  return nb::module_::import_("proa.errors").attr("BY_STATUS")[nb::int_(int(error.status()))];
}

NamedModel::NamedModel(Model loaded)
    : model(std::move(loaded)), inputs(with_names(model.inputs())), outputs(with_names(model.outputs())) {}

Call::Call(const NamedModel& model, nb::handle feed, nb::handle out)
    : model_(model), tensors_(model.inputs.size() + model.outputs.size()), owners_(tensors_.size()) {
  for_each_named(
      as_dict(feed, "the feed"), model.inputs, [&](const char* name) { model.model.input_index(name); },
      [&](size_t i, nb::handle value) {
        if (!value.is_none()) set(i, borrow_input(value, model.inputs[i].info));
      });
  if (!out.is_none()) add_buffers(out);
}

Call::~Call() {
  for (size_t i = 0; i < model_.outputs.size(); ++i) {
    if (!buffer(i).is_valid() && outputs()[i].data != nullptr) proa_free(outputs()[i].data);
  }
}

void Call::set(size_t index, Borrowed borrowed) {
  tensors_[index] = borrowed.tensor;
  owners_[index] = std::move(borrowed.owner);
}

void Call::add_buffers(nb::handle out) {
  for_each_named(
      as_dict(out, "out"), model_.outputs, [&](const char* name) { model_.model.output_index(name); },
      [&](size_t i, nb::handle value) {
        Borrowed target = borrow_output(value, model_.outputs[i].info);
        for (size_t input = 0; input < inputs().size(); ++input) {
          if (overlap(tensors_[input], target.tensor)) set(input, copy_of({tensors_[input], owners_[input]}));
        }
        set(inputs().size() + i, std::move(target));
      });
}

nb::dict Call::take_results() {
  nb::dict results;
  for (size_t i = 0; i < model_.outputs.size(); ++i) {
    proa_tensor& result = outputs()[i];
    results[model_.outputs[i].name] = buffer(i).is_valid() ? view_of_buffer(buffer(i), result) : adopt(result);
  }
  return results;
}

}  // namespace proa::python

// proa._native: the calls that must be quick, and plain tuples of facts for the Python side to dress.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <proa/requests.h>
#include <unistd.h>

#include "call.h"
#include "cuda_call.h"
#include "operators.h"
#include "profile.h"
#include "requests.h"
#include "scheduling.h"

namespace proa::python {
namespace {

using namespace nb::literals;

// Only the main thread handles signals. What its handler raises stays set, for `run` to find.
int has_signal(void*) {
  if (gettid() != getpid()) return 0;
  const nb::gil_scoped_acquire acquire;
  return PyErr_CheckSignals();
}

nb::dict run(auto* run_until, auto* runner, Call& call) {
  static constexpr proa_interrupt on_signal = {has_signal, nullptr};
  proa_error* error = without_gil([&] {
    return run_until(runner, call.inputs().data(), call.inputs().size(), call.outputs().data(), call.outputs().size(),
                     &on_signal);
  });
  if (error != nullptr && PyErr_Occurred() != nullptr) {
    proa_error_free(error);
    throw nb::python_error();
  }
  check(error);
  return call.take_results();
}

nb::dict run_model(const NamedModel& self, nb::handle feed, nb::handle stream) {
  if (has_cuda_tensor(feed)) return run_on_cuda(self, nullptr, feed, nb::none(), stream);
  Call call(self, feed);
  return run(proa_model_run_until, self.model.get(), call);
}

nb::dict run_context(NamedContext& self, nb::handle feed, nb::handle out, nb::handle stream) {
  if (has_cuda_tensor(feed)) return run_on_cuda(self.model, self.context.get(), feed, out, stream);
  Call call(self.model, feed, out);
  return run(proa_context_run_until, self.context.get(), call);
}

nb::list describe_ports(const std::vector<Port>& ports) {
  nb::list described;
  for (const auto& [port, name] : ports) {
    nb::list shape, scales, zero_points;
    for (int axis = 0; axis < port.rank; ++axis) {
      if (port.shape[axis] >= 0) {
        shape.append(port.shape[axis]);
      } else {
        shape.append(*port.dim_names[axis] != 0 ? nb::object(decode(port.dim_names[axis])) : nb::none());
      }
    }
    for (size_t i = 0; i < port.scale_count; ++i) {
      scales.append(port.scales[i]);
      zero_points.append(port.zero_points[i]);
    }
    described.append(nb::make_tuple(name, numpy_dtype(port.dtype), shape, port.optional != 0, scales, zero_points,
                                    port.quantized_axis, port.tensor_index));
  }
  return described;
}

nb::dict describe_metadata(const NamedModel& self) {
  nb::dict entries;
  for (const proa_metadata& entry : self.model.metadata()) {
    entries[decode(entry.key)] = entry.is_text ? nb::object(decode({entry.value, entry.value_bytes}))
                                               : nb::object(nb::bytes(entry.value, entry.value_bytes));
  }
  return entries;
}

nb::list decode_all(const std::vector<std::string>& texts) {
  nb::list decoded;
  for (const std::string& text : texts) decoded.append(decode(text));
  return decoded;
}

nb::tuple describe_plan(const NamedModel& self, nb::handle feed, double seconds) {
  const Call call(self, feed);
  const Inspection inspection = without_gil(
      [&] { return seconds > 0 ? self.model.time_plan(call.inputs(), seconds) : self.model.inspect(call.inputs()); });
  nb::list nodes;
  for (const proa_node_info& node : std::span(inspection->nodes, inspection->node_count)) {
    nodes.append(nb::make_tuple(decode(node.node), decode(node.op), decode(node.backend), decode(node.kernel),
                                decode(node.reason), node.macs, node.predicted_ms, node.measured_ms));
  }
  return nb::make_tuple(nodes, inspection->executor, inspection->predicted_ms, inspection->measured_ms);
}

nb::dict option_kinds() {
  nb::dict kinds;
  for (size_t i = 0; const proa_option_info* option = proa_option_at(i); ++i) {
    kinds[option->name] = option->kind == PROA_OPTION_MAP    ? "map"
                          : option->kind == PROA_OPTION_LIST ? "list"
                                                             : "single";
  }
  return kinds;
}

void translate_error(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetObject(exception_type(error).ptr(), decode(error.what()).ptr());
  }
}

void bind_model(nb::module_& module) {
  nb::class_<NamedModel>(module, "Model")
      .def("__init__",
           [](NamedModel* self, const nb::bytes& content, const Options& options) {
             const std::span bytes(static_cast<const std::byte*>(content.data()), content.size());
             new (self) NamedModel(without_gil([&] { return Model(bytes, options); }));
           })
      .def("__init__",
           [](NamedModel* self, const std::filesystem::path& path, const Options& options) {
             new (self) NamedModel(without_gil([&] { return Model(path, options); }));
           })
      .def("run", run_model, "feed"_a.none(), nb::kw_only(), "stream"_a = nb::none(),
           "Runs once from fresh state, and returns new arrays by name.")
      .def(
          "trim", [](const NamedModel& self) { self.model.trim(); }, nb::call_guard<nb::gil_scoped_release>(),
          "Gives back cached plans and idle working memory.")
      .def_prop_ro(
          "signatures", [](const NamedModel& self) { return decode_all(self.model.signatures()); },
          "The keys that the option `signature` chooses from.")
      .def_prop_ro(
          "has_state", [](const NamedModel& self) { return self.model.has_state(); },
          "Whether a context carries anything from one run to the next.")
      .def("_inputs", [](const NamedModel& self) { return describe_ports(self.inputs); })
      .def("_outputs", [](const NamedModel& self) { return describe_ports(self.outputs); })
      .def("_metadata", describe_metadata)
      .def("_side_files",
           [](const NamedModel& self) {
             nb::list names;
             for (const std::string& name : self.model.side_files()) names.append(nb::bytes(name.c_str()));
             return names;
           })
      .def("_notices", [](const NamedModel& self) { return decode_all(self.model.notices()); })
      .def("_plan", describe_plan, "feed"_a.none(), "seconds"_a);
}

void bind_context(nb::module_& module) {
  nb::class_<NamedContext>(module, "Context")
      .def(nb::init<const NamedModel&>())
      .def("run", run_context, "feed"_a.none(), "out"_a = nb::none(), nb::kw_only(), "stream"_a = nb::none(),
           "Runs once; state carries over. Outputs that `out` names are written to its arrays.")
      .def("reset", [](NamedContext& self) { self.context.reset(); }, "Returns the state to what it was at the start.");
}

}  // namespace

NB_MODULE(_native, module) {
  import_numpy();
  nb::set_leak_warnings(false);  // models still held by daemon threads at exit are no fault
  nb::register_exception_translator(translate_error);
  module.def("version", proa_version);
  module.def("option_kinds", option_kinds);
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def("set", &Options::set)
      .def("set_entry", &Options::set_entry);
  bind_model(module);
  bind_context(module);
  bind_profiling(module);
  bind_requests(module);
  bind_scheduling(module);
  bind_operators(module);
}

}  // namespace proa::python

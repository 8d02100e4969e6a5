#pragma once

#include "backend/backend.h"
#include "backends/gpu_common/gpu_device.h"

namespace proa::gpu {

// A kernel's source in the making, with its parameters. Fixed sizes become literals and free ones parameters, so a new
// shape compiles nothing. Nothing reaches the device until `compile_for_device`.
class Draft {
 public:
  using Pack = Tensor (*)(const Tensor& weights, const std::vector<int>& axes);

  Draft(const Node& node, Available available, int variant) : nodes{&node}, available(available), variant(variant) {}

  const Node& node() const { return *nodes.front(); }
  const Value& output() const { return *nodes.back()->output(); }

  // These return the text that stands for something in the kernel.
  std::string size(Dim dim);
  std::string input(const Value* value);
  // Where element `index` of a dense tensor of shape `extents` lies, under other strides.
  std::string offset(std::string_view index, const SymShape& extents, const SymShape& strides);
  // The element of `value` that broadcasts to element `index` of `shape`.
  std::string element(const Value* value, std::string_view index, const SymShape& shape);

  void define(std::string_view name, std::string_view text);
  void define_size(std::string_view name, Dim dim) { define(name, size(dim)); }
  void define_input(std::string_view name, const Value* value);
  // Names what `pack` makes of a float constant and an order of its axes. `form` stands for `pack`.
  void define_weights(std::string_view name, const Value* value, std::string_view form, std::vector<int> axes,
                      Pack pack);
  // Marks an input that had better lie in memory as float16, where the device allows that.
  void prefer_halves(const Value* input);
  // For the next launch only.
  void map_matrix(const Value* input, Dim rows, int64_t columns, int64_t tile_rows);
  // Defines REPORT_BAD_INDEX().
  void define_fault();

  // `body` writes `y`. `helpers` come before the kernel. On CUDA, the blocks along z make a cluster. It may be called
  // again, after other definitions, for sizes at which the earlier launches have no blocks.
  void launch(std::string_view name, int threads, std::array<Dim, 3> blocks, std::string_view body,
              std::string_view helpers = "");
  // One thread for each ELEMENT below `count`.
  void launch_each(std::string_view name, Dim count, std::string_view body);

  Offer offer(GpuDevice& device) &&;

  std::vector<const Node*> nodes;
  Available available;
  // Which form of the kernel is wanted; 0 is the one expected to be best. A generator with several sets their number,
  // and says in `remark` how any other differs.
  int variant;
  int variant_count = 1;
  std::string remark;
  int resident_blocks = 1;  // how many should fit one multiprocessor
  int shared_bytes = 0;     // of a block, for an extern array

 private:
  struct Weights {
    const Value* constant;
    std::string form;
    std::vector<int> axes;
    Pack pack;
    size_t parameter = 0;
  };
  struct Form {
    Function function;
    std::string source;
    LaunchPattern pattern;
  };
  void add_buffer(std::string_view type, std::string_view name, Parameter parameter);
  void add_constant(std::string_view name, Weights weights);
  std::string integer(Parameter parameter);
  bool names(const Parameter& parameter, const Value* input) const;

  std::vector<const Value*> inputs_;
  std::vector<Weights> weights_;
  std::vector<std::pair<Dim, std::string>> size_names_;
  std::map<const Value*, std::string> input_names_;
  std::string definitions_;
  std::string signature_;
  std::string opening_;
  std::vector<Parameter> parameters_;
  std::optional<MappedMatrix> matrix_;
  std::vector<Form> forms_;
};

// Fills in the draft and returns true, if it has a kernel for the node.
using Generator = std::function<bool(Draft&)>;

// Empty for a type that kernels do not compute in.
std::string_view type_name(DType dtype);
std::string literal(float value);
// The largest power of two, up to `most`, that is known to divide it.
int lanes_dividing(Dim size, int64_t most);
// Strides that read a dense tensor of shape `from` as if it were broadcast to `to`.
SymShape broadcast_strides(const SymShape& from, const SymShape& to);

}  // namespace proa::gpu

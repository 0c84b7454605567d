// Runs an ExecuTorch model on inputs of ones, and describes its outputs. mapmoor has no part in it.
#ifndef INFERENCE_HPP
#define INFERENCE_HPP

#include <algorithm>
#include <cstdio>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor_ptr_maker.h>

using executorch::extension::Module;
using executorch::runtime::EValue;

inline executorch::runtime::Result<std::vector<EValue>> run_on_ones(Module &module,
                                                                    const std::string &method) {
  using executorch::runtime::Tag;
  auto meta = module.method_meta(method);
  if (!meta.ok()) return meta.error();
  // Outputs may point into the inputs.
  static std::vector<executorch::extension::TensorPtr> tensors;
  std::vector<EValue> inputs;
  for (size_t i = 0; i < meta->num_inputs(); ++i) {
    if (*meta->input_tag(i) == Tag::Tensor) {
      auto info = meta->input_tensor_meta(i);
      tensors.push_back(executorch::extension::ones({info->sizes().begin(), info->sizes().end()},
                                                    info->scalar_type()));
      inputs.emplace_back(tensors.back());
    } else {
      // Any other input must have the value that it was exported with, which only these calls tell.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
      auto loaded = module.method(method);
      if (!loaded.ok()) return loaded.error();
      inputs.push_back((*loaded)->get_input(i));
#pragma GCC diagnostic pop
    }
  }
  return module.execute(method, inputs);
}

// A tensor's first values, then a hash of every byte.
inline void print(const executorch::aten::Tensor &tensor) {
  using executorch::aten::ScalarType;
  for (ssize_t i = 0; i < std::min<ssize_t>(tensor.numel(), 4); ++i) {
    if (tensor.scalar_type() == ScalarType::Float) {
      std::printf(" %.9g", tensor.const_data_ptr<float>()[i]);
    } else if (tensor.scalar_type() == ScalarType::Long) {
      std::printf(" %lld", static_cast<long long>(tensor.const_data_ptr<int64_t>()[i]));
    }
  }
  const std::string_view bytes(static_cast<const char *>(tensor.const_data_ptr()), tensor.nbytes());
  std::printf(" (%zd values, hash %zx)", tensor.numel(), std::hash<std::string_view>()(bytes));
}

inline void print(const EValue &value) {
  if (value.isTensor()) print(value.toTensor());
  if (value.isInt()) std::printf(" %lld", static_cast<long long>(value.toInt()));
  if (value.isDouble()) std::printf(" %.17g", value.toDouble());
  if (value.isBool()) std::printf(value.toBool() ? " true" : " false");
}

inline int fail(const char *attempt, executorch::runtime::Error error) {
  std::fprintf(stderr, "cannot %s: ExecuTorch error 0x%x, %s\n", attempt,
               static_cast<unsigned>(error), executorch::runtime::to_string(error));
  return 1;
}

// Runs `forward`, or every method of a model without one. Prints a line for each output, and gives
// an exit code.
inline int run_and_print(Module &module) {
  auto names = module.method_names();
  if (!names.ok()) return fail("load the model", names.error());
  std::set<std::string> methods(names->begin(), names->end());
  if (methods.count("forward")) methods = {"forward"};
  for (const auto &method : methods) {
    auto outputs = run_on_ones(module, method);
    if (!outputs.ok()) return fail("run the model on inputs of ones", outputs.error());
    for (size_t i = 0; i < outputs->size(); ++i) {
      std::printf("%s[%zu]:", method.c_str(), i);
      print((*outputs)[i]);
      std::printf("\n");
    }
  }
  return 0;
}

#endif  // INFERENCE_HPP

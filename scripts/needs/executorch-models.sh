# The large models of the benchmarks: 1.2 GB. DistilGPT-2 comes from its model hub.
export_models() {
  "$scripts/need" executorch-python
  for group in big gpt2; do
    "$MAPMOOR_DEPS/executorch-python/bin/python" \
      "$scripts/../c_tests/executorch/models/export.py" "$group" "$dir"
  done
}
once export_models

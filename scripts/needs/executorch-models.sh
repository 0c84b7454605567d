# The large models of the benchmarks: 1.3 GB. DistilGPT-2 comes from its model hub.
# export_group GROUP MODEL: exports the group, unless that model of it is there.
export_group() {
  [[ -f $dir/$2.pte ]] && return
  "$scripts/need" executorch-python
  say "exporting the $1 models into $dir"
  # Aside, so that an export which is cut short leaves no model.
  mkdir -p "$dir/partial"
  "$MAPMOOR_DEPS/executorch-python/bin/python" \
    "$scripts/../c_tests/executorch/models/export.py" "$1" "$dir/partial"
  mv "$dir"/partial/*.pte "$dir"
  rm -r "$dir/partial"
}
export_group big big_xnn
export_group q4 q4_xnn
export_group gpt2 gpt2_xnn

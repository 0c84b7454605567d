# MindSpore 2.0.0, with the Python that it needs: 2 GB.
make_mindspore() {
  make_conda python=3.9 pip &&
    "$dir/bin/pip" install --quiet --no-compile mindspore==2.0.0 "$@" || exit
}
once make_mindspore 'numpy<1.24' 'protobuf<3.21' 'pillow<10'

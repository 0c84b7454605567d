if ! have actionlint; then
  conda_install actionlint
  expose "$dir/bin/actionlint"
fi

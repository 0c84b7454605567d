# CMake 3.22 or later.
if ! [[ $(cmake --version 2>/dev/null) =~ version\ (3\.(2[2-9]|[3-9][0-9])|[4-9]\.) ]]; then
  pip_install 'cmake>=3.22,<5'
  expose "$dir"/cmake/data/bin/{cmake,cpack,ctest}
fi

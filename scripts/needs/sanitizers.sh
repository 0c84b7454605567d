# The compiler for sanitized C, and llvm-symbolizer, which puts names in a sanitizer's report.
apt_install clang llvm

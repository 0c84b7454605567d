# The second compiler, and what the package tests use.
apt_install clang dpkg-dev file git pkg-config

# Pinned, since each release formats or warns a little differently.
apt_install clang-format clang-tidy shellcheck
venv_install ruff==0.14.0 mypy==1.18.2
expose "$dir"/bin/{ruff,mypy}

venv_install 'conan>=2.1,<3'
expose "$dir/bin/conan"

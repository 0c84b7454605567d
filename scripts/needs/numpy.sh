pip_install --only-binary :all: 'numpy>=2,<3'

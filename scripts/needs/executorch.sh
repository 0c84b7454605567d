# The ExecuTorch runtime's headers and libraries, without PyTorch.
pip_install --no-deps executorch==1.6.0

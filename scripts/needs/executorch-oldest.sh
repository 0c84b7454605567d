# The headers of the oldest ExecuTorch that the adapter serves.
pip_install --no-deps executorch==0.7.0

# All of ExecuTorch, to run and export models under Python: 3 GB.
venv_install executorch==1.6.0 transformers

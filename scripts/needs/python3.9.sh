# The oldest Python that the wheel serves.
conda_install python=3.9 pip

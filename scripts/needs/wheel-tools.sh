# What builds the wheel, and what checks its platform tag.
venv_install scikit-build-core==1.2.1 auditwheel==6.8.2

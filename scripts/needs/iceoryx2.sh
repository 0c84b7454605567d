# To build the peer in benches/messages, whose bindings are generated.
apt_install libclang-dev

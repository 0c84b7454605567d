# Compilers whose programs run on glibc 2.28, and that glibc.
[[ $(uname -sm) == "Linux x86_64" ]] || fail "$name is for Linux on x86-64; elsewhere, use pip wheel and cpack"
conda_install gxx_impl_linux-64=13 sysroot_linux-64=2.28
# They would write their own folder into the search path of all that they link.
sed -i 's/%{!static:-rpath [^}]*}//' "$dir"/lib/gcc/*/*/specs

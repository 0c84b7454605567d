apt_install g++-i686-linux-gnu libc6-i386 lib32stdc++6
rust_target i686-unknown-linux-gnu

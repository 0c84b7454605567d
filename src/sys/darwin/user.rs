//! The user that this process runs as.

pub fn id() -> u32 {
    nix::unistd::geteuid().as_raw()
}

pub fn is_ambiguous(_id: u32) -> bool {
    false
}

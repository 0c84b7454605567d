//! What Android lacks of Linux. It has no `/dev/shm`, and kills an app that calls `shmget`.

pub mod posix;
pub mod sysv;

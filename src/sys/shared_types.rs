//! What every system reports about shared memory, and about meetings.

use std::fs::File;

use super::meeting::{Connection, Listener};

/// What the system says about a named segment.
pub struct Facts {
    /// Differs from that of any earlier segment with the same name, where the system can tell.
    pub identity: [u64; 2],
    pub owner: u32,
    pub mode: u32,
    pub size: u64,
    /// What the system has rounded the size up to a multiple of.
    pub unit: u64,
    /// Nobody can have stored anything in it yet.
    pub is_blank: bool,
}

/// What the system says about a System V segment.
#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub key: i32,
    pub size: u64,
    pub owner: u32,
    pub mode: u32,
    pub attachments: u64,
    pub was_attached: bool,
    /// 0 if the creator is in another PID namespace.
    pub creator_pid: u32,
    pub changed_at: u64,
}

/// What one try at a meeting's name has made of this process.
pub enum Role {
    /// Nobody had the name, and now this process does.
    Listening(Listener),
    /// Another process has it.
    Connected(Connection),
    /// That process is starting, ending or busy: try again.
    Undecided,
}

/// What a connection has brought.
pub enum Received {
    File(File),
    NotYet,
    Closed,
}

//! What every system reports about shared memory, and about meetings.

use std::fs::File;

use super::meeting::{Host, Link};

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

/// What the system knows about a System V segment.
#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub key: i32,
    pub size: u64,
    pub owner: u32,
    pub mode: u32,
    pub attachments: u64,
    pub was_attached: bool,
    pub creator_pid: u32,
    pub changed_at: u64,
}

/// The result of one try at a meeting's name.
pub enum Approach {
    /// Nobody had the name: this process now serves it.
    Host(Host),
    /// Another process serves it.
    Guest(Link),
    /// Its host is starting, ending or busy.
    Again,
}

/// What a guest finds on its link.
pub enum Received {
    File(File),
    NotYet,
    Closed,
}

//! The user of this process, and objects that admit no other.

use std::ffi::OsString;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::{io, mem, ptr};

use windows_sys::Win32::Foundation::{GENERIC_ALL, GetLastError};
use windows_sys::Win32::Security::*;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};
use windows_sys::Win32::UI::Shell::GetUserProfileDirectoryW;

use super::{check, own};
use crate::sys::unsupported;

/// A security identifier, as aligned words.
type Sid = Vec<u32>;

/// Room for an identifier of the greatest length, with whatever comes before it.
type Buffer = [usize; 64];

fn token(access: u32) -> io::Result<OwnedHandle> {
    let mut token = ptr::null_mut();
    // SAFETY: the call stores a new handle.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), access, &mut token)).and_then(|()| own(token))
    }
}

/// # Safety
/// `sid` points to a valid identifier.
unsafe fn copy(sid: PSID) -> Sid {
    // SAFETY: an identifier is a whole number of aligned words.
    unsafe { std::slice::from_raw_parts(sid.cast(), GetLengthSid(sid) as usize / 4) }.to_vec()
}

/// The user, and whom this process's objects belong to by default: when elevated, a group.
fn identifiers() -> &'static [Sid; 2] {
    static KNOWN: OnceLock<[Sid; 2]> = OnceLock::new();
    let ask = |class| -> io::Result<Sid> {
        let (token, mut buffer, mut len): (_, Buffer, _) = (token(TOKEN_QUERY)?, [0; 64], 0);
        let (start, room) = (buffer.as_mut_ptr(), size_of::<Buffer>() as u32);
        // SAFETY: both answers start with a pointer to an identifier in the buffer.
        unsafe {
            check(GetTokenInformation(token.as_raw_handle(), class, start.cast(), room, &mut len))?;
            Ok(copy(start.cast::<PSID>().read()))
        }
    };
    KNOWN.get_or_init(|| {
        [TokenUser, TokenOwner].map(|class| ask(class).expect("a process can read its token"))
    })
}

/// The user's whole identifier.
pub fn sid() -> &'static [u32] {
    &identifiers()[0]
}

/// The last part of the user's identifier, which stands for a uid.
pub fn id() -> u32 {
    sid()[sid().len() - 1]
}

pub fn is_ambiguous(_id: u32) -> bool {
    false
}

pub fn owner(object: &impl AsRawHandle) -> io::Result<u32> {
    let (mut buffer, mut len, mut sid, mut is_default): (Buffer, _, _, _) =
        ([0; 64], 0, ptr::null_mut(), 0);
    let (object, start, room) =
        (object.as_raw_handle(), buffer.as_mut_ptr().cast(), size_of::<Buffer>() as u32);
    // SAFETY: the first call fills the buffer, and the second points into it.
    let sid = unsafe {
        check(GetKernelObjectSecurity(object, OWNER_SECURITY_INFORMATION, start, room, &mut len))?;
        check(GetSecurityDescriptorOwner(start, &mut sid, &mut is_default))?;
        (!sid.is_null()).then(|| copy(sid))
    };
    // Only Wine has objects with no owner, and it has one user.
    Ok(match sid.filter(|sid| !identifiers().contains(sid)).map(|sid| sid[sid.len() - 1]) {
        None => id(),
        Some(other) if other == id() => u32::MAX,
        Some(other) => other,
    })
}

/// Refuses permissions that admit other users.
pub fn check_private(mode: u32) -> io::Result<()> {
    match mode & 0o077 {
        0 => Ok(()),
        _ => Err(unsupported("a mode other than 0600")),
    }
}

/// Calls `create` with the attributes of an object that this user owns, and no other can open.
pub fn privately<T>(create: impl FnOnce(&SECURITY_ATTRIBUTES) -> io::Result<T>) -> io::Result<T> {
    let (mut list, sid): (Buffer, PSID) = ([0; 64], sid().as_ptr().cast_mut().cast());
    // SAFETY: all zeros is a valid descriptor.
    let mut descriptor: SECURITY_DESCRIPTOR = unsafe { mem::zeroed() };
    let (list, descriptor) = (list.as_mut_ptr().cast(), (&raw mut descriptor).cast());
    // SAFETY: the list has room for its one entry, and all three outlive the call to `create`.
    unsafe {
        check(InitializeAcl(list, size_of::<Buffer>() as u32, ACL_REVISION))?;
        check(AddAccessAllowedAce(list, ACL_REVISION, GENERIC_ALL, sid))?;
        check(InitializeSecurityDescriptor(descriptor, 1))?;
        check(SetSecurityDescriptorOwner(descriptor, sid, 0))?;
        check(SetSecurityDescriptorDacl(descriptor, 1, list, 0))?;
    }
    create(&SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor,
        bInheritHandle: 0,
    })
}

/// The user's own folder, whatever the environment says.
pub fn profile() -> io::Result<PathBuf> {
    let (token, mut path) = (token(TOKEN_QUERY)?, [0; 1024]);
    // SAFETY: the buffer has the stated length.
    check(unsafe {
        GetUserProfileDirectoryW(token.as_raw_handle(), path.as_mut_ptr(), &mut 1024)
    })?;
    Ok(OsString::from_wide(path.split(|&unit| unit == 0).next().unwrap_or_default()).into())
}

/// Turns on the privilege that large pages need, and tells whether the user has it.
pub fn can_lock_pages() -> bool {
    let Ok(token) = token(TOKEN_ADJUST_PRIVILEGES) else { return false };
    let mut wanted = TOKEN_PRIVILEGES { PrivilegeCount: 1, ..Default::default() };
    wanted.Privileges[0].Attributes = SE_PRIVILEGE_ENABLED;
    // SAFETY: the list has the one entry that it declares, and no earlier state is asked for.
    unsafe {
        LookupPrivilegeValueW(ptr::null(), SE_LOCK_MEMORY_NAME, &mut wanted.Privileges[0].Luid) != 0
            && AdjustTokenPrivileges(token.as_raw_handle(), 0, &wanted, 0, ptr::null_mut(), ptr::null_mut()) != 0
            // It also succeeds when it grants nothing.
            && GetLastError() == 0
    }
}

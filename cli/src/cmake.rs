//! `mapmoor --cmake-dir`.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use crate::{Failure, drop_ins};

/// Prints the folder of this installation's CMake package, unescaped, for `$(...)`.
pub fn print_folder() -> Result<(), Failure> {
    let drop_ins = drop_ins::folder()
        .map_err(|error| format!("this command was installed without the libraries: {error}"))?;
    let folder = drop_ins.with_file_name("cmake/mapmoor");
    if !folder.join("mapmoorConfig.cmake").is_file() {
        return Err(format!("no mapmoorConfig.cmake in {folder:?}; install mapmoor again").into());
    }
    Ok(io::stdout().write_all(&[folder.as_os_str().as_bytes(), b"\n"].concat())?)
}

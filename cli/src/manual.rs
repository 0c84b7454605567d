//! The manual pages and the shell completions, made from the command's own definition.

use std::path::Path;
use std::{fs, io};

use clap::Command;
use clap_complete::Shell;

use crate::Failure;

/// Writes the completions in `folder`, and the pages in its `man1`.
pub fn write(mut command: Command, folder: &Path) -> Result<(), Failure> {
    let pages = folder.join("man1");
    let mut write_all = || -> io::Result<()> {
        fs::create_dir_all(&pages)?;
        clap_mangen::generate_to(command.clone(), &pages)?;
        for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
            clap_complete::generate_to(shell, &mut command, "mapmoor", folder)?;
        }
        Ok(())
    };
    write_all().map_err(|error| format!("cannot write the manual in {folder:?}: {error}").into())
}

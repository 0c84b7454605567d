//! What a rank has open, and the steps that its calls are made of.

use super::exit::Finish;
use super::file::DataFile;
use super::pointer::Pointer;
use super::write_behind::{self, WriteBehind};
use crate::error::{Context, error};
use crate::group::Group;
use crate::{Result, settings};

pub struct Handle {
    pub group: Group,
    /// `None` for a pointer alone.
    pub file: Option<DataFile>,
    pub write_behind: Option<write_behind::State>,
    /// The file or the group, for messages.
    pub label: String,
}

impl Handle {
    /// Runs a call, and says in its error what it was.
    #[inline]
    pub fn attempt<T>(&self, verb: &str, call: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        call(self).context(|| format!("cannot {verb} {}", self.label))
    }

    #[inline]
    pub fn pointer(&self) -> Pointer<'_> {
        Pointer::of(&self.group)
    }

    #[inline]
    pub fn file(&self) -> Result<&DataFile> {
        let none = || error!(Unsupported, "this pointer was opened without a file");
        self.file.as_ref().ok_or_else(none)
    }

    #[inline]
    pub fn write_behind(&self) -> Option<WriteBehind<'_>> {
        Some(WriteBehind::new(self.write_behind.as_ref()?, &self.group, self.file.as_ref()?))
    }

    pub fn flush(&self) -> Result<()> {
        self.write_behind().map_or(Ok(()), WriteBehind::flush)
    }

    #[inline]
    pub fn report_loss(&self) -> Result<()> {
        self.write_behind().map_or(Ok(()), WriteBehind::report_loss)
    }

    /// All that can refuse a read, which must come before the pointer moves.
    pub fn prepare_read(&self) -> Result<&DataFile> {
        let file = self.file()?;
        file.check_readable()?;
        self.flush()?;
        self.report_loss().map(|()| file)
    }

    /// Writes a record at `offset()`, which is called once, as late as can be.
    #[inline]
    pub fn write(&self, data: &[u8], offset: impl Fn() -> Result<u64>) -> Result<()> {
        let is_queued = self.write_behind().map_or(Ok(false), |it| it.push(data, &offset))?;
        if !is_queued {
            let offset = offset()?;
            self.file()?
                .write(offset, data)
                .map_err(|short| short.into_error(offset, data.len()))?;
        }
        self.report_loss()
    }
}

impl Finish for Handle {
    fn finish(&self) {
        if let Some(Err(error)) = self.write_behind().map(WriteBehind::finish) {
            settings::print(format_args!("error: cannot flush {}: {error}", self.label));
        }
    }
}

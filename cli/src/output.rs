//! Printing, such that whatever a name holds stays text.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use serde_json::Value;

#[derive(Clone, Copy)]
pub enum Format {
    Text,
    Json,
}

/// Makes text safe for a terminal, with backslash escapes.
pub fn escape(text: &str) -> String {
    let safe = |letter: char| match letter {
        '"' | '\'' => letter.to_string(),
        _ => letter.escape_debug().to_string(),
    };
    text.chars().map(safe).collect()
}

impl Format {
    /// Prints `json`, or else `rows` in aligned columns.
    pub fn print(self, json: Value, rows: &[Vec<String>]) -> io::Result<()> {
        let text = match self {
            Self::Json => ascii(&format!("{json:#}\n")),
            Self::Text => table(rows),
        };
        match io::stdout().write_all(text.as_bytes()) {
            // A reader such as `head` has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result,
        }
    }
}

/// JSON may hold some of a terminal's control codes as they are, and is often shown on one.
fn ascii(json: &str) -> String {
    let unit = |unit: u16| match unit {
        ..0x7f => char::from(unit as u8).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(unit).collect()
}

fn table(rows: &[Vec<String>]) -> String {
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(String::len).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let (last, others) = row.split_last()?;
        let padded =
            others.iter().zip(&widths).map(|(cell, &width)| format!("{:width$}  ", escape(cell)));
        Some(format!("{}{}\n", padded.collect::<String>(), escape(last)))
    };
    rows.iter().filter_map(line).collect()
}

/// Prints an error, and gives the exit status.
pub fn fail(message: impl Display, status: u8) -> ExitCode {
    let _ = writeln!(io::stderr(), "mapmoor: {message}");
    status.into()
}

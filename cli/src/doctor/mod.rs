//! `mapmoor doctor`: what this machine offers, and how to mend what it lacks.

mod hosts;
mod huge_pages;
mod memory;
mod mpi;

use serde_json::{Value, json};

use crate::Failure;
use crate::output::Format;

/// One fact about the machine.
struct Finding {
    subject: &'static str,
    summary: String,
    /// The same for programs.
    facts: Value,
    /// What is wrong, and the command that mends it.
    problem: Option<(&'static str, String)>,
}

impl Finding {
    fn new(subject: &'static str, summary: impl Into<String>, facts: Value) -> Self {
        Self { subject, summary: summary.into(), facts, problem: None }
    }

    /// Notes a problem, if `is_there` and none is noted yet.
    fn warn_if(mut self, is_there: bool, problem: &'static str, remedy: impl Into<String>) -> Self {
        self.problem = self.problem.or(is_there.then(|| (problem, remedy.into())));
        self
    }
}

/// The number in one of the kernel's files.
fn number(path: &str) -> Option<u64> {
    std::fs::read_to_string(path).ok()?.trim().parse().ok()
}

/// Makes one word for a shell, where the text needs that.
fn quote(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| text.to_owned(), Into::into)
}

pub fn explain(format: Format) -> Result<(), Failure> {
    let (mut objects, mut rows) = (Vec::new(), Vec::new());
    let findings = [memory::findings(), huge_pages::findings(), hosts::findings()];
    for Finding { subject, summary, facts, problem } in findings.into_iter().flatten() {
        rows.push(vec![subject.into(), summary.clone()]);
        if let Some((problem, remedy)) = &problem {
            rows.push(vec![String::new(), format!("problem: {problem}")]);
            rows.push(vec![String::new(), format!("mend it: {remedy}")]);
        }
        let (problem, remedy) = problem.unzip();
        objects.push(json!({"subject": subject, "summary": summary, "facts": facts, "problem": problem, "remedy": remedy}));
    }
    Ok(format.print(Value::Array(objects), &rows)?)
}

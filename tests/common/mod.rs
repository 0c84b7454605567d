//! Runs parts of a test in real processes, on any platform.
//!
//! A child is this test program, started again for the same test. It runs the test from the top
//! until it reaches its [`role`], so a test declares its roles first, and passes them all that they
//! need as arguments.
#![allow(dead_code, unused_imports)]

#[cfg(target_os = "linux")]
mod linux;
mod property;
#[cfg(unix)]
mod unix;
mod waiting;

use std::fmt::Display;
use std::io::{BufRead, BufReader, Write};
use std::process::{self, ChildStdout, Command, Stdio};
use std::str::FromStr;
use std::{env, thread};

#[cfg(target_os = "linux")]
pub use linux::*;
use mapmoor::{ErrorKind, Result};
pub use property::*;
#[cfg(unix)]
pub use unix::*;
pub use waiting::eventually;

const ROLE: &str = "MAPMOOR_TEST_ROLE";
const ARGUMENTS: &str = "MAPMOOR_TEST_ARGUMENTS";
/// The emulator that this program runs under, if any, with its arguments. For Wine, whose programs
/// start each other directly, it is a space.
const RUNNER: &str = "MAPMOOR_TEST_RUNNER";
const SAID: &str = "said: ";

unsafe extern "C" {
    /// On Windows, `process::exit` would skip the C library's exit handlers.
    pub safe fn exit(code: i32) -> !;
}

/// Code that runs in child processes.
pub struct Role(&'static str);

/// Declares a role. In a child that was started for it, runs `body` and exits.
pub fn role(name: &'static str, body: impl FnOnce(Arguments)) -> Role {
    if env::var(ROLE).is_ok_and(|role| role == name) {
        #[cfg(unix)]
        become_user();
        body(Arguments(env::var(ARGUMENTS).unwrap().split('\t').map(String::from).collect()));
        exit(0);
    }
    Role(name)
}

/// What a role was started with.
pub struct Arguments(Vec<String>);

impl Arguments {
    pub fn get<T: FromStr>(&self, index: usize) -> T {
        self.0[index].parse().ok().unwrap()
    }
}

impl Role {
    pub fn spawn(&self, arguments: &[&dyn Display]) -> Child {
        Child::start(self.command(&[], arguments))
    }

    /// The command for this role, run through `wrapper`, such as `["unshare", "--pid", "--fork"]`.
    pub fn command(&self, wrapper: &[&str], arguments: &[&dyn Display]) -> Command {
        let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
        let mut command = this_test(wrapper);
        command.env(ROLE, self.0).env(ARGUMENTS, arguments.join("\t"));
        command
    }
}

fn this_test(wrapper: &[&str]) -> Command {
    let (runner, program) = (env::var(RUNNER).unwrap_or_default(), env::current_exe().unwrap());
    let mut words = wrapper.iter().copied().chain(runner.split_whitespace());
    let mut command = Command::new(words.next().unwrap_or(program.to_str().unwrap()));
    if !wrapper.is_empty() || !runner.trim().is_empty() {
        command.args(words).arg(&program);
    }
    command.args(test_arguments());
    command
}

/// What makes a test program run this test alone.
pub fn test_arguments() -> [String; 4] {
    [&test_name(), "--exact", "--nocapture", "--include-ignored"].map(String::from)
}

fn test_name() -> String {
    thread::current().name().unwrap().to_owned()
}

/// A running role. Dropping it kills it.
pub struct Child {
    process: process::Child,
    output: BufReader<ChildStdout>,
}

impl Child {
    pub fn start(mut command: Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(process.stdout.take().unwrap()), process }
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// The next thing that the child passes to [`say`].
    #[track_caller]
    pub fn hear(&mut self) -> String {
        let mut lines = (&mut self.output).lines().map(Result::unwrap);
        let said = lines.find_map(|line| Some(line.split_once(SAID)?.1.to_owned()));
        said.expect("the child ended without saying more")
    }

    /// Gives a line to the child's [`listen`].
    pub fn tell(&mut self, line: impl Display) {
        self.process.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn ask(&mut self, line: impl Display) -> String {
        self.tell(line);
        self.hear()
    }

    /// Asserts that the child next [`report`]s this kind of error, with each of these words.
    #[track_caller]
    pub fn expect_failure(&mut self, kind: ErrorKind, words: &[&str]) {
        let said = self.hear();
        assert!(said.starts_with(&format!("{kind:?}: ")), "not {kind:?}: {said}");
        words.iter().for_each(|word| assert!(said.contains(word), "no {word:?} in: {said}"));
    }

    /// Ends the child's input, waits for it, and asserts that it succeeded.
    #[track_caller]
    pub fn finish(mut self) {
        let status = self.process.wait().unwrap();
        assert!(status.success(), "a child ended with {status}");
    }

    /// Kills the child at once, with no chance to clean up, and waits for it.
    pub fn kill(self) {}
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// In a child, sends a line to [`Child::hear`].
pub fn say(line: impl Display) {
    println!("{SAID}{line}");
}

/// In a child, says a value, or an error's kind and message.
pub fn report(result: Result<impl Display>) {
    result.map_or_else(|error| say(format!("{:?}: {error}", error.kind())), say);
}

/// In a child, waits for [`Child::tell`]. Gives `None` after [`Child::finish`].
pub fn listen() -> Option<String> {
    std::io::stdin().lines().next().map(Result::unwrap)
}

/// Says that this test, or a part of it, does not run here, and why. `scripts/skips.py` reads it.
pub fn skip(reason: impl Display) {
    // Straight to the stream, which the harness does not capture.
    let line = format!("{}: skipped: {reason}\n", test_name());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// How many times to do something: `full`, or `few` under an emulator, which counts as a skip.
pub fn fewer_if_emulated<T>(full: T, few: T) -> T {
    if !is_emulated() {
        return full;
    }
    skip("an emulator has time for only a smaller run");
    few
}

pub fn is_emulated() -> bool {
    env::var_os(RUNNER).is_some()
}

pub fn is_sanitized() -> bool {
    env::var_os("MAPMOOR_TEST_SANITIZER").is_some()
}

pub fn is_thread_sanitized() -> bool {
    env::var_os("MAPMOOR_TEST_SANITIZER").is_some_and(|name| name == "thread")
}

/// Runs a shell command, and asserts that it succeeded.
#[track_caller]
pub fn shell(command: &str) {
    assert!(Command::new("sh").args(["-c", command]).status().unwrap().success(), "{command}");
}

/// Asserts that a call failed with this kind, and that its message has each of these words.
#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.err().expect("the call succeeded");
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no {word:?} in: {error}");
    }
}

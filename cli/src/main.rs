//! The `mapmoor` command.

mod cache;
mod cmake;
mod doctor;
mod drop_ins;
mod huge_pages;
mod inherited;
mod manual;
mod output;
mod run;
mod segments;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Command, ValueHint, value_parser};
use output::Format;

/// Why a command could not do its work.
type Failure = Box<dyn std::error::Error>;

fn command() -> Command {
    let flag = |name, help| Arg::new(name).long(name).help(help).action(ArgAction::SetTrue);
    let json = flag("json", "Prints JSON");
    let program = Arg::new("PROGRAM")
        .help("The program and its arguments")
        .required(true)
        .num_args(1..)
        .trailing_var_arg(true)
        .value_hint(ValueHint::CommandWithArguments)
        .value_parser(value_parser!(OsString));
    Command::new("mapmoor")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Looks after shared memory and huge pages, and switches programs over to mapmoor")
        .arg(flag("cmake-dir", "Prints the folder to give CMake as -Dmapmoor_DIR"))
        .args_conflicts_with_subcommands(true)
        .arg_required_else_help(true)
        .subcommands([
            Command::new("doctor").about("Explains this machine, and changes nothing").arg(&json),
            Command::new("ls").about("Lists mapmoor's segments").arg(&json),
            Command::new("cache")
                .about("Lists the cache of packed weights")
                .arg(json.clone().global(true))
                .subcommand(Command::new("clear").about("Empties it, and lists what it held")),
            Command::new("gc")
                .about("Removes mapmoor's stale segments")
                .args([json, flag("dry-run", "Only shows what would be removed")]),
            Command::new("run").about("Runs an unchanged program with the drop-ins").args([
                flag("fast", "Turns on the speed-ups that have a trade-off: sets MAPMOOR_FAST=1"),
                flag("huge-pages", "Puts the program's large allocations on huge pages"),
                flag("report", "Says at exit what was active, what was passed over, and why"),
                program,
            ]),
        ])
}

fn main() -> ExitCode {
    // Only the build uses this one, so the manual and the completions leave it out.
    let write_manual = Arg::new("write-manual").long("write-manual").hide(true).exclusive(true);
    let matches = command().arg(write_manual.value_parser(value_parser!(PathBuf))).get_matches();
    let Some((name, arguments)) = matches.subcommand() else {
        return finish(match matches.get_one::<PathBuf>("write-manual") {
            Some(folder) => manual::write(command(), folder),
            None if matches.get_flag("cmake-dir") => cmake::print_folder(),
            None => command().error(ErrorKind::MissingSubcommand, "a command is required").exit(),
        });
    };
    let format = || if arguments.get_flag("json") { Format::Json } else { Format::Text };
    finish(match name {
        "doctor" => doctor::explain(format()),
        "ls" => segments::list(format()),
        "cache" if arguments.subcommand().is_some() => cache::clear(format()),
        "cache" => cache::list(format()),
        "gc" => segments::collect(format(), arguments.get_flag("dry-run")),
        _ => {
            let words = arguments.get_many("PROGRAM").into_iter().flatten();
            let [fast, huge_pages, report] =
                ["fast", "huge-pages", "report"].map(|it| arguments.get_flag(it));
            return run::run(words, fast, huge_pages, report);
        }
    })
}

fn finish(outcome: Result<(), Failure>) -> ExitCode {
    outcome.map_or_else(|failure| output::fail(failure, 1), |()| ExitCode::SUCCESS)
}

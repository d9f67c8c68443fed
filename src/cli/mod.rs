//! The command line: each command's wiring, and the exit status.

mod allocator;
mod args;
mod fix;
mod output;
#[cfg(target_os = "linux")]
mod retry;
mod settings;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::SystemTime;

use anstream::{AutoStream, ColorChoice};
use clap::{CommandFactory, Parser};
use miette::{GraphicalReportHandler, GraphicalTheme};

use self::args::{AnalyzeArgs, Cli, Command, DeviceFormat, DoctorArgs, RunArgs};
use self::fix::{Age, Fixer, say};
use self::output::{Outputs, print};
use crate::cli::args::AnalysisArgs;
use crate::error::Error;
use crate::evidence::probe;
use crate::model::{Analysis, Finding, Rank, Text, command_guard};
use crate::parse::Echo;
use crate::pipeline::{Settings, analyze};
use crate::render::{self, Format};
use crate::{doctor, input, stored};

pub use self::allocator::Allocator;

const USAGE_ERROR: u8 = 2;

pub fn main() -> ExitCode {
    let Cli { command, analyze } = Cli::parse();
    let status = match command {
        None => analyze_inputs(&analyze),
        Some(Command::Run(args)) => run(&args),
        Some(Command::Doctor(args)) => examine(&args),
        Some(Command::Device { format }) => probe::probe()
            .and_then(|machine| {
                print(|out| match format {
                    DeviceFormat::Table => {
                        out.write_all(render::device::describe(&machine).as_bytes())
                    }
                    DeviceFormat::Json => stored::device::write(&machine, out),
                })
            })
            .map(|()| 0),
        Some(Command::Explain { cause }) => print(|out| {
            out.write_all(
                cause.map_or_else(render::causes::list, render::causes::explain).as_bytes(),
            )
        })
        .map(|()| 0),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sanalyze", &mut script);
            print(|out| out.write_all(&script)).map(|()| 0)
        }
        Some(Command::Man) => print(write_manual).map(|()| 0),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        complain(&error);
        USAGE_ERROR
    }))
}

fn analyze_inputs(args: &AnalyzeArgs) -> Result<u8, Error> {
    if args.paths.is_empty() && io::stdin().is_terminal() {
        anstream::eprintln!("{}", Cli::command().render_help().ansi());
        return Ok(USAGE_ERROR);
    }
    let settings = args.analysis.settings(&args.device, &args.toolchain)?;
    let protected =
        [args.paths.clone(), args.analysis.files(&args.device, &args.toolchain)].concat();
    // Each rank may pipe its own log in. Files that are named are the same for all.
    let rank = rank_among_several().filter(|_| args.paths.iter().all(|path| path == "-"));
    let index = rank.as_ref().map(|rank| rank.index);
    let outputs = Outputs::plan(&args.analysis, &protected, index)?;
    let fixer = args.fix.map(|least| Fixer::new(least, &settings, index)).transpose()?;
    let started = SystemTime::now();
    let mut echo = |line: &[u8]| pass_through(line, args.analysis.format);
    let options = input::Options {
        owners: settings.given.codebase.clone(),
        baseline: args.analysis.baseline.as_deref(),
        outputs: args.analysis.output.iter().map(|(_, path)| path.as_path()).collect(),
        exit_status: args.exit_status,
    };
    let loaded =
        input::read(&args.paths, &options, args.passthrough.then_some(&mut echo as Echo<'_>))?;
    let fixer = fixer.map(|fixer| (fixer, Age::new(&loaded.files, &loaded.batches, started)));
    let mut analysis = analyze(loaded.batches, &settings);
    if analysis.ranks.is_empty() {
        analysis.ranks.extend(rank);
    }
    if args.passthrough {
        outputs.end_programs_line();
    }
    let status = outputs.write(&analysis, &loaded.files)?;
    suggest_source_root(&analysis, &settings, &args.analysis);
    if let Some((fixer, age)) = fixer {
        fixer.apply(&analysis, &age)?;
    }
    Ok(status)
}

/// Without it, nothing tells a person that the source would add to the findings.
fn suggest_source_root(analysis: &Analysis, settings: &Settings, args: &AnalysisArgs) {
    let has_users_line = |finding: &Finding| {
        let location = finding.observed.stacks.location();
        finding.fails && location.is_some_and(|frame| frame.is_users() && frame.line.is_some())
    };
    let wants_patch = args.format == Format::Diff
        || args.output.iter().any(|(format, _)| *format == Format::Diff);
    if (args.format == Format::Table || wants_patch)
        && settings.given.codebase.tree.is_none()
        && analysis.findings.iter().any(has_users_line)
    {
        say("No source was read, as this is no git work tree. With --source-root DIR, a finding \
             can have the line to change and a patch.");
    }
}

/// The program's output goes to standard error where standard output is for a machine.
fn pass_through(line: &[u8], format: Format) {
    let line = Text::new(line);
    let guard = command_guard(&line);
    // A closed pipe must not end the analysis.
    let _ = if format == Format::Table {
        writeln!(io::stdout(), "{guard}{line}")
    } else {
        writeln!(io::stderr(), "{guard}{line}")
    };
}

#[cfg(target_os = "linux")]
fn run(args: &RunArgs) -> Result<u8, Error> {
    use self::retry::Retry;
    use crate::run::{Job, Supervisor};

    let settings = args.analysis.settings(&args.device, &args.toolchain)?;
    let index = rank_among_several().map(|rank| rank.index);
    let outputs = Outputs::plan(&args.analysis, &args.files()?, index)?;
    if let Some(save) = &args.save {
        outputs.keep_clear_of(save)?;
    }
    let fixer = args.fix.map(|least| Fixer::new(least, &settings, index)).transpose()?;
    let job = Job {
        command: &args.command,
        sanitizer: args.sanitizer.as_deref(),
        sanitizer_arguments: &args.sanitizer_arguments()?,
        tools: &args.tools(),
        timeout: args.timeout,
        owners: &*settings.given.codebase,
        tree: settings.given.codebase.tree.as_ref(),
        keep_pools: args.keep_pools,
        go_on_after_faults: settings.policy.accepts_findings(),
        save: args.save.as_deref(),
        toolchain: settings.given.toolchain.clone().or_else(settings::found_toolchain),
        output_to_stderr: args.analysis.format != Format::Table,
    };
    let supervisor = Supervisor::new(job.tools.len() > 1 || fixer.is_some())?;
    let check = |job: &Job<'_>| {
        let batches = crate::run::run(job, &supervisor)?;
        outputs.end_programs_line();
        Ok(analyze(batches, &settings))
    };
    let first = check(&job)?;
    let Some(fixer) = fixer else {
        let status = outputs.write(&first, &[])?;
        suggest_source_root(&first, &settings, &args.analysis);
        return Ok(status);
    };
    let unsaved = Job { save: None, ..job };
    let retry = Retry {
        fixer,
        build: args.build.as_deref(),
        supervisor: &supervisor,
        run_again: &|| check(&unsaved),
    };
    // The result is about the files as they are left.
    match retry.fix(&first) {
        Ok(second) => outputs.write(&second.unwrap_or(first), &[]),
        Err(error) => outputs.write(&first, &[]).and(Err(error)),
    }
}

#[cfg(not(target_os = "linux"))]
fn run(_: &RunArgs) -> Result<u8, Error> {
    Err(Error::new(
        "`sanalyze run` works on Linux only",
        "pipe the log in: `compute-sanitizer PROGRAM 2>&1 | sanalyze`",
    ))
}

#[cfg(target_os = "linux")]
fn rank_among_several() -> Option<Rank> {
    let rank = crate::run::rank::rank()?;
    (rank.index > 0 || rank.of.is_some_and(|ranks| ranks > 1)).then_some(rank)
}

#[cfg(not(target_os = "linux"))]
fn rank_among_several() -> Option<Rank> {
    None
}

fn examine(args: &DoctorArgs) -> Result<u8, Error> {
    let no_device = Default::default();
    let settings = args.analysis.settings(&no_device, &Default::default())?;
    let outputs =
        Outputs::plan(&args.analysis, &args.analysis.files(&no_device, &args.toolchain), None)?;
    outputs.write(
        &analyze(vec![doctor::examine(&args.toolchain.to_examine()?).into()], &settings),
        &[],
    )
}

fn write_manual(out: &mut dyn Write) -> io::Result<()> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    clap_mangen::Man::new(command.clone()).render(out)?;
    for subcommand in command.get_subcommands() {
        // Each page starts with a preamble and a heading, which one page has only once.
        let mut section = Vec::new();
        clap_mangen::Man::new(subcommand.clone()).render_options_section(&mut section)?;
        let heading = format!(".SH \"SANALYZE {}\"", subcommand.get_name().to_uppercase());
        out.write_all(
            String::from_utf8_lossy(&section)
                .replace(".SH ", ".SS ")
                .replacen(".SS OPTIONS", &heading, 1)
                .as_bytes(),
        )?;
    }
    Ok(())
}

fn complain(error: &Error) {
    let plain = AutoStream::choice(&io::stderr()) == ColorChoice::Never;
    let theme = if plain { GraphicalTheme::unicode_nocolor() } else { GraphicalTheme::unicode() };
    let mut text = String::new();
    // Unwrapped, so that a path stays in one piece.
    let _ = GraphicalReportHandler::new_themed(theme)
        .with_wrap_lines(false)
        .render_report(&mut text, error);
    let _ = write!(io::stderr(), "{text}");
}

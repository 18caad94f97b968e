//! The command line. Data goes to standard output; progress, problems and reports go to standard error.

mod commands;
mod import_export;
mod output_file;
mod progress;
mod report_file;
mod stderr;
mod table;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::diagnostics::Error;
use crate::interop::export::Target;

/// Turns nested JSON, XML and Excel into tables. Without a command, opens the designer.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
#[command(after_help = "Exit status: 0 done, 1 a problem in the flow or the data, 2 a wrong call.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// A flow to open in the designer, or a data file to start one from
    pub file: Option<PathBuf>,
    /// Open one of the built-in example flows, such as donuts
    #[arg(long, value_name = "NAME", conflicts_with = "file")]
    pub example: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a flow and write its sinks
    Run {
        flow: PathBuf,
        /// Also write the run report to this file, as JSON
        #[arg(long, value_name = "FILE")]
        report: Option<PathBuf>,
        /// Where to run it. spark exports it and calls spark-submit
        #[arg(long, value_enum, default_value_t = Runner::Local)]
        engine: Runner,
        /// The Spark master, such as spark://host:7077
        #[arg(long, value_name = "URL")]
        master: Option<String>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Show the rows of a flow's node, or of a data file. Writes no sink
    Preview {
        /// A flow, or a data file
        file: PathBuf,
        /// The node of the flow, or node@rejected
        node: Option<String>,
        /// How many rows to show: a number, or all
        #[arg(long, default_value = "100", value_parser = row_limit)]
        rows: usize,
        #[arg(long, value_enum, default_value_t = Layout::Table)]
        format: Layout,
        #[command(flatten)]
        settings: Settings,
    },
    /// List every problem of a flow and its data. Writes nothing
    Check {
        flow: PathBuf,
        #[command(flatten)]
        settings: Settings,
    },
    /// Make a flow of an Azure Data Factory data flow
    Import {
        /// A data flow's JSON, an ARM template, or a data flow script
        file: PathBuf,
        /// The flow file to write
        #[arg(short, long, value_name = "FLOW")]
        output: PathBuf,
        /// Point a source or a sink at a local file
        #[arg(long = "bind", value_name = "NODE=PATH", value_parser = assignment)]
        bindings: Vec<(String, String)>,
        /// Which of a template's data flows
        #[arg(long)]
        name: Option<String>,
    },
    /// Write a flow for Azure Data Factory or for Spark
    Export {
        flow: PathBuf,
        #[arg(long, value_enum)]
        to: Target,
        /// The file to write [default: standard output]
        #[arg(short, long, value_name = "PATH")]
        output: Option<PathBuf>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Print the value of a constant expression, as JSON
    Eval {
        #[arg(allow_hyphen_values = true)]
        expression: String,
    },
}

#[derive(Args)]
pub struct Settings {
    /// Give one of the flow's parameters a value
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    parameters: Vec<(String, String)>,
    /// Let the flow send secrets or this machine's credentials to a host. FLOWMILL_ALLOW_HOSTS may list more
    #[arg(long = "allow-host", value_name = "HOST", value_delimiter = ',')]
    allowed_hosts: Vec<String>,
    /// The most memory to use, such as 256MB [default: half of this machine's]
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    memory: Option<u64>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = threads)]
    threads: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Layout {
    Table,
    Csv,
    Jsonl,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Runner {
    Local,
    Spark,
}

const ALL_ROWS: usize = usize::MAX;

fn row_limit(written: &str) -> Result<usize, String> {
    if written == "all" { Ok(ALL_ROWS) } else { written.parse().map_err(|_| "expected a number or all".into()) }
}

fn assignment(written: &str) -> Result<(String, String), String> {
    written.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE".into())
}

fn memory(written: &str) -> Result<u64, String> {
    let size = written.parse::<ByteSize>().ok().filter(|size| *size >= ByteSize::mb(16));
    size.map(|size| size.as_u64()).ok_or("expected a size of at least 16MB, such as 256MB or 2GB".into())
}

fn threads(written: &str) -> Result<usize, String> {
    written
        .parse::<NonZeroUsize>()
        .ok()
        .map(usize::from)
        .filter(|count| *count <= 256)
        .ok_or("expected a number from 1 to 256".into())
}

pub enum Failure {
    Problems(Vec<Error>),
    WrongCall(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Problems(vec![error])
    }
}

impl From<Vec<Error>> for Failure {
    fn from(problems: Vec<Error>) -> Self {
        Self::Problems(problems)
    }
}

impl Command {
    pub fn carry_out(self) -> Result<(), Failure> {
        match self {
            Self::Run { flow, report, engine, master, settings } => match (engine, &report, &master) {
                (Runner::Local, _, None) => commands::run(&flow, report.as_deref(), &settings),
                (Runner::Spark, None, _) => import_export::submit(&flow, master.as_deref(), &settings),
                (Runner::Local, ..) => Err(Failure::WrongCall(Error::invalid("--master goes with --engine spark"))),
                (Runner::Spark, ..) => Err(Failure::WrongCall(Error::invalid(
                    "Spark makes no run report, so --report has nothing to write",
                ))),
            },
            Self::Preview { file, node, rows, format, settings } => {
                commands::preview(&file, node.as_deref(), rows, format, &settings)
            }
            Self::Check { flow, settings } => commands::check(&flow, &settings),
            Self::Import { file, output, bindings, name } => {
                import_export::import(&file, name.as_deref(), &bindings, &output)
            }
            Self::Export { flow, to, output, settings } => {
                import_export::export(&flow, to, output.as_deref(), &settings)
            }
            Self::Eval { expression } => commands::eval(&expression),
        }
    }
}

/// Says what went wrong, if anything.
pub fn conclude(outcome: Result<(), Failure>) -> ExitCode {
    let (problems, status) = match outcome {
        Ok(()) => (vec![], 0),
        Err(Failure::Problems(problems)) => (problems, 1),
        Err(Failure::WrongCall(problem)) => (vec![problem], 2),
    };
    problems.iter().for_each(stderr::problem);
    ExitCode::from(status)
}

//! `run`, `preview`, `check` and `eval`.

use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use super::progress::watched;
use super::report_file::ReportFile;
use super::{ALL_ROWS, Failure, Layout, Settings, stderr, table};
use crate::authoring::large_document;
use crate::compile::Job;
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, messages};
use crate::disk::paths::real_path;
use crate::engine::{Control, Engine, Options, Preview, ScanMode};
use crate::expr::{Parameters, Scope};
use crate::flow::{Flow, Node, Port, is_flow_file};
use crate::formats::write::{WriteOptions, Writer};
use crate::nodes::connection::NetworkPolicy;
use crate::nodes::connection::allowed_hosts::{self, AllowedHosts};
use crate::nodes::kinds::source::SourceConfig;
use crate::value::Fields;
use crate::value::print::{NullFields, Printer};

pub(super) type Outcome<T = ()> = Result<T, Failure>;

impl Settings {
    pub(super) fn engine(&self) -> Outcome<Engine> {
        let usual = Options::default();
        Ok(Engine::new(Options { threads: self.threads.unwrap_or(usual.threads), memory: self.memory, ..usual })?)
    }

    fn job(&self, flow: Flow, folder: &Path) -> Outcome<Job> {
        let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        let folder = std::path::absolute(folder).map_err(|error| Error::file("read", folder, error))?;
        let listed = std::env::var(allowed_hosts::VARIABLE).unwrap_or_default();
        let hosts = listed.split([',', ' ']).map(str::to_owned).chain(self.allowed_hosts.clone()).collect();
        let network_policy = NetworkPolicy { hosts: AllowedHosts(hosts), ..NetworkPolicy::default() };
        let job =
            Job { flow, file: None, folder, arguments: self.parameters.iter().cloned().collect(), network_policy };
        crate::compile::check_arguments(&job).map_err(Failure::WrongCall)?;
        Ok(job)
    }

    pub(super) fn load(&self, path: &Path) -> Outcome<Job> {
        let job = self.job(Flow::load(path)?, path.parent().unwrap_or(path))?;
        Ok(Job { file: Some(real_path(path)), ..job })
    }
}

fn recover(engine: &Engine, job: &Job, control: &Control) -> Result<(), Error> {
    engine.recover(job, control)?.iter().for_each(|note| stderr::say(format_args!("note: {note}")));
    Ok(())
}

pub fn run(flow: &Path, report_file: Option<&Path>, settings: &Settings) -> Outcome {
    let start = Instant::now();
    let (engine, job) = (settings.engine()?, settings.load(flow));
    let (outcome, report_file) = watched(|control| -> Outcome<_> {
        if let Ok(job) = &job {
            recover(&engine, job, control)?;
        }
        let report_file = match (report_file, &job) {
            (Some(path), Ok(job)) => Some(ReportFile::for_job(path, &engine, job, control)?),
            (Some(path), Err(_)) => ReportFile::without_job(path),
            (None, _) => None,
        };
        Ok((job.and_then(|job| Ok(engine.run(&job, control)?)), report_file))
    })?;
    let seconds = start.elapsed().as_secs_f64();
    if let Ok(report) = &outcome {
        stderr::report(report, seconds);
    }
    // The exit status is that of the run, whose outputs stand whatever becomes of its report.
    if let Some(Err(problem)) = report_file.map(|file| file.write(&outcome, seconds)) {
        stderr::problem(&problem);
    }
    outcome.map(drop)
}

pub fn check(flow: &Path, settings: &Settings) -> Outcome {
    let (job, engine) = (settings.load(flow)?, settings.engine()?);
    let (report, problems) = watched(|control| {
        recover(&engine, &job, control)?;
        let compiled = engine.check(&job, ScanMode::Full, control)?;
        engine
            .dry_run(&compiled, control)
            .map(|dry_run| (dry_run.report, [compiled.problems(), dry_run.problems].concat()))
    })?;
    stderr::remarks(&report);
    if !problems.is_empty() {
        return Err(problems.into());
    }
    stderr::say(format_args!("No problems in {}", messages::counted(job.flow.nodes.len() as u64, "node")));
    Ok(())
}

pub fn preview(file: &Path, node: Option<&str>, rows: usize, layout: Layout, settings: &Settings) -> Outcome {
    let (job, port) = match node {
        Some(node) => (settings.load(file)?, Port::parse(node)),
        None if is_flow_file(file) => {
            let names: Vec<String> = Flow::load(file)?.nodes.into_iter().map(|node| node.name).collect();
            return Err(Failure::WrongCall(Error::invalid(format!("name the node to preview: {}", names.join(", ")))));
        }
        None => {
            let mut source = Node::new("source", "source").with("path", file.to_string_lossy());
            if let Some(records) = large_document::suggested_records(&source, Path::new(".")) {
                stderr::say(format_args!(
                    "note: this is one large document, so its rows are read with \"records\": \"{records}\""
                ));
                SourceConfig::RECORDS.set(&mut source, records);
            }
            (settings.job(Flow { nodes: vec![source], ..Flow::default() }, Path::new("."))?, Port::parse("source"))
        }
    };
    let engine = settings.engine()?;
    let like = Path::new(if layout == Layout::Csv { "rows.csv" } else { "rows.jsonl" });
    if rows == ALL_ROWS && layout != Layout::Table {
        stderr::remarks(&watched(|control| -> Outcome<_> {
            recover(&engine, &job, control)?;
            Ok(engine.stream(&job, &port, like, Box::new(Stdout), control)?)
        })?);
        return Ok(());
    }
    let (preview, report) = watched(|control| -> Outcome<_> {
        recover(&engine, &job, control)?;
        Ok(engine.preview(&job, &port, rows, control)?)
    })?;
    match layout {
        Layout::Table => print(table::render(&preview).as_bytes())?,
        _ => print_as(&preview, like)?,
    }
    stderr::remarks(&report);
    let shown = messages::counted(preview.rows() as u64, "row");
    match (preview.has_more, preview.is_partial) {
        (_, true) => stderr::say(format_args!(
            "The first {shown}, from the start of the input: the rest may add columns or widen types. --rows all reads it"
        )),
        (true, _) => stderr::say(format_args!("The first {shown}; --rows all shows the rest")),
        _ if layout == Layout::Table => stderr::say(format_args!("{shown}")),
        _ => {}
    }
    Ok(())
}

fn print_as(preview: &Preview, like: &Path) -> Outcome {
    let writer = Writer::new(like, WriteOptions::default(), preview.columns.clone())?;
    let mut output = writer.start_stream(Box::new(Stdout)).map_err(unwritable)?;
    for batch in &preview.batches {
        output.write(writer.encode(batch.clone(), &StatsCollector::default())?).map_err(unwritable)?;
    }
    output.finish().map_err(unwritable)
}

pub fn eval(expression: &str) -> Outcome {
    let value = Scope::new(&Fields::default(), &Parameters::new()).expression(expression)?.constant()?;
    let mut json = Vec::new();
    Printer::new(&value).json(0, NullFields::Keep, &mut json);
    json.push(b'\n');
    print(&json)
}

pub(super) fn print(bytes: &[u8]) -> Outcome {
    Stdout.write_all(bytes).and_then(|()| Stdout.flush()).map_err(unwritable)
}

fn unwritable(error: io::Error) -> Failure {
    Error::data(format!("cannot write the rows: {error}")).into()
}

/// Standard output that ends the program quietly when its reader, such as `head`, has seen enough.
struct Stdout;

fn unless_closed<T>(outcome: io::Result<T>) -> io::Result<T> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
        outcome => outcome,
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(io::stdout().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(io::stdout().flush())
    }
}

//! The commands `import` and `export`, and `run --engine spark`.

use std::path::{Path, PathBuf};

use super::progress::with_progress;
use super::{CommandResult, Failure, JobOptions, output_file, stderr, stdout};
use crate::authoring::relocate;
use crate::compile::{Job, OutputGuard};
use crate::diagnostics::{Error, messages};
use crate::disk::paths::real_path;
use crate::engine::Engine;
use crate::engine::ScanMode;
use crate::flow::{EXTENSION, Flow, Node, is_flow_file};
use crate::interop::adf;
use crate::interop::export::ExportFormat;
use crate::interop::migration::{self, Migration, Readiness};
use crate::nodes::common::{adf_passthrough, paths};
use crate::nodes::kinds::{call, unsupported};

fn check_not_same_file(input: &Path, output: &Path) -> CommandResult {
    if real_path(input) == real_path(output) {
        let error = Error::invalid(format!("{} is the file being read", output.display()));
        return Err(Failure::Usage(error.with_hint("choose another output")));
    }
    Ok(())
}

pub fn import(file: &Path, name: Option<&str>, bindings: &[(String, String)], output: &Path) -> CommandResult {
    check_not_same_file(file, output)?;
    let has_content = !output_file::is_stream(output) && output.metadata().is_ok_and(|metadata| metadata.len() > 0);
    if has_content && !is_flow_file(&real_path(output)) && Flow::load(output).is_err() {
        let error = Error::file("write", output, "it holds something other than a flow");
        return Err(error.with_hint("choose another file").into());
    }
    let adf::Imported { mut flow, parts } = adf::import(file, name)?;
    let folder = real_path(output).parent().map(Path::to_owned).unwrap_or_default();
    for (node, path) in bindings {
        check_not_same_file(Path::new(path), output)?;
        super::bindings::bind(&mut flow, &folder, node, path)?;
    }
    output_file::write(output, &flow.to_text())?;
    for (name, part) in parts.iter().filter(|_| !output_file::is_stream(output)) {
        let is_kept = migration::write_if_new(&folder.join(name), part)?;
        stderr::note(format_args!(
            "the flow uses {name}, {}",
            if is_kept { "which differs from ADF's and was kept" } else { "which is beside it" }
        ));
    }
    for node in &flow.nodes {
        print_import_notes(node, bindings);
    }
    stderr::line(format_args!("Wrote {} to {}", messages::counted(flow.nodes.len() as u64, "node"), output.display()));
    Ok(())
}

/// Whether the command is about a whole factory and not one flow.
pub fn is_whole_factory(input: &Path, output: &Path) -> bool {
    input.is_dir() || output.is_dir() || output.to_string_lossy().ends_with(std::path::is_separator)
}

pub fn import_factory(
    input: &Path,
    bindings: &[(String, String)],
    environment: Option<&str>,
    folder: &Path,
) -> CommandResult {
    if is_flow_file(folder) {
        return Err(Failure::usage("a factory has several flows, so give a folder as the output"));
    }
    let migration = Migration::read(input)?;
    let from_folder = |path: &str| {
        if paths::is_independent_of_folder(path) {
            path.to_owned()
        } else {
            relocate::as_written(Path::new(path), folder)
        }
    };
    let mapped: Vec<_> = bindings.iter().map(|(service, path)| (service.clone(), from_folder(path))).collect();
    let engine = Engine::new(Default::default())?;
    let statuses = with_progress(|control| migration.write(folder, &mapped, environment, &engine, control))?;

    let width = statuses.iter().map(|status| status.name.chars().count()).max().unwrap_or(0);
    let lines: String = statuses
        .iter()
        .map(|it| format!("{:width$}  {}\n", it.name, messages::one_line(&it.describe(), 300)))
        .collect();
    stdout::print(lines.as_bytes())?;
    for error in &migration.unread {
        stderr::note(error.text());
    }
    let connections = Migration::connections(folder)?;
    for (name, ty) in migration
        .services
        .iter()
        .filter(|(name, _)| !connections.of(environment).is_some_and(|all| all.contains_key(*name)))
    {
        stderr::note(format_args!(
            "--bind {name}=PATH maps that linked service{}",
            if ty.is_empty() { String::new() } else { format!(" ({ty})") }
        ));
    }
    for (kind, names) in [("pipeline", &migration.pipelines), ("trigger", &migration.triggers)] {
        if !names.is_empty() {
            stderr::note(format_args!(
                "{} not imported: {}",
                messages::counted(names.len() as u64, kind),
                names.join(", ")
            ));
        }
    }
    let flows: Vec<_> = statuses.iter().filter(|status| !matches!(status.readiness, Readiness::Part)).collect();
    let ready = flows.iter().filter(|status| matches!(status.readiness, Readiness::Ready)).count();
    stderr::line(format_args!(
        "{ready} of {} ready, in {}",
        messages::counted(flows.len() as u64, "flow"),
        folder.display()
    ));
    Ok(())
}

/// Says what keeps an imported node from running, if anything does.
fn print_import_notes(node: &Node, bindings: &[(String, String)]) {
    let name = &node.name;
    if let Some(problem) = adf_passthrough::problem(node) {
        stderr::note(format_args!("{name}: a run will stop. {}", problem.text()));
    }
    if unsupported::KIND.matches(node) {
        stderr::note(format_args!("{name}: Flowmill cannot run this step. It is kept for export"));
    }
    let is_unbound = bindings.iter().all(|(bound, _)| bound != name);
    if is_unbound && call::KIND.matches(node) {
        stderr::note(format_args!("{name}: has no host; --bind {name}=ADDRESS gives its whole address"));
    } else if is_unbound && paths::is_source_or_sink(node) {
        let location = match node.settings.get(paths::KEY.as_str()) {
            Some(path) => format!("{path}, from the flow's folder"),
            None => "no file".into(),
        };
        stderr::note(format_args!("{name}: has {location}; --bind {name}=PATH chooses one"));
    }
}

impl JobOptions {
    fn load_for_export(&self, flow: &Path) -> CommandResult<Job> {
        if self.uses_pipes() {
            return Err(Failure::usage("an exported flow cannot use standard input or output"));
        }
        Ok(self.load_job(flow)?.0)
    }
}

pub fn export(flow: &Path, target: ExportFormat, output: Option<&Path>, options: &JobOptions) -> CommandResult {
    let job = options.load_for_export(flow)?;
    let engine = options.engine()?;
    let name = flow.file_name().unwrap_or_default().to_string_lossy();
    let exported = with_progress(|control| -> CommandResult<_> {
        if let Some(path) = output
            && !output_file::is_stream(path)
        {
            OutputGuard::check_other_output(&job, &engine.check(&job, ScanMode::Sample, control)?, path)?;
        }
        Ok(target.export(&engine, &job, name.trim_end_matches(EXTENSION), control)?)
    })?;
    for warning in &exported.warnings {
        stderr::note(warning);
    }
    match output {
        Some(path) => output_file::write(path, &exported.text)?,
        None => stdout::print(exported.text.as_bytes())?,
    }
    Ok(())
}

/// Exports the flow to a temporary script and runs `spark-submit` on it.
pub fn run_on_spark(flow: &Path, master: Option<&str>, options: &JobOptions) -> CommandResult {
    let job = options.load_for_export(flow)?;
    let engine = options.engine()?;
    let exported = with_progress(|control| ExportFormat::Spark.export(&engine, &job, "", control))?;
    let write_error = |error| Error::file("write", &std::env::temp_dir(), error);
    let script = tempfile::Builder::new().prefix("flowmill-").suffix(".py").tempfile().map_err(write_error)?;
    std::fs::write(&script, exported.text).map_err(write_error)?;

    let mut command = std::process::Command::new(spark_submit_path());
    if let Some(url) = master {
        command.args(["--master", url]);
    }
    let status = command.arg(script.path()).status().map_err(|_| {
        Error::io("cannot start spark-submit").with_hint("Install Java and pip install pyspark, or set SPARK_HOME")
    })?;
    if !status.success() {
        return Err(Error::data("the run failed on Spark").with_hint("its messages are above").into());
    }
    Ok(())
}

fn spark_submit_path() -> PathBuf {
    let name = if cfg!(windows) { "spark-submit.cmd" } else { "spark-submit" };
    match std::env::var_os("SPARK_HOME") {
        Some(home) => Path::new(&home).join("bin").join(name),
        None => name.into(),
    }
}

//! `import`, `export`, and running on Spark.

use std::path::Path;

use super::commands::{Outcome, print};
use super::progress::watched;
use super::{Failure, Settings, output_file, stderr};
use crate::authoring::relocate;
use crate::compile::OutputGuard;
use crate::diagnostics::{Error, messages};
use crate::disk::paths::real_path;
use crate::engine::ScanMode;
use crate::flow::{EXTENSION, Flow, is_flow_file};
use crate::interop::adf;
use crate::interop::export::Target;
use crate::nodes::common::{adf_passthrough, paths};

fn refuse_to_overwrite(input: &Path, output: &Path) -> Outcome {
    match real_path(input) == real_path(output) {
        true => Err(Failure::WrongCall(Error::invalid(format!(
            "{} is the file being read; name another",
            output.display()
        )))),
        false => Ok(()),
    }
}

pub fn import(file: &Path, name: Option<&str>, bindings: &[(String, String)], output: &Path) -> Outcome {
    refuse_to_overwrite(file, output)?;
    let has_content = !output_file::is_stream(output) && output.metadata().is_ok_and(|metadata| metadata.len() > 0);
    if has_content && !is_flow_file(&real_path(output)) && Flow::load(output).is_err() {
        return Err(Error::file("write", output, "it holds something other than a flow; name another file").into());
    }
    let mut flow = adf::import(file, name)?;
    let folder = real_path(output).parent().map(Path::to_owned).unwrap_or_default();
    for (node, path) in bindings {
        refuse_to_overwrite(Path::new(path), output)?;
        let is_as_meant = paths::is_independent_of_folder(path);
        let path = if is_as_meant { path.clone() } else { relocate::as_written(Path::new(path), &folder) };
        adf::bind(&flow, node, &path).map_err(Failure::WrongCall)?.into_iter().try_for_each(|edit| flow.apply(edit))?;
    }
    output_file::write(output, &flow.to_text())?;
    for node in &flow.nodes {
        if let Some(problem) = adf_passthrough::problem(node) {
            stderr::say(format_args!("note: {}: a run will stop. {}", node.name, problem.text()));
        }
        match node.kind.as_str() {
            "unsupported" => {
                stderr::say(format_args!("note: {}: Flowmill cannot run this step. It is kept for export", node.name))
            }
            "source" | "sink" if bindings.iter().all(|(bound, _)| *bound != node.name) => {
                let place = node
                    .settings
                    .get("path")
                    .map_or("no file".into(), |path| format!("{path}, from the flow's folder"));
                stderr::say(format_args!("note: {0}: has {place}; --bind {0}=PATH chooses one", node.name));
            }
            _ => {}
        }
    }
    stderr::say(format_args!("Wrote {} to {}", messages::counted(flow.nodes.len() as u64, "node"), output.display()));
    Ok(())
}

pub fn export(flow: &Path, target: Target, output: Option<&Path>, settings: &Settings) -> Outcome {
    let (job, engine) = (settings.load(flow)?, settings.engine()?);
    let name = flow.file_name().unwrap_or_default().to_string_lossy();
    let exported = watched(|control| -> Outcome<_> {
        if let Some(path) = output.filter(|path| !output_file::is_stream(path)) {
            OutputGuard::check_other_output(&job, &engine.check(&job, ScanMode::Sample, control)?, path)?;
        }
        Ok(target.export(&engine, &job, name.trim_end_matches(EXTENSION), control)?)
    })?;
    exported.remarks.iter().for_each(|remark| stderr::say(format_args!("note: {remark}")));
    match output {
        Some(path) => Ok(output_file::write(path, &exported.text)?),
        None => print(exported.text.as_bytes()),
    }
}

pub fn submit(flow: &Path, master: Option<&str>, settings: &Settings) -> Outcome {
    let (job, engine) = (settings.load(flow)?, settings.engine()?);
    let script = watched(|control| Target::Spark.export(&engine, &job, "", control))?.text;
    let unwritable = |error| Error::file("write", &std::env::temp_dir(), error);
    let file = tempfile::Builder::new().prefix("flowmill-").suffix(".py").tempfile().map_err(unwritable)?;
    std::fs::write(&file, script).map_err(unwritable)?;
    let name = format!("spark-submit{}", if cfg!(windows) { ".cmd" } else { "" });
    let program =
        std::env::var_os("SPARK_HOME").map_or(name.clone().into(), |home| Path::new(&home).join("bin").join(name));
    let mut command = std::process::Command::new(program);
    let ended = command.args(master.into_iter().flat_map(|url| ["--master", url])).arg(file.path()).status();
    match ended {
        Ok(status) if status.success() => Ok(()),
        Ok(_) => Err(Error::data("the run failed on Spark; its messages are above").into()),
        Err(_) => {
            Err(Error::data("cannot start spark-submit. Install Java and pip install pyspark, or set SPARK_HOME")
                .into())
        }
    }
}

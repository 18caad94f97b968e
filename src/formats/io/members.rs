//! The members of an archive that a source names one by one.

use std::sync::Arc;

use super::archive::Member;
use super::files::InputFile;
use super::location::{partitions, pick_data, visible_members};
use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Error, Fix, Result, messages};
use crate::formats::format::Content;
use crate::formats::{Format, keys};

/// A member that can be named.
pub struct ListedMember {
    pub name: String,
    pub file: Arc<InputFile>,
    /// Whether a source that names no member reads it.
    pub is_data: bool,
}

fn as_file(member: Member) -> Arc<InputFile> {
    let partitions = partitions(member.name.as_ref());
    Arc::new(InputFile::in_archive(member, partitions))
}

/// Returns an archive's members, with its data files first.
pub fn list(archive: &Arc<InputFile>, format: Option<Format>) -> Result<Vec<ListedMember>> {
    let (data, others) = pick_data(visible_members(archive)?, |member| member.name.as_ref(), format);
    let listed = |member: Member, is_data| ListedMember { name: member.name.clone(), file: as_file(member), is_data };
    let data = data.into_iter().map(|member| listed(member, true));
    Ok(data.chain(others.into_iter().map(|member| listed(member, false))).collect())
}

/// The error for members that are named although the path does not end at an archive on disk.
pub fn not_an_archive() -> Error {
    Error::invalid("only a path that ends at a zip archive on this machine has members to choose")
        .with_fixes([Fix::new("Forget the members", keys::MEMBERS, serde_json::Value::Null)])
}

/// Replaces each archive by the members with these names, in name order. Where those are stacked, the others are
/// reported, since one of them may belong in the stack.
pub(super) fn pick(
    archives: Vec<Arc<InputFile>>,
    names: &[String],
    stats: &StatsCollector,
) -> Result<Vec<Arc<InputFile>>> {
    let mut files = Vec::new();
    for archive in archives {
        if Content::of(&archive)? != Content::Archive {
            return Err(not_an_archive());
        }
        let members = visible_members(&archive)?;
        let present = || members.iter().map(|member| member.name.as_str());
        if let Some(missing) = names.iter().find(|name| !present().any(|present| present == *name)) {
            let unknown = messages::unknown("file", missing, present());
            return Err(Error::data(format!("{} has {unknown}", archive.display_name)).in_setting(keys::MEMBERS));
        }
        for member in members {
            if names.contains(&member.name) {
                files.push(as_file(member));
            } else if names.len() > 1 {
                stats.note(NoteKind::UnreadFile, format!("{}/{} was not read", archive.display_name, member.name));
            }
        }
    }
    Ok(files)
}

//! Paths on this machine.

use std::path::{Component, Path, PathBuf};

/// The last part of a path, which is empty for a root.
pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The path with links and `..` resolved, as far as it exists.
pub fn real_path(path: &Path) -> PathBuf {
    resolved(path, &mut 40)
}

/// A link to a file that is yet to be made is followed too, while `links_left` ends any circle.
fn resolved(path: &Path, links_left: &mut u32) -> PathBuf {
    let mut real = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_else(|_| path.into()).components() {
        if part == Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(part);
        if let Ok(existing) = real.canonicalize() {
            real = existing;
        } else if let (Ok(target), 1..) = (real.read_link(), *links_left) {
            *links_left -= 1;
            real.pop();
            real = resolved(&real.join(target), links_left);
        }
    }
    real
}

//! Helpers for paths on the local disk.

use std::path::{Component, Path, PathBuf};

/// The number of dangling links that are followed in one path, which ends a cycle. Linux has the same limit.
const MAX_LINKS: u32 = 40;

/// Returns the last component of a path, which is empty for a root.
pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Returns the absolute path with symbolic links and `..` resolved. Unlike `canonicalize`, it accepts a missing file.
pub fn real_path(path: &Path) -> PathBuf {
    let mut links_left = MAX_LINKS;
    resolve(path, &mut links_left)
}

/// Resolves one component at a time, so that a link to a file that does not exist yet is followed too.
fn resolve(path: &Path, links_left: &mut u32) -> PathBuf {
    let mut real = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_else(|_| path.into()).components() {
        if part == Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(part);
        if let Ok(existing) = real.canonicalize() {
            real = existing;
        } else if *links_left > 0
            && let Ok(target) = real.read_link()
        {
            *links_left -= 1;
            real.pop();
            real = resolve(&real.join(target), links_left);
        }
    }
    real
}

//! What the window keeps between starts: recent flows, the theme, and work that was never saved.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use serde::{Deserialize, Serialize};

use crate::disk::commit::write_atomically;
use crate::flow::{Document, Flow};

const MAX_RECENT: usize = 10;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Preferences {
    pub recent: Vec<PathBuf>,
    /// `None` follows the system.
    pub is_dark: Option<bool>,
    /// For each flow, what the user has allowed it to contact.
    pub allowed: std::collections::BTreeMap<PathBuf, Vec<String>>,
}

#[derive(Serialize, Deserialize)]
pub struct Unsaved {
    pub path: Option<PathBuf>,
    pub folder: PathBuf,
    pub flow: String,
}

pub struct Store {
    pub folder: PathBuf,
    pub preferences: Preferences,
    /// The flow as it was last put by.
    kept: Option<Flow>,
    keeper: Option<(Sender<Option<Unsaved>>, JoinHandle<()>)>,
}

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        let keeper = start_keeper(&folder.join("unsaved")).ok();
        let mut preferences = read_preferences(&folder);
        preferences.recent.retain(|path| path.exists());
        Self { preferences, folder, kept: None, keeper }
    }

    /// Starts from what is on disk, since another window may have changed it. A preference that cannot be saved is no loss.
    pub fn update(&mut self, change: impl FnOnce(&mut Preferences)) {
        self.preferences = read_preferences(&self.folder);
        change(&mut self.preferences);
        _ = serde_json::to_vec_pretty(&self.preferences)
            .map(|json| write_atomically(&self.folder.join("preferences.json"), &json));
    }

    pub fn remember(&mut self, flow: &Path) {
        self.update(|preferences| {
            preferences.recent.retain(|other| other != flow);
            preferences.recent.insert(0, flow.to_owned());
            preferences.recent.truncate(MAX_RECENT);
        });
    }

    /// Puts by a copy of unsaved work, or with `None` throws the copy away.
    pub fn keep(&mut self, unsaved: Option<&Document>) {
        if self.kept.as_ref() != unsaved.map(Document::flow) {
            self.kept = unsaved.map(|document| document.flow().clone());
            let copy = unsaved.map(|it| Unsaved {
                path: it.path().map(Path::to_owned),
                folder: it.folder().into(),
                flow: it.flow().to_text(),
            });
            self.keeper.as_ref().map(|(sender, _)| sender.send(copy));
        }
    }

    /// Work left by a window that is no longer open, and the folder to remove once it has been dealt with.
    pub fn abandoned(&self) -> Option<(Unsaved, PathBuf)> {
        let folders = self.folder.join("unsaved").read_dir().ok()?.flatten().map(|entry| entry.path());
        let mut unlocked =
            folders.filter(|folder| File::open(folder.join("lock")).is_ok_and(|lock| lock.try_lock().is_ok()));
        unlocked.find_map(|folder| match fs::read(folder.join("flow.json")) {
            Ok(json) => Some((serde_json::from_slice(&json).ok()?, folder)),
            Err(_) => fs::remove_dir_all(folder).ok().and(None),
        })
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.keeper.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}

fn read_preferences(folder: &Path) -> Preferences {
    fs::read(folder.join("preferences.json"))
        .ok()
        .and_then(|json| serde_json::from_slice(&json).ok())
        .unwrap_or_default()
}

/// Writes off the interface thread, in a folder that stays locked for as long as this window lives.
fn start_keeper(all: &Path) -> std::io::Result<(Sender<Option<Unsaved>>, JoinHandle<()>)> {
    fs::create_dir_all(all)?;
    let folder = tempfile::Builder::new().prefix("window-").tempdir_in(all)?.keep();
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    let (sender, copies) = channel::<Option<Unsaved>>();
    let thread = std::thread::Builder::new().spawn(move || {
        let file = folder.join("flow.json");
        while let Ok(next) = copies.recv() {
            match copies.try_iter().last().unwrap_or(next).and_then(|copy| serde_json::to_vec(&copy).ok()) {
                Some(json) => _ = write_atomically(&file, &json),
                None => _ = fs::remove_file(&file),
            }
        }
        drop(lock);
        if !file.exists() {
            _ = fs::remove_dir_all(folder);
        }
    })?;
    Ok((sender, thread))
}

//! The members of a zip archive, unpacked as they are read.

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use bytesize::ByteSize;
use zip::ZipArchive;

use super::files::InputFile;
use super::input::Reader;
use crate::diagnostics::Result;
use crate::disk::scratch::Scratch;

/// The guard against zip bombs: an archive may unpack to this much, plus `MAX_RATIO` times its own size. Tables
/// compress by a factor of 5 to 50.
const UNPACKED_ALLOWANCE: u64 = 256 << 20;
const MAX_RATIO: u64 = 200;

const BLOCK_BYTES: u64 = 1 << 20;

/// A file in a zip archive.
pub struct Member {
    pub archive: Arc<InputFile>,
    /// Its path in the archive, with `/` between the folders.
    pub name: String,
    /// Its size once it is unpacked.
    pub bytes: u64,
    index: usize,
    zip: ZipArchive<SharedFile>,
    unpacked: Mutex<Option<Scratch>>,
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        (&self.archive, self.index) == (&other.archive, other.index)
    }
}

impl Eq for Member {}

impl Hash for Member {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.archive, self.index).hash(state);
    }
}

impl std::fmt::Debug for Member {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_tuple("Member").field(&self.archive).field(&self.index).finish()
    }
}

fn open(file: &InputFile) -> io::Result<ZipArchive<SharedFile>> {
    let file = Arc::new(Mutex::new(BufReader::new(file.open_seekable()?)));
    Ok(ZipArchive::new(SharedFile { file, position: 0 })?)
}

/// Returns whether a zip archive is really a workbook.
pub fn is_workbook(file: &InputFile) -> bool {
    let parts = ["xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"];
    open(file).is_ok_and(|zip| parts.iter().any(|part| zip.index_for_name(part).is_some()))
}

/// Fails if the sizes that an archive declares add up to more than the limit. Unpacking checks that no member is larger
/// than it declares.
pub fn check_size<R: Read + Seek>(zip: &ZipArchive<R>, file: &InputFile) -> Result<()> {
    let mut total: u64 = 0;
    for index in 0..zip.len() {
        total = total.saturating_add(zip.by_index_data(index).map_err(|error| file.unreadable(error))?.size());
    }
    if total <= UNPACKED_ALLOWANCE + file.bytes.saturating_mul(MAX_RATIO) {
        return Ok(());
    }
    let size = ByteSize(total).display().si();
    let reason = format!("it unpacks to {size}, and the limit is 256 MB plus {MAX_RATIO} times an archive's size");
    Err(file.invalid(reason).with_hint("Unpack it first"))
}

/// Returns the files in an archive, in name order.
pub fn members(archive: &Arc<InputFile>) -> Result<Vec<Member>> {
    let zip = open(archive).map_err(|error| archive.unreadable(error))?;
    check_size(&zip, archive)?;
    if zip.has_duplicate_names() {
        return Err(archive.invalid("it holds two files of one name"));
    }
    let mut members = Vec::new();
    for index in 0..zip.len() {
        let entry = zip.by_index_data(index).map_err(|error| archive.unreadable(error))?;
        if entry.is_dir() {
            continue;
        }
        let name = entry.name().map_err(|error| archive.unreadable(error))?.replace('\\', "/");
        members.push(Member {
            archive: archive.clone(),
            name: name.trim_start_matches("./").trim_start_matches('/').to_owned(),
            bytes: entry.size(),
            index,
            zip: zip.clone(),
            unpacked: Mutex::new(None),
        });
    }
    members.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(members)
}

impl Member {
    /// Opens the member for sequential reading. The library's reader borrows its archive, so a thread owns both and
    /// sends the bytes over a channel.
    pub fn stream(&self) -> io::Result<Reader> {
        let mut zip = self.zip.clone();
        let index = self.index;
        let size = self.bytes;
        let (sender, blocks) = mpsc::sync_channel(2);
        std::thread::Builder::new().spawn(move || {
            let outcome = unpack(&mut zip, index, size, |block| sender.send(Ok(block)).is_ok());
            // An empty block marks the end, so that a thread that died is not mistaken for the end.
            _ = sender.send(outcome.map(|()| vec![]));
        })?;
        Ok(Box::new(BlockReader { blocks, current: Cursor::default(), has_ended: false }))
    }

    /// Opens a copy in the temporary folder, which lasts as long as the member.
    pub fn unpacked(&self) -> io::Result<File> {
        const NAME: &str = "member";
        let mut unpacked = self.unpacked.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(folder) = &*unpacked {
            return File::open(folder.path().join(NAME));
        }
        let folder = Scratch::inside(&std::env::temp_dir())?;
        io::copy(&mut self.stream()?, &mut File::create_new(folder.path().join(NAME))?)?;
        File::open(unpacked.insert(folder).path().join(NAME))
    }
}

/// Passes a member's bytes to `send`, block by block, until that returns false.
fn unpack(zip: &mut ZipArchive<SharedFile>, index: usize, size: u64, send: impl Fn(Vec<u8>) -> bool) -> io::Result<()> {
    let mut entry = zip.by_index(index)?;
    let mut total = 0;
    loop {
        let mut block = Vec::with_capacity(size.min(BLOCK_BYTES) as usize);
        total += entry.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)? as u64;
        if total > size {
            return Err(io::Error::other("it unpacks to more than the archive says"));
        }
        if block.is_empty() || !send(block) {
            return Ok(());
        }
    }
}

/// Reads the blocks that [`unpack`] sends.
struct BlockReader {
    blocks: mpsc::Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Read for BlockReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.has_ended && self.current.position() == self.current.get_ref().len() as u64 {
            let block = self.blocks.recv().map_err(|_| io::Error::other("it cannot be unpacked"))??;
            self.has_ended = block.is_empty();
            self.current = Cursor::new(block);
        }
        self.current.read(buffer)
    }
}

/// An open file of which each clone has its own position, so that the archive's directory is read only once.
#[derive(Clone)]
struct SharedFile {
    file: Arc<Mutex<BufReader<File>>>,
    position: u64,
}

impl SharedFile {
    fn at_position<T>(&mut self, work: impl FnOnce(&mut BufReader<File>) -> io::Result<T>) -> io::Result<T> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        if file.stream_position()? != self.position {
            file.seek(SeekFrom::Start(self.position))?;
        }
        let result = work(&mut file)?;
        self.position = file.stream_position()?;
        Ok(result)
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.at_position(|file| file.read(buffer))
    }
}

impl Seek for SharedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.at_position(|file| file.seek(to))
    }
}

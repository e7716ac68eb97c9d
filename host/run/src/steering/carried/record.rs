//! The file in which one run keeps its carried values.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use diffwarden_judge::CarriedValue;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;

use super::document::Document;

pub struct Record(pub PathBuf);

impl Record {
    /// The empty file whose presence proves that diffwarden wrote this text to this record. It lies in the user's
    /// cache, where a repository cannot write. None without a cache.
    fn receipt(&self, text: &str) -> Option<PathBuf> {
        let name = self.0.file_name()?.display();
        Some(files::private_cache("receipts")?.join(files::sha256(format!("{name} {text}").as_bytes())))
    }

    /// The document, and its receipt if it has one. None if the file is gone.
    fn read(&self) -> Result<Option<(Document, Option<PathBuf>)>> {
        let text = match files::read_text(&self.0, 256 * files::MIB) {
            Err(_) if !self.0.exists() => return Ok(None),
            text => text?,
        };
        let document = Document::parse(&text).map_err(|cause| self.damaged(&cause))?;
        Ok(Some((document, self.receipt(&text).filter(|receipt| receipt.exists()))))
    }

    pub fn values(&self) -> Result<Vec<CarriedValue>> {
        let Some((document, receipt)) = self.read()? else { return Ok(Vec::new()) };
        document.into_values(receipt.is_some()).map_err(|cause| self.damaged(&cause))
    }

    fn damaged(&self, cause: &str) -> Failure {
        let remedy =
            "It holds the values of a replacement that stopped halfway. Restore it, or delete it to go without them.";
        Failure::new(format!("cannot read it: {cause}"), remedy).at(self.0.display())
    }

    /// Returns the file, which marks its run as under way until it is dropped.
    pub fn create(&self, document: &Document) -> Result<File> {
        let unwritable = |error| files::unwritable(error).at(self.0.display());
        self.0.parent().into_iter().try_for_each(fs::create_dir_all).map_err(unwritable)?;
        self.write(document, true)?;
        let file = File::open(&self.0).map_err(unwritable)?;
        // Some file systems have no locks. The record is still good there.
        file.lock().ok();
        Ok(file)
    }

    pub fn is_under_way(&self) -> bool {
        File::open(&self.0).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn write(&self, document: &Document, with_receipt: bool) -> Result<()> {
        let text = document.to_text();
        // Without a receipt the values still count, as the repository's.
        if let Some(receipt) = self.receipt(&text).filter(|_| with_receipt) {
            files::write(&receipt, b"").ok();
        }
        files::write(&self.0, text.as_bytes())
    }

    /// Drops the values at all other addresses, and the file with the last of them.
    pub fn retain(&self, is_kept: impl Fn(&str) -> bool) -> Result<()> {
        let Some((mut document, receipt)) = self.read()? else { return Ok(()) };
        let count = document.values.len();
        document.values.retain(|entry| is_kept(&entry.address));
        match document.values.len() {
            0 => fs::remove_file(&self.0).map_err(|error| files::unwritable(error).at(self.0.display()))?,
            left if left < count => self.write(&document, receipt.is_some())?,
            _ => return Ok(()),
        }
        // Otherwise a copy of the old record would still count as proven.
        if let Some(receipt) = receipt {
            fs::remove_file(receipt).ok();
        }
        Ok(())
    }
}

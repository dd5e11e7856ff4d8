//! Opens a file, on disk or built in.

use std::path::Path;

use super::encoding;
use super::error::InputError;
use super::file::{Folder, SourceFile};

impl SourceFile {
    pub(crate) fn open(path: &Path) -> Result<Self, InputError> {
        let text = encoding::read_text(path)?;
        let folder = Folder::Disk(path.parent().unwrap_or(path).into());
        Ok(Self { name: path.display().to_string(), text, folder, base: None })
    }
}

impl Folder {
    pub(crate) fn open(&self, name: &str) -> Result<SourceFile, InputError> {
        let dir = match self {
            Self::BuiltIn(dir) => dir,
            Self::Disk(dir) => return SourceFile::open(&dir.join(name)),
        };
        let path = dir.path().join(name);
        let text = dir.get_file(&path).and_then(|file| file.contents_utf8());
        let text = text.ok_or_else(|| InputError::new(format!("there is no file `{name}`")))?;
        let name = format!("harness/{}", path.display());
        Ok(SourceFile { name, text: text.into(), folder: self.clone(), base: None })
    }
}

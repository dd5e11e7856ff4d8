//! The text of a target, scenario or template file, and where it came from.

use std::path::PathBuf;

use include_dir::Dir;

#[derive(Debug, Default)]
pub(crate) struct SourceFile {
    /// What errors call it.
    pub(crate) name: String,
    pub(crate) text: String,
    /// Where the files that it names are looked up.
    pub(crate) folder: Folder,
}

#[derive(Clone, Debug)]
pub(crate) enum Folder {
    BuiltIn(&'static Dir<'static>),
    Disk(PathBuf),
}

impl Default for Folder {
    /// The current directory.
    fn default() -> Self {
        Self::Disk(PathBuf::new())
    }
}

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
    /// If it comes from a target that another extends: that target's folder.
    pub(crate) base: Option<Folder>,
}

impl SourceFile {
    pub(crate) fn inherited_from(self, base: &Folder) -> Self {
        Self { base: Some(base.clone()), ..self }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Folder {
    BuiltIn(&'static Dir<'static>),
    Disk(PathBuf),
}

impl Folder {
    /// Its absolute path, as `{{ here }}` gives it. A built-in folder has none.
    pub(crate) fn path(&self) -> String {
        let path = match self {
            Self::Disk(folder) => std::path::absolute(folder.join(".")).unwrap_or_default(),
            Self::BuiltIn(_) => PathBuf::new(),
        };
        path.components().collect::<PathBuf>().to_string_lossy().into()
    }
}

impl Default for Folder {
    /// The current directory.
    fn default() -> Self {
        Self::Disk(PathBuf::new())
    }
}

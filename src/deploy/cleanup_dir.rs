//! Gives the clean-up a directory to run in, even if the run's has been renamed, emptied or
//! deleted.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::directory::{LOGS, path_of, private_folder};
use crate::action::command::write_file;

/// A larger file is no script or configuration.
const FILE_LIMIT: u64 = 16 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CleanupDir {
    /// Where the run directory was made.
    path: PathBuf,
    id: (u64, u64),
    /// It follows a rename. The guardian has none.
    #[serde(skip)]
    handle: Option<Rc<File>>,
    /// The text and mode of the files that the commands may need, by their relative paths.
    copies: BTreeMap<PathBuf, (String, u32)>,
}

impl CleanupDir {
    pub(super) fn new(path: &Path) -> io::Result<Self> {
        let handle = File::open(path)?;
        let id = id(&handle.metadata()?);
        Ok(Self { path: path.into(), id, handle: Some(handle.into()), copies: BTreeMap::new() })
    }

    /// Copies the text files among `names` as they are now, and says whether that is news.
    /// A file that the set-up has removed must stay removed: it may be a marker.
    pub(super) fn save<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> bool {
        let copy = |name| {
            let path = self.path.join(name);
            let inside = path.strip_prefix(&self.path).ok()?;
            let file = path.metadata().ok().filter(|it| it.is_file() && it.len() <= FILE_LIMIT)?;
            let text = crate::config::file::is_inside(inside).then(|| fs::read_to_string(&path))?;
            Some((inside.to_owned(), (text.ok()?, file.mode())))
        };
        let copies = names.filter_map(copy).collect();
        let has_changed = copies != self.copies && self.path.join(LOGS).exists();
        if has_changed {
            self.copies = copies;
        }
        has_changed
    }

    /// Where the run directory is now, unless it has lost its contents.
    pub(super) fn find(&self) -> Option<PathBuf> {
        let is_ours = |path: &PathBuf| path.metadata().is_ok_and(|dir| id(&dir) == self.id);
        let renamed = self.handle.as_deref().and_then(|handle| path_of(handle).read_link().ok());
        let dir = [self.path.clone()].into_iter().chain(renamed).find(is_ours)?;
        let has = |name: &Path| dir.join(name).exists();
        (has(LOGS.as_ref()) || self.copies.keys().all(|name| has(name))).then_some(dir)
    }

    /// A temporary directory with the copies.
    pub(super) fn substitute(&self) -> io::Result<TempDir> {
        // The folder for temporary files may have gone with the run directory.
        let make = |parent: &Path| private_folder("resverify-cleanup-", parent);
        let dir = make(&std::env::temp_dir()).or_else(|_| make("/tmp".as_ref()))?;
        fs::create_dir(dir.path().join(LOGS))?;
        for (name, (text, mode)) in &self.copies {
            let path = dir.path().join(name);
            write_file(&path, &self.redirect(text, dir.path()))?;
            fs::set_permissions(path, Permissions::from_mode(*mode))?;
        }
        Ok(dir)
    }

    /// Makes the files of a directory that was renamed to `dir` name its new path.
    pub(super) fn redirect_files(&self, dir: &Path) {
        for path in self.copies.keys().filter(|_| dir != self.path).map(|name| dir.join(name)) {
            if let Ok(old) = fs::read_to_string(&path)
                && let new = self.redirect(&old, dir)
                && new != old
            {
                // If the file is needed, the command that needs it fails.
                let _ = fs::write(path, new);
            }
        }
    }

    /// `text`, with `dir` wherever it names the run directory.
    pub(super) fn redirect(&self, text: &str, dir: &Path) -> String {
        let is_plain = |c: char| c.is_alphanumeric() || "/._-+@".contains(c);
        let (old, new) = (self.path.to_string_lossy(), dir.to_string_lossy());
        // The text may be a script, in which a space or a quote would make other paths of it.
        if !new.chars().all(is_plain) {
            return match text.strip_prefix(&*old) {
                Some(rest)
                    if rest.chars().all(is_plain) && (rest.is_empty() || rest.starts_with('/')) =>
                {
                    format!("{new}{rest}")
                }
                _ => text.into(),
            };
        }
        let (mut result, mut done) = (String::new(), 0);
        for (start, _) in text.match_indices(&*old) {
            let end = start + old.len();
            let is_longer_path = text[..start].ends_with(|c| c != '/' && c != '@' && is_plain(c))
                || text[end..].starts_with(|c| c != '/' && is_plain(c));
            if !is_longer_path {
                result.extend([&text[done..start], &new]);
                done = end;
            }
        }
        result + &text[done..]
    }
}

fn id(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_directory_itself_is_redirected_and_never_into_two_words() {
        let dir = CleanupDir { path: "/a/run".into(), id: (0, 0), handle: None, copies: [].into() };
        for (text, new, right) in [
            ("cd /a/run; rm '/a/run/x' --f=/a/run", "/b", "cd /b; rm '/b/x' --f=/b"),
            ("rm /a/run-state /a/run2/x /c/a/run", "/b", "rm /a/run-state /a/run2/x /c/a/run"),
            ("rm -r /a/run/x", "/b c", "rm -r /a/run/x"),
            ("/a/run/x", "/b c", "/b c/x"),
        ] {
            assert_eq!(dir.redirect(text, new.as_ref()), right);
        }
    }
}

//! Where a value was written.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::rc::Rc;

use super::file::{Folder, SourceFile};

/// A span of a file. The default is no place, which a value has that a program made.
///
/// All places are equal, so that values compare by what they say and not by where they stand.
#[derive(Clone, Default)]
pub(crate) struct Place {
    file: Option<Rc<SourceFile>>,
    pub(super) span: Range<usize>,
}

/// A value, and where it was written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct At<T> {
    pub(crate) value: T,
    pub(crate) place: Place,
}

impl Place {
    pub(crate) fn start_of(file: SourceFile) -> Self {
        Self { file: Some(Rc::new(file)), span: 0..0 }
    }

    /// Another span of the same file.
    pub(super) fn with_span(&self, span: Range<usize>) -> Self {
        Self { file: self.file.clone(), span }
    }

    pub(crate) fn file(&self) -> Option<&SourceFile> {
        self.file.as_deref()
    }

    /// Where a file that is named here is looked up.
    pub(crate) fn folder(&self) -> Folder {
        self.file().map(|file| file.folder.clone()).unwrap_or_default()
    }

    pub(super) fn file_text(&self) -> &str {
        self.file().map_or("", |file| &file.text)
    }

    /// The value as it was typed.
    pub(super) fn text(&self) -> &str {
        self.file_text().get(self.span.clone()).unwrap_or_default()
    }

    /// The text between the start of the line and the value.
    pub(super) fn line_before(&self) -> &str {
        let before = self.file_text().get(..self.span.start).unwrap_or_default();
        before.rsplit('\n').next().unwrap_or_default()
    }

    /// The place of `range` in `value`, where `value` is the string, or the whole file, at `self`.
    pub(crate) fn part(&self, value: &str, range: Range<usize>) -> Self {
        let typed = if self.span.is_empty() { self.file_text() } else { self.text() };
        // A string with escapes differs from what was typed, so look for the part alone.
        let search = || {
            let part = value.get(range.clone()).filter(|part| !part.is_empty())?;
            let earlier = value[..range.start].matches(part).count();
            Some(typed.match_indices(part).nth(earlier)?.0)
        };
        let Some(offset) = typed.find(value).map(|start| start + range.start).or_else(search)
        else {
            return self.clone();
        };
        let start = self.span.start + offset;
        self.with_span(start..start + range.len())
    }
}

impl PartialEq for Place {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Place {}

impl Hash for Place {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{:?}", self.file().map_or("", |file| &file.name), self.span)
    }
}

impl<T> From<T> for At<T> {
    fn from(value: T) -> Self {
        Self { value, place: Place::default() }
    }
}

impl From<&str> for At<String> {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

//! Finds targets and scenarios, among the built-in ones or on disk.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use crate::config::extends;
use crate::config::scenario::{Scenario, generic};
use crate::config::target::Target;
use crate::source::{Folder, FromNode, InputError, Node, SourceFile};

static BUILT_IN: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/harness");

const TARGET_FILE: &str = "target.toml";
/// Only a circle of `extends` is longer.
const MOST_BASES: usize = 32;
const SCENARIOS: &str = "scenarios";
pub(crate) const DEFAULT_SCENARIO: &str = "default";

/// The names of the scenarios in a target's `folder`.
fn scenarios_in(folder: &Folder) -> Vec<String> {
    let paths: Vec<PathBuf> = match folder {
        Folder::BuiltIn(dir) => {
            let files = dir.get_dir(dir.path().join(SCENARIOS)).into_iter().flat_map(Dir::files);
            files.map(|file| file.path().into()).collect()
        }
        Folder::Disk(dir) => {
            let entries = dir.join(SCENARIOS).read_dir().into_iter().flatten().flatten();
            entries.map(|entry| entry.path()).collect()
        }
    };
    let is_toml = |path: &&PathBuf| path.extension().is_some_and(|extension| extension == "toml");
    paths.iter().filter(is_toml).map(|path| stem(path)).collect()
}

pub(crate) fn built_in_targets() -> impl Iterator<Item = &'static str> {
    BUILT_IN.dirs().filter_map(|dir| dir.path().to_str())
}

/// Every file of a built-in target, with its path in the target's folder.
pub(crate) fn built_in_files(
    name: &str,
) -> Result<Vec<(&'static Path, &'static [u8])>, InputError> {
    let top =
        built_in(name).ok_or_else(|| InputError::unknown("target", name, built_in_targets()))?;
    let (mut files, mut folders) = (Vec::new(), vec![top]);
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        for file in folder.files() {
            files.push((file.path().strip_prefix(name).unwrap_or(file.path()), file.contents()));
        }
    }
    Ok(files)
}

fn built_in(name: &str) -> Option<&'static Dir<'static>> {
    BUILT_IN.dirs().find(|dir| dir.path().as_os_str() == name)
}

/// Loads a built-in target by its name, or any other by the path of its file or folder.
pub(crate) fn target(name_or_path: &str) -> Result<Target, InputError> {
    let (name, file) = open_target(name_or_path, Path::new(""))?;
    Target::parse(&name, file)
}

/// A target's name and file. A path is taken from the folder `from`.
fn open_target(name_or_path: &str, from: &Path) -> Result<(String, SourceFile), InputError> {
    if let Some(dir) = built_in(name_or_path) {
        return Ok((name_or_path.into(), Folder::BuiltIn(dir).open(TARGET_FILE)?));
    }
    let path = from.join(name_or_path);
    if !path.exists() && !is_path(name_or_path) {
        return Err(InputError::unknown("target", name_or_path, built_in_targets()));
    }
    let file = if path.is_dir() { path.join(TARGET_FILE) } else { path };
    let whole = std::path::absolute(&file).unwrap_or_else(|_| file.clone());
    let name = match whole.parent().and_then(Path::file_name) {
        Some(folder) if file.ends_with(TARGET_FILE) => folder.to_string_lossy().into(),
        _ => stem(&file),
    };
    Ok((name, SourceFile::open(&file)?))
}

/// A target's `document` laid over all that it extends, and the folders of those whose scenarios it
/// inherits.
pub(super) fn with_bases(document: Node) -> Result<(Node, Vec<Folder>), InputError> {
    let (mut chain, mut folders) = (vec![document], Vec::new());
    while let Some(extends) = chain.last().and_then(|document| document.get("extends")) {
        let from = match extends.place.folder() {
            Folder::Disk(folder) => folder,
            Folder::BuiltIn(_) => PathBuf::new(),
        };
        let (_, file) =
            open_target(extends.as_str()?, &from).map_err(|it| it.at(&extends.place))?;
        if folders.len() == MOST_BASES {
            let error = extends.place.error("this target would extend itself");
            return Err(error.hint("take one `extends` out of this circle"));
        }
        let folder = file.folder.clone();
        chain.push(Node::parse(file.inherited_from(&folder), Target::KEYS)?);
        folders.push(folder);
    }
    let inherits =
        |it: &Node| it.get("inherit_scenarios").is_none_or(|it| it.read().unwrap_or(true));
    folders.truncate(chain.iter().take_while(|document| inherits(document)).count());
    let first = chain.pop().unwrap_or_default();
    Ok((chain.into_iter().rev().try_fold(first, extends::merge)?, folders))
}

/// The names of the target's scenarios, the default one first.
pub(crate) fn scenario_names(target: &Target) -> Vec<String> {
    let folders = [target.place.folder()].into_iter().chain(target.bases.iter().cloned());
    let mut own: BTreeSet<_> = folders.flat_map(|folder| scenarios_in(&folder)).collect();
    let can_be_made = |name: &&str| matches!(generic::scenario(target, name), Some(Ok(_)));
    own.extend(generic::NAMES.into_iter().filter(can_be_made).map(String::from));
    let own = own.into_iter().filter(|name| name != DEFAULT_SCENARIO);
    [DEFAULT_SCENARIO.into()].into_iter().chain(own).collect()
}

/// Loads one of the target's scenarios by its name, or any by its path.
pub(crate) fn scenario(target: &Target, name_or_path: &str) -> Result<Scenario, InputError> {
    let has_it = |folder: &&Folder| scenarios_in(folder).iter().any(|name| name == name_or_path);
    let (own, file) = (target.place.folder(), format!("{SCENARIOS}/{name_or_path}.toml"));
    if is_path(name_or_path) {
        let path = Path::new(name_or_path);
        Scenario::parse(&stem(path), SourceFile::open(path)?)
    } else if has_it(&&own) {
        Scenario::parse(name_or_path, own.open(&file)?)
    } else if let Some(base) = target.bases.iter().find(has_it) {
        Scenario::parse(name_or_path, base.open(&file)?.inherited_from(base))
    } else if name_or_path == DEFAULT_SCENARIO {
        let (name, text) = ("the default scenario".into(), include_str!("default_scenario.toml"));
        Scenario::parse(
            name_or_path,
            SourceFile { name, text: text.into(), ..SourceFile::default() },
        )
    } else {
        let unknown = || Err(InputError::unknown("scenario", name_or_path, scenario_names(target)));
        generic::scenario(target, name_or_path).unwrap_or_else(unknown)
    }
}

pub(crate) fn is_path(name: &str) -> bool {
    name.contains('/') || name.ends_with(".toml")
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

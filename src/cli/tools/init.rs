//! `resverify init`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::cli::output::show_lines;
use crate::config::catalog;
use crate::source::InputError;
use crate::verdict::lines::shell_words;

const STARTER: [(&str, &[u8]); 3] = [
    ("target.toml", include_bytes!("starter/target.toml")),
    ("system.sh", include_bytes!("starter/system.sh")),
    ("scenarios/restart.toml", include_bytes!("starter/scenarios/restart.toml")),
];

pub(super) fn main(dir: &Path, from: Option<&str>) -> Result<u8, InputError> {
    let files = match from {
        Some(name) => catalog::built_in_files(name)?,
        None => STARTER.map(|(name, contents)| (Path::new(name), contents)).into(),
    };
    let files: Vec<_> = files.iter().map(|(name, contents)| (dir.join(name), *contents)).collect();
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        let error = InputError::new(format!("{} exists already", path.display()));
        return Err(error.hint("nothing was written; choose another folder"));
    }
    write_all(&files)?;

    // A bare name could be that of a built-in target, or look like an option.
    let path = if dir.is_absolute() || dir.starts_with(".") || dir.starts_with("..") {
        dir.into()
    } else {
        Path::new(".").join(dir)
    };
    let path = shell_words(&[path.to_string_lossy()]);
    let next = match from {
        Some(_) => [
            ("See what it lacks here", format!("doctor {path}")),
            ("See its variables", format!("list {path}")),
            ("Run it", format!("-t {path}")),
        ],
        None => [
            ("Run it", format!("-t {path}")),
            ("See it fail", format!("-t {path} --set bug=true")),
            ("Run its scenario", format!("-t {path} -s restart")),
        ],
    };
    let mut lines: Vec<_> =
        files.iter().map(|(path, _)| format!("wrote {}", path.display())).collect();
    lines.push(String::new());
    let width = next.iter().map(|(what, _)| what.len() + 1).max().unwrap_or_default();
    for (what, arguments) in next {
        lines.push(format!("{:width$}  resverify {arguments}", format!("{what}:")));
    }
    Ok(show_lines(&lines))
}

/// Writes all of the files, or leaves none of them.
fn write_all(files: &[(PathBuf, &[u8])]) -> Result<(), InputError> {
    let mut made = Vec::new();
    for (path, contents) in files {
        let mut write = || -> io::Result<()> {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = File::create_new(path)?;
            made.push(path);
            file.write_all(contents)
        };
        if let Err(error) = write() {
            made.iter().for_each(|path| drop(fs::remove_file(path)));
            let error = InputError::new(format!("cannot write {}: {error}", path.display()));
            return Err(error.hint("choose another folder"));
        }
    }
    Ok(())
}

//! Tells a log's rotated predecessor from another log that is written beside it.

use std::fs;
use std::path::Path;

use super::copies::{generation, is_rotated_name};

/// Whether two files, which a pass read in this order, are parts of one log.
pub(crate) fn is_same_log(earlier: &Path, later: &Path) -> bool {
    if earlier == later {
        return true;
    }
    if earlier.parent() != later.parent() || words(earlier) != words(later) {
        return false;
    }
    let are_generations = generation(earlier).and(generation(later)).is_some()
        && earlier.file_stem() == later.file_stem();
    are_generations || is_rotated_name(earlier, later) || ended_before(earlier, later)
}

/// The words of a file's name, less the numbers, dates and endings that rotation adds.
fn words(path: &Path) -> Vec<String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let words = name.split(|c: char| !c.is_alphabetic());
    words.filter(|word| !["", "T", "Z", "old", "bak"].contains(word)).map(Into::into).collect()
}

/// `app-1.log` and `app-2.log` are one log only if the first was last written before the second
/// was created.
fn ended_before(earlier: &Path, later: &Path) -> bool {
    let ended = fs::metadata(earlier).and_then(|file| file.modified());
    let made = fs::metadata(later).and_then(|file| file.created());
    matches!((ended, made), (Ok(ended), Ok(made)) if ended <= made)
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn numbered_files_are_one_log_only_if_they_took_turns() {
        let dir = tempfile::tempdir().unwrap();
        let [first, second] = ["app-1.log", "app-2.log"].map(|name| dir.path().join(name));
        let file = fs::File::create(&first).unwrap();
        fs::write(&second, "").unwrap();
        let has_creation_times = fs::metadata(&second).unwrap().created().is_ok();
        assert_eq!(is_same_log(&first, &second), has_creation_times);
        file.set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
        assert!(!is_same_log(&first, &second));
    }
}

//! Lines that one pass finds in two logs may have been written in either order.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::Shows;
use crate::follow::is_same_log;
use crate::verdict::Text;
use crate::verdict::compare::Comparison;
use crate::verdict::event::Shown;

/// A worker, a resource, and whether the lines are from before the mark.
type Key = (Text, Text, bool);

/// What each log has said last of each cell, in the pass that is under way.
#[derive(Default)]
pub(super) struct LogConflicts(HashMap<Key, Vec<(Rc<Path>, Shown)>>);

impl LogConflicts {
    /// Takes a line of `file`, and makes a conflict of each value that another log contradicts.
    ///
    /// Modification times cannot settle it: any later line moves them, whatever it is about.
    pub(super) fn add_line(
        &mut self,
        (file, before_mark): (&Rc<Path>, bool),
        worker: &Text,
        shows: &mut Shows,
        comparison: &Comparison,
    ) {
        for (resource, shown) in shows {
            let logs = self.0.entry((worker.clone(), resource.clone(), before_mark)).or_default();
            logs.retain(|(earlier, _)| !is_same_log(earlier, file));
            let agrees = |other: &Shown| match (other, &*shown) {
                (Shown::Value(one), Shown::Value(other)) if one != other => {
                    let number = |value| comparison.observed(resource, value);
                    number(one).is_some_and(|one| Some(one) == number(other))
                }
                (one, other) => one == other,
            };
            let is_agreed = logs.iter().all(|(_, other)| agrees(other));
            logs.push((file.clone(), shown.clone()));
            if !is_agreed {
                *shown = conflict(logs.iter().map(|(_, shown)| shown));
            }
        }
    }
}

/// An absence is listed as an empty value.
fn conflict<'a>(all: impl Iterator<Item = &'a Shown>) -> Shown {
    let values = all.flat_map(|shown| match shown {
        Shown::Value(value) => vec![value.clone()],
        Shown::Conflict(values) => values.clone(),
        Shown::Absent | Shown::Unknown => vec!["".into()],
    });
    Shown::Conflict(values.collect::<indexmap::IndexSet<_>>().into_iter().take(8).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What stands after one pass over `lines`, each a file and a value, with `-` for a removal.
    fn after(lines: &[(&str, &str)]) -> String {
        let (mut conflicts, mut shows) = (LogConflicts::default(), Shows::default());
        for (file, value) in lines {
            let shown = if *value == "-" { Shown::Absent } else { Shown::Value((*value).into()) };
            shows.insert("mem".into(), shown);
            let file = Path::new(file).into();
            conflicts.add_line((&file, false), &"w".into(), &mut shows, &Comparison::default());
        }
        match &shows[0] {
            Shown::Value(value) => value.to_string(),
            Shown::Conflict(values) => values.join("|"),
            _ => "-".into(),
        }
    }

    #[test]
    fn logs_that_end_on_different_values_conflict() {
        for other in ["out.log", "app-err.log", "old/app.log"] {
            assert_eq!(after(&[(other, "9"), ("app.log", "8")]), "9|8");
        }
        assert_eq!(after(&[("a", "-"), ("b", "8")]), "|8");
        assert_eq!(after(&[("a", "8"), ("b", "-")]), "8|");
        assert_eq!(after(&[("a", "x"), ("b", "y")]), "x|y");
        assert_eq!(after(&[("a", "9"), ("b", "8"), ("c", "8")]), "9|8");
    }

    #[test]
    fn logs_that_end_on_one_value_agree() {
        assert_eq!(after(&[("a", "9"), ("a", "8"), ("b", "7"), ("b", "8")]), "8");
        assert_eq!(after(&[("a", "8"), ("b", "8.0")]), "8.0");
    }

    #[test]
    fn a_log_follows_its_rotated_predecessors() {
        for old in ["app.log", "app.log.1", "app.log.old", "app-2025-01-31T10.log"] {
            assert_eq!(after(&[(old, "9"), ("app.log", "8")]), "8");
        }
        assert_eq!(after(&[("app.log.2", "9"), ("app.log.1", "8")]), "8");
    }
}

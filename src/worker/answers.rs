//! Reads from the reply to an injection which names were accepted and which rejected.

use std::collections::HashSet;
use std::rc::Rc;

use indexmap::IndexMap;
use regex::Regex;

use crate::action::reply::{Reply, ReplyKind, has_match};
use crate::config::action::Patterns;
use crate::config::extract::has_group;
use crate::verdict::{Micros, Text};

type Compiled = Patterns<Rc<Regex>>;

#[derive(Default)]
pub(super) struct Answers {
    /// With the system's reasons.
    pub(super) rejected: IndexMap<Text, String>,
    pub(super) unanswered: Vec<Text>,
    /// When the first action that carried each name was sent.
    pub(super) sent: IndexMap<Text, Micros>,
}

impl Answers {
    /// A pattern with a group `resource` answers for one name; any other, for all `names`.
    pub(super) fn read(reply: &Reply, patterns: &Compiled, names: &[Text]) -> Self {
        let text = reply.all();
        let mut reasons = IndexMap::new();
        for groups in
            per_name(&patterns.refused).into_iter().flat_map(|refused| refused.captures_iter(&text))
        {
            reasons
                .entry(groups.name("resource").map(|name| name.as_str()))
                .or_insert_with(|| reply.reason(&text, &groups));
        }
        let accepted: Option<HashSet<_>> =
            per_name(&patterns.ok).map(|ok| named(ok, &text).collect());
        let kind = reply.kind(patterns);
        let for_all = match &kind {
            ReplyKind::Refused(reason) if per_name(&patterns.refused).is_none() => Some(reason),
            _ => reasons.get(&None),
        };

        let mut answers = Self::default();
        for name in names {
            let is_accepted = match (&accepted, &kind) {
                (_, ReplyKind::Fatal(_)) => false,
                (Some(accepted), _) => accepted.contains(&**name),
                // Only others were refused, by name.
                (None, ReplyKind::Refused(_)) => reply.failure().is_none(),
                (None, kind) => *kind == ReplyKind::Good,
            };
            match reasons.get(&Some(&**name)).or(for_all) {
                Some(reason) => drop(answers.rejected.insert(name.clone(), reason.clone())),
                None if is_accepted => {}
                None => answers.unanswered.push(name.clone()),
            }
        }
        answers
    }
}

/// Tells of each batch of lines whether all `names` now have their answer.
pub(super) fn completion<'a>(
    patterns: &'a Compiled,
    names: &'a [Text],
) -> impl FnMut(&str) -> bool + 'a {
    let mut waiting: HashSet<&str> = names.iter().map(|name| &**name).collect();
    move |lines| {
        let ends_it = |pattern: &Rc<Regex>| {
            if !has_group(pattern, "resource") {
                return has_match(lines, pattern);
            }
            for name in named(pattern, lines) {
                waiting.remove(name);
            }
            waiting.is_empty()
        };
        patterns.all().any(ends_it)
    }
}

fn per_name(pattern: &Option<Rc<Regex>>) -> Option<&Regex> {
    pattern.as_deref().filter(|pattern| has_group(pattern, "resource"))
}

fn named<'a>(pattern: &'a Regex, text: &'a str) -> impl Iterator<Item = &'a str> {
    pattern.captures_iter(text).filter_map(|groups| Some(groups.name("resource")?.as_str()))
}

//! Reads the reply to a component's `version`.

use super::call::Call;
use crate::config::action::Action;
use crate::template::scope::Scope;

/// The group of `ok` that is the version itself. The other groups become variables.
const VERSION: &str = "version";

/// The version in `reply`, and `scope` with the other groups. `call` is the filled-in `action`.
pub(crate) fn read_version<'r>(
    action: &Action,
    call: &Call,
    reply: &'r str,
    scope: &Scope,
) -> (Option<&'r str>, Scope) {
    let groups = call.patterns.ok.as_ref().and_then(|ok| ok.captures(reply));
    let group = |name| Some(groups.as_ref()?.name(name)?.as_str());
    let variables = action.groups().filter(|name| *name != VERSION);
    let scope = scope.with_all(variables.map(|name| (name, group(name).unwrap_or_default())));
    let whole = groups.as_ref().map(|groups| groups.get_match().as_str());
    (group(VERSION).or(whole).or(reply.trim().lines().next()).map(str::trim), scope)
}

//! A change to the cluster's state. It is one line of words, in the journal and on the way to
//! the subscribers alike.

use std::collections::BTreeMap;
use std::fmt;

use super::value::ResourceValue;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum StateChange {
    Join { host: String },
    Update { host: String, values: Vec<(String, ResourceValue)> },
    Remove { host: String, names: Vec<String> },
    Leave { host: String },
}

impl StateChange {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let words: Vec<&str> = line.split_ascii_whitespace().collect();
        let [verb, host, rest @ ..] = words.as_slice() else {
            return None;
        };
        let host = (*host).to_owned();
        let pair = |words: &[&str]| match *words {
            [name, text] => Some((name.to_owned(), ResourceValue::parse(name, text).ok()?)),
            _ => None,
        };
        match (*verb, rest) {
            ("join", []) => Some(Self::Join { host }),
            ("leave", []) => Some(Self::Leave { host }),
            ("update", _) => {
                let values = rest.chunks(2).map(pair).collect::<Option<_>>()?;
                Some(Self::Update { host, values })
            }
            ("remove", _) => {
                let names = rest.iter().map(|&name| name.to_owned()).collect();
                Some(Self::Remove { host, names })
            }
            _ => None,
        }
    }
}

impl fmt::Display for StateChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Join { host } => write!(f, "join {host}"),
            Self::Leave { host } => write!(f, "leave {host}"),
            Self::Remove { host, names } => write!(f, "remove {host} {}", names.join(" ")),
            Self::Update { host, values } => {
                write!(f, "update {host}")?;
                values.iter().try_for_each(|(name, value)| write!(f, " {name} {}", value.as_str()))
            }
        }
    }
}

/// One host's values, by resource.
pub(super) type HostValues = BTreeMap<String, ResourceValue>;

/// The joined hosts and what they reported, untouched by any fault.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct State {
    pub(super) hosts: BTreeMap<String, HostValues>,
}

impl State {
    pub(super) fn apply(&mut self, change: StateChange) {
        match change {
            StateChange::Join { host } => {
                self.hosts.insert(host, HostValues::new());
            }
            StateChange::Leave { host } => {
                self.hosts.remove(&host);
            }
            StateChange::Update { host, values } => {
                self.hosts.entry(host).or_default().extend(values)
            }
            StateChange::Remove { host, names } => {
                if let Some(values) = self.hosts.get_mut(&host) {
                    values.retain(|name, _| !names.contains(name));
                }
            }
        }
    }

    /// Changes that make an empty state into this one.
    pub(super) fn changes(&self) -> impl Iterator<Item = StateChange> {
        self.hosts.iter().map(|(host, values)| StateChange::Update {
            host: host.clone(),
            values: values.clone().into_iter().collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_survives_being_written_and_read() {
        let mut state = State::default();
        for line in [
            "join a",
            "join idle",
            "join gone",
            "update a mem 8.5 io -1 type \"x\"",
            "remove a io pg",
            "leave gone",
        ] {
            let change = StateChange::parse(line).unwrap();
            assert_eq!(change.to_string(), line);
            state.apply(change);
        }
        let lines: Vec<String> = state.changes().map(|change| change.to_string()).collect();
        assert_eq!(lines, ["update a mem 8.5 type \"x\"", "update idle"]);

        let mut copy = State::default();
        for line in &lines {
            copy.apply(StateChange::parse(line).unwrap());
        }
        assert_eq!(copy, state);
    }
}

//! A change to the cluster's state. It is one line of words, in the journal and on the way to
//! the subscribers alike.

use std::collections::BTreeMap;
use std::fmt;

use super::value::ResourceValue;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum StateChange {
    Join { host: String, client: Option<ProcessId> },
    Update { host: String, values: Vec<(String, ResourceValue)> },
    Remove { host: String, names: Vec<String> },
    Leave { host: String },
    Place { name: String, job: Job },
    Finish { name: String },
}

pub(super) type ProcessId = i32;

/// Work on one host. It runs until it is finished, even if the host leaves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Job {
    pub(super) host: String,
    pub(super) takes: Vec<(String, ResourceValue)>,
}

impl StateChange {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let words: Vec<&str> = line.split_ascii_whitespace().collect();
        match *words.as_slice() {
            ["join", host] => Some(Self::Join { host: host.into(), client: None }),
            ["join", host, client] => {
                Some(Self::Join { host: host.into(), client: Some(client.parse().ok()?) })
            }
            ["leave", host] => Some(Self::Leave { host: host.into() }),
            ["update", host, ref pairs @ ..] => {
                Some(Self::Update { host: host.into(), values: parse_pairs(pairs)? })
            }
            ["remove", host, ref names @ ..] => {
                let names = names.iter().map(|&name| name.to_owned()).collect();
                Some(Self::Remove { host: host.into(), names })
            }
            ["place", name, host, ref pairs @ ..] => {
                let job = Job { host: host.into(), takes: parse_pairs(pairs)? };
                Some(Self::Place { name: name.into(), job })
            }
            ["finish", name] => Some(Self::Finish { name: name.into() }),
            _ => None,
        }
    }
}

fn parse_pairs(words: &[&str]) -> Option<Vec<(String, ResourceValue)>> {
    let pair = |words: &[&str]| match *words {
        [name, text] => Some((name.to_owned(), ResourceValue::parse(name, text).ok()?)),
        _ => None,
    };
    words.chunks(2).map(pair).collect()
}

impl fmt::Display for StateChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Join { host, client: None } => write!(f, "join {host}"),
            Self::Join { host, client: Some(client) } => write!(f, "join {host} {client}"),
            Self::Leave { host } => write!(f, "leave {host}"),
            Self::Remove { host, names } => write!(f, "remove {host} {}", names.join(" ")),
            Self::Update { host, values } => {
                write!(f, "update {host}")?;
                write_pairs(f, values)
            }
            Self::Place { name, job } => {
                write!(f, "place {name} {}", job.host)?;
                write_pairs(f, &job.takes)
            }
            Self::Finish { name } => write!(f, "finish {name}"),
        }
    }
}

fn write_pairs(f: &mut fmt::Formatter<'_>, pairs: &[(String, ResourceValue)]) -> fmt::Result {
    pairs.iter().try_for_each(|(name, value)| write!(f, " {name} {}", value.as_str()))
}

/// One host's values, by resource.
pub(super) type HostValues = BTreeMap<String, ResourceValue>;

/// The joined hosts, what they reported and the jobs, untouched by any fault.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct State {
    pub(super) hosts: BTreeMap<String, HostValues>,
    /// The process that joined as each host. Subscribers have no use for it.
    pub(super) clients: BTreeMap<String, ProcessId>,
    pub(super) jobs: BTreeMap<String, Job>,
}

impl State {
    pub(super) fn apply(&mut self, change: StateChange) {
        match change {
            StateChange::Join { host, client } => {
                self.clients.extend(client.map(|client| (host.clone(), client)));
                self.hosts.insert(host, HostValues::new());
            }
            StateChange::Leave { host } => {
                self.hosts.remove(&host);
                self.clients.remove(&host);
            }
            StateChange::Update { host, values } => {
                self.hosts.entry(host).or_default().extend(values)
            }
            StateChange::Remove { host, names } => {
                if let Some(values) = self.hosts.get_mut(&host) {
                    values.retain(|name, _| !names.contains(name));
                }
            }
            StateChange::Place { name, job } => {
                self.jobs.insert(name, job);
            }
            StateChange::Finish { name } => {
                self.jobs.remove(&name);
            }
        }
    }

    /// Changes that give an empty state these hosts, values and jobs.
    pub(super) fn changes(&self) -> impl Iterator<Item = StateChange> {
        let hosts = self.hosts.iter().map(|(host, values)| StateChange::Update {
            host: host.clone(),
            values: values.clone().into_iter().collect(),
        });
        let jobs = self.jobs.clone().into_iter();
        hosts.chain(jobs.map(|(name, job)| StateChange::Place { name, job }))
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
            "join gone 77",
            "place long gone mem 2 io 0.5",
            "place short a mem 1",
            "finish short",
            "update a mem 8.5 io -1 type \"x\"",
            "remove a io pg",
            "leave gone",
        ] {
            let change = StateChange::parse(line).unwrap();
            assert_eq!(change.to_string(), line);
            state.apply(change);
        }
        let lines: Vec<String> = state.changes().map(|change| change.to_string()).collect();
        assert_eq!(
            lines,
            ["update a mem 8.5 type \"x\"", "update idle", "place long gone mem 2 io 0.5"]
        );

        let mut copy = State::default();
        for line in &lines {
            copy.apply(StateChange::parse(line).unwrap());
        }
        assert_eq!(copy, state);
    }
}

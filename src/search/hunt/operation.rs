//! The things that a trial can do, by the names that `--only`, `--without` and the reports use.

use std::fmt;

use crate::config::target::Target;
use crate::config::worker::WORKER;
use crate::source::InputError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Kind {
    Inject,
    Remove,
    Leave,
    Job,
    Silence,
    Restart,
    Crash,
    Pause,
    Cut,
    Stall,
    Orphan,
    Lag,
    /// One of the target's `hunt.faults`.
    Own,
}

/// Such as `leave`, or `crash:controller`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Operation {
    pub(super) kind: Kind,
    /// The resource, component or link, or the name of an own fault. If empty, any.
    pub(super) subject: String,
}

impl Kind {
    pub(super) const BUILT_IN: [(&str, Self); 12] = [
        ("inject", Self::Inject),
        ("remove", Self::Remove),
        ("leave", Self::Leave),
        ("job", Self::Job),
        ("silence", Self::Silence),
        ("restart", Self::Restart),
        ("crash", Self::Crash),
        ("pause", Self::Pause),
        ("cut", Self::Cut),
        ("stall", Self::Stall),
        ("orphan", Self::Orphan),
        ("lag", Self::Lag),
    ];

    pub(super) fn on(self, subject: &str) -> Operation {
        Operation { kind: self, subject: subject.into() }
    }

    pub(super) fn is_fault(self) -> bool {
        !matches!(self, Self::Inject | Self::Remove | Self::Leave | Self::Job)
    }

    pub(super) fn is_for_a_component(self) -> bool {
        matches!(self, Self::Restart | Self::Crash | Self::Pause)
    }

    pub(super) fn is_for_a_link(self) -> bool {
        matches!(self, Self::Cut | Self::Stall | Self::Orphan | Self::Lag)
    }

    pub(super) fn is_for_a_resource(self) -> bool {
        matches!(self, Self::Inject | Self::Remove | Self::Job)
    }

    pub(super) fn ends_a_process(self) -> bool {
        matches!(self, Self::Restart | Self::Crash)
    }
}

impl Operation {
    /// Reads `OPERATION` or `OPERATION:SUBJECT`. Any resource is taken, since a hunt may have others.
    pub(super) fn parse(text: &str, target: &Target) -> Result<Self, InputError> {
        let own: Vec<_> = target.hunt.named_faults().map(|(name, _)| name).collect();
        if own.iter().any(|name| name == text) {
            return Ok(Kind::Own.on(text));
        }
        let (name, subject) = text.split_once(':').unwrap_or((text, ""));
        let Some((_, kind)) = Kind::BUILT_IN.into_iter().find(|(known, _)| *known == name) else {
            let built_in = Kind::BUILT_IN.map(|(name, _)| name.to_owned());
            return Err(InputError::unknown("operation", name, built_in.into_iter().chain(own)));
        };
        let (what, valid): (_, Vec<_>) = match kind {
            _ if subject.is_empty() || kind.is_for_a_resource() => return Ok(kind.on(subject)),
            _ if kind.is_for_a_link() => {
                ("link", target.links.keys().map(String::as_str).collect())
            }
            _ if kind.is_for_a_component() => {
                let left_out = target.left_out.iter().map(String::as_str);
                ("component", target.specs().map(|(name, _)| name).chain(left_out).collect())
            }
            _ => {
                let error = InputError::new(format!("`{name}` is for any worker"));
                return Err(error.hint(format!("write `{name}` alone")));
            }
        };
        if !valid.contains(&subject) {
            return Err(InputError::unknown(what, subject, valid));
        }
        Ok(kind.on(subject))
    }

    /// Its name without the subject.
    pub(super) fn name(&self) -> &str {
        let built_in = Kind::BUILT_IN.into_iter().find(|(_, kind)| *kind == self.kind);
        built_in.map_or(&self.subject, |(name, _)| name)
    }

    /// Whether it is a fault of one worker, or may be.
    pub(super) fn has_worker(&self) -> bool {
        self.kind == Kind::Silence || (self.kind.is_for_a_component() && self.subject == WORKER)
    }

    pub(super) fn covers(&self, other: &Self) -> bool {
        self.kind == other.kind && (self.subject.is_empty() || self.subject == other.subject)
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Own => f.write_str(&self.subject),
            _ if self.subject.is_empty() => f.write_str(self.name()),
            _ => write!(f, "{}:{}", self.name(), self.subject),
        }
    }
}

/// The operations that the command line and the target allow.
pub(super) struct Selection {
    pub(super) only: Vec<Operation>,
    pub(super) without: Vec<Operation>,
    /// The target's `hunt.without`, less what `--only` names.
    pub(super) not_promised: Vec<Operation>,
}

impl Selection {
    pub(super) fn new(
        target: &Target,
        only: &[String],
        without: &[String],
    ) -> Result<Self, InputError> {
        let parse_all = |all: &[String]| -> Result<Vec<_>, _> {
            all.iter().map(|text| Operation::parse(text.trim(), target)).collect()
        };
        let (only, without) = (parse_all(only)?, parse_all(without)?);
        let mut not_promised = Vec::new();
        for text in &target.hunt.without {
            not_promised.push(Operation::parse(text, target).map_err(|it| it.at(&text.place))?);
        }
        not_promised.retain(|operation| !only.contains(operation));
        Ok(Self { only, without, not_promised })
    }

    /// Injections stay with any `--only` that names none, since a fault loses nothing by itself.
    pub(super) fn allows(&self, operation: &Operation) -> bool {
        let is_named = |all: &[Operation]| all.iter().any(|named| named.covers(operation));
        let is_narrowed = match operation.kind {
            Kind::Inject => self.only.iter().any(|named| named.kind == Kind::Inject),
            _ => !self.only.is_empty(),
        };
        let is_excused = self.only.contains(operation);
        (is_named(&self.only) || !is_narrowed)
            && !is_named(&self.without)
            && (!is_named(&self.not_promised) || is_excused)
    }
}

//! The faults that can be switched on, and their spelling: `LAYER:KIND[:ARG]`, joined by `+`.

use std::time::Duration;

use super::value;

/// How late the message behind `revive` is, unless the fault says.
const REVIVE_AFTER: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SimLayer {
    Controller,
    Scheduler,
    Apiserver,
}

impl SimLayer {
    const ALL: [Self; 3] = [Self::Controller, Self::Scheduler, Self::Apiserver];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Controller => "controller",
            Self::Scheduler => "scheduler",
            Self::Apiserver => "apiserver",
        }
    }
}

/// One way to misbehave. `docs/sim.md` describes each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Corrupt(String),
    Drop(String),
    Scale(String),
    Truncate,
    Wrap,
    Swap,
    Delay(Duration),
    Blip(Duration),
    Regress(Duration),
    Exit,
    ExitLate,
    Hang,
    Freeze,
    Add,
    Reorder,
    Linger,
    Forget,
    Inherit,
    Revive(Duration),
    StaleConfig,
    DoubleStart,
    Noisy,
    Lenient,
    Terse,
    Stuck,
    Deaf,
    NoPing,
    MissedLeave,
    Rewind,
    Torn,
    StaleTotal,
    ForgetJobs,
}

/// What follows a kind's name, and how that makes the fault.
enum FaultSyntax {
    Bare(Fault),
    /// Bare, and about a job that only some layers have.
    Only(Owner, Fault),
    Resource(fn(String) -> Fault),
    Time(fn(Duration) -> Fault),
    TimeOr(fn(Duration) -> Fault, Duration),
}

/// The layers that can have a kind of fault.
#[derive(Clone, Copy)]
enum Owner {
    Controller,
    Scheduler,
    Subscribers,
}

impl Owner {
    fn admit(self, layer: SimLayer) -> Result<(), &'static str> {
        match (self, layer) {
            (Self::Controller, SimLayer::Controller)
            | (Self::Scheduler | Self::Subscribers, SimLayer::Scheduler)
            | (Self::Subscribers, SimLayer::Apiserver) => Ok(()),
            (Self::Controller, _) => Err("only the controller can have this kind"),
            (Self::Scheduler, _) => Err("only the scheduler can have this kind"),
            (Self::Subscribers, _) => {
                Err("only the scheduler and the apiserver can have this kind")
            }
        }
    }
}

static KINDS: [(&str, FaultSyntax); 32] = [
    ("corrupt", FaultSyntax::Resource(Fault::Corrupt)),
    ("drop", FaultSyntax::Resource(Fault::Drop)),
    ("scale", FaultSyntax::Resource(Fault::Scale)),
    ("truncate", FaultSyntax::Bare(Fault::Truncate)),
    ("wrap", FaultSyntax::Bare(Fault::Wrap)),
    ("swap", FaultSyntax::Bare(Fault::Swap)),
    ("delay", FaultSyntax::Time(Fault::Delay)),
    ("blip", FaultSyntax::Time(Fault::Blip)),
    ("regress", FaultSyntax::Time(Fault::Regress)),
    ("exit", FaultSyntax::Bare(Fault::Exit)),
    ("exit-late", FaultSyntax::Bare(Fault::ExitLate)),
    ("freeze", FaultSyntax::Bare(Fault::Freeze)),
    ("add", FaultSyntax::Bare(Fault::Add)),
    ("reorder", FaultSyntax::Bare(Fault::Reorder)),
    ("linger", FaultSyntax::Bare(Fault::Linger)),
    ("forget", FaultSyntax::Bare(Fault::Forget)),
    ("inherit", FaultSyntax::Bare(Fault::Inherit)),
    ("revive", FaultSyntax::TimeOr(Fault::Revive, REVIVE_AFTER)),
    ("stale-config", FaultSyntax::Bare(Fault::StaleConfig)),
    ("double-start", FaultSyntax::Bare(Fault::DoubleStart)),
    ("noisy", FaultSyntax::Bare(Fault::Noisy)),
    ("lenient", FaultSyntax::Bare(Fault::Lenient)),
    ("terse", FaultSyntax::Bare(Fault::Terse)),
    ("hang", FaultSyntax::Only(Owner::Controller, Fault::Hang)),
    ("stuck", FaultSyntax::Only(Owner::Controller, Fault::Stuck)),
    ("torn", FaultSyntax::Only(Owner::Controller, Fault::Torn)),
    ("deaf", FaultSyntax::Only(Owner::Subscribers, Fault::Deaf)),
    ("no-ping", FaultSyntax::Only(Owner::Subscribers, Fault::NoPing)),
    ("missed-leave", FaultSyntax::Only(Owner::Subscribers, Fault::MissedLeave)),
    ("rewind", FaultSyntax::Only(Owner::Subscribers, Fault::Rewind)),
    ("stale-total", FaultSyntax::Only(Owner::Scheduler, Fault::StaleTotal)),
    ("forget-jobs", FaultSyntax::Only(Owner::Scheduler, Fault::ForgetJobs)),
];

impl FaultSyntax {
    fn hint(&self) -> &'static str {
        match self {
            Self::Bare(_) => "",
            Self::Only(Owner::Controller, _) => " (controller only)",
            Self::Only(Owner::Scheduler, _) => " (scheduler only)",
            Self::Only(Owner::Subscribers, _) => " (not the controller)",
            Self::Resource(_) => ":NAME",
            Self::Time(_) => ":MS",
            Self::TimeOr(..) => "[:MS]",
        }
    }

    fn make(&self, layer: SimLayer, argument: Option<&str>) -> Result<Fault, &'static str> {
        match (self, argument) {
            (Self::Only(owner, fault), None) => owner.admit(layer).map(|()| fault.clone()),
            (Self::Bare(fault), None) => Ok(fault.clone()),
            (Self::Bare(_) | Self::Only(..), Some(_)) => Err("this kind takes no argument"),
            (Self::Resource(make), Some(name)) if value::is_known(name) => Ok(make(name.into())),
            (Self::Resource(_), _) => Err("this kind needs a resource that sim knows, such as mem"),
            (Self::TimeOr(make, default), None) => Ok(make(*default)),
            (Self::Time(make) | Self::TimeOr(make, _), _) => argument
                .and_then(|text| text.parse::<u32>().ok())
                .map(|ms| make(Duration::from_millis(ms.into())))
                .ok_or("this kind needs a whole number of milliseconds"),
        }
    }
}

/// The faults of one layer, in the order given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Faults(Vec<Fault>);

impl Faults {
    /// Validates all of `spec`, and keeps what it says of `layer`.
    pub(super) fn parse(spec: &str, layer: SimLayer) -> Result<Self, String> {
        let mut faults = Vec::new();
        for item in spec.split('+').filter(|_| !spec.is_empty()) {
            let (at, fault) = parse_one(item).map_err(|reason| refusal(item, reason))?;
            if at == layer {
                faults.push(fault);
            }
        }
        Ok(Self(faults))
    }

    pub(super) fn has(&self, fault: &Fault) -> bool {
        self.0.contains(fault)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Fault> {
        self.0.iter()
    }

    /// The time given with the first fault of a kind, such as `Fault::Delay`.
    pub(super) fn time(&self, kind: fn(Duration) -> Fault) -> Option<Duration> {
        self.iter().find_map(|fault| match *fault {
            Fault::Delay(time) | Fault::Blip(time) | Fault::Regress(time) | Fault::Revive(time) => {
                (kind(time) == *fault).then_some(time)
            }
            _ => None,
        })
    }
}

fn parse_one(item: &str) -> Result<(SimLayer, Fault), &'static str> {
    let mut parts = item.splitn(3, ':');
    let (layer, kind, argument) = (parts.next(), parts.next(), parts.next());
    let layer = SimLayer::ALL.into_iter().find(|known| Some(known.name()) == layer);
    let layer = layer.ok_or("unknown layer")?;
    let syntax = KINDS.iter().find(|(name, _)| Some(*name) == kind);
    let (_, syntax) = syntax.ok_or("unknown kind")?;
    Ok((layer, syntax.make(layer, argument)?))
}

fn refusal(item: &str, reason: &str) -> String {
    let kinds = KINDS.iter().map(|(name, syntax)| format!("{name}{}", syntax.hint()));
    format!(
        "bad fault {item:?}: {reason}\n\
         write LAYER:KIND[:ARG], and join several with +\n\
         layers: {}\n\
         kinds: {}",
        SimLayer::ALL.map(SimLayer::name).join(", "),
        kinds.collect::<Vec<_>>().join(", "),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_keeps_only_its_own_faults() {
        let spec = "scheduler:corrupt:mem+controller:hang+scheduler:delay:30";
        let of = |layer| Faults::parse(spec, layer).unwrap();
        let late = Duration::from_millis(30);
        assert_eq!(of(SimLayer::Scheduler).0, [Fault::Corrupt("mem".into()), Fault::Delay(late)]);
        assert_eq!(of(SimLayer::Scheduler).time(Fault::Delay), Some(late));
        assert_eq!(of(SimLayer::Scheduler).time(Fault::Blip), None);
        assert_eq!(of(SimLayer::Controller).0, [Fault::Hang]);
        assert_eq!(of(SimLayer::Apiserver).0, []);
        assert_eq!(Faults::parse("", SimLayer::Controller).unwrap().0, []);
    }

    #[test]
    fn a_bad_fault_is_refused_at_every_layer_with_the_choices() {
        for (spec, reason) in [
            ("worker:exit", "unknown layer"),
            ("scheduler:exit+", "unknown layer"),
            ("scheduler", "unknown kind"),
            ("scheduler:melt", "unknown kind"),
            ("scheduler:hang", "only the controller"),
            ("apiserver:stuck", "only the controller"),
            ("apiserver:forget-jobs", "only the scheduler can"),
            ("controller:deaf", "only the scheduler and the apiserver"),
            ("scheduler:wrap:mem", "no argument"),
            ("scheduler:drop", "needs a resource"),
            ("scheduler:drop:nosuch", "needs a resource"),
            ("scheduler:delay", "milliseconds"),
            ("scheduler:delay:-1", "milliseconds"),
            ("scheduler:revive:1s", "milliseconds"),
        ] {
            let message = Faults::parse(spec, SimLayer::Controller).unwrap_err();
            assert!(message.contains(reason), "{spec}: {message}");
            assert!(message.contains("layers: controller, scheduler, apiserver"));
            assert!(message.contains("kinds: corrupt:NAME, drop:NAME"));
        }
    }

    #[test]
    fn the_manual_lists_every_kind() {
        let manual = include_str!("../../docs/sim.md");
        for (name, syntax) in &KINDS {
            let hint = Some(syntax.hint()).filter(|hint| !hint.starts_with(' '));
            let row = format!("| `{name}{}` |", hint.unwrap_or_default());
            assert!(manual.contains(&row), "docs/sim.md lacks {row}");
        }
    }
}

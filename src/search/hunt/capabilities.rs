//! What a target lets a hunt do, as far as its files tell.

use std::rc::Rc;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};

use super::operation::{Kind, Operation, Selection};
use crate::config::action::Action;
use crate::config::scenario::Settings;
use crate::config::target::Target;
use crate::plan::Plan;
use crate::source::InputError;
use crate::values::Collector;
use crate::verdict::Text;
use crate::verdict::event::Values;
use crate::verdict::names::Names;
use crate::verdict::number::Number;
use crate::worker::KEEPALIVE_EVERY;

/// Enough for a mix-up of two workers while a third looks on.
const MOST_WORKERS: usize = 3;

/// How many values of one resource a trial can have.
pub(super) const VARIATIONS: usize = 48;

/// The long gap of a target whose workers send no keep-alives, and the longest of any target.
const LONG_GAP: Duration = Duration::from_millis(1500);
const LONGEST_GAP: Duration = Duration::from_secs(35);

#[derive(Clone)]
pub(super) struct Capabilities {
    pub(super) target: Rc<Target>,
    /// The variables of every trial.
    pub(super) set: Settings,
    pub(super) resources: Vec<Resource>,
    pub(super) most_workers: usize,
    /// A worker can report some of its values, and keep the others.
    pub(super) reports_in_part: bool,
    /// Each with its subject.
    pub(super) operations: Vec<Operation>,
    /// What cannot be used, with the reason or with what would enable it.
    pub(super) unused: IndexMap<String, String>,
    /// It outlasts several keep-alives.
    pub(super) long_gap: Duration,
}

#[derive(Clone)]
pub(super) struct Resource {
    pub(super) name: Text,
    /// Ordinary values that all differ, the given one first. One that cannot vary has only that.
    pub(super) values: Vec<Text>,
    pub(super) can_be_zero: bool,
    /// Small amounts for a job to take. Text has none.
    pub(super) job_sizes: Vec<String>,
}

impl Capabilities {
    /// `plan` is that of a run which injects `values` once.
    pub(super) fn of(
        plan: &Plan,
        values: &Values,
        selection: &Selection,
    ) -> Result<Self, InputError> {
        let target = &plan.target;
        let same = plan.same(values, &[])?;
        let is_wanted = |name: &Text| {
            let whole = Kind::Inject.on("");
            selection.allows(&Kind::Inject.on(name))
                || selection.without.iter().chain(&selection.not_promised).any(|it| *it == whole)
        };
        let resources = values.iter().filter(|(name, _)| is_wanted(name));
        let resources: Vec<_> = resources
            .filter_map(|(name, value)| Some(Resource::new(target, name, value.as_ref()?, &same)))
            .collect();
        if resources.is_empty() {
            return Err(InputError::new(
                "every resource is left out, so there is nothing to inject",
            )
            .hint("give another as NAME=VALUE"));
        }
        let every = target.worker.every.map_or(KEEPALIVE_EVERY, |every| every.0);
        let mut all = Self {
            target: target.clone(),
            set: plan.scenario.set.clone(),
            resources,
            most_workers: target.worker.at_most(MOST_WORKERS),
            reports_in_part: true,
            operations: Vec::new(),
            unused: IndexMap::new(),
            long_gap: match target.worker.keepalive.is_empty() {
                true => LONG_GAP,
                false => (every * 7 / 2).min(LONGEST_GAP),
            },
        };
        if let Some(layer) = target.layers.iter().find(|layer| !layer.tells_workers_apart(target)) {
            let why =
                format!("the layer {} must name `worker` in its action or `read`", layer.name);
            all.keep_to_one_worker(why);
        } else if !all.resources.iter().any(Resource::can_vary) {
            all.keep_to_one_worker("it needs a value that can be varied".into());
        }
        if target.worker.at_most(2) == 1 {
            all.keep_to_one_worker("`worker.most` is 1".into());
        }
        for (_, kind) in Kind::BUILT_IN {
            all.add_operations(kind, selection);
        }
        let own = target.hunt.named_faults().map(|(name, _)| Kind::Own.on(&name));
        all.operations.extend(own.filter(|operation| selection.allows(operation)));
        let not_promised = selection.not_promised.iter().map(ToString::to_string);
        all.unused
            .extend(not_promised.map(|name| (name, "it is in the target's `hunt.without`".into())));
        Ok(all)
    }

    fn add_operations(&mut self, kind: Kind, selection: &Selection) {
        let target = &self.target;
        let resources = |test: fn(&Resource) -> bool| {
            self.resources.iter().filter(|it| test(it)).map(|it| it.name.to_string()).collect()
        };
        let components = |may_be_adopted: bool| {
            let all = target.specs();
            let started =
                all.filter(|(_, it)| it.run.is_some() || (may_be_adopted && it.adopt.is_some()));
            started.map(|(name, _)| name.to_owned()).collect()
        };
        let any_worker = |can: bool| Vec::from_iter(can.then(String::new));
        let (subjects, need): (Vec<String>, _) = match kind {
            Kind::Inject => (resources(Resource::can_vary), "it needs a value that can be varied"),
            Kind::Remove => (resources(|_| true), ""),
            Kind::Leave => {
                (any_worker(target.worker.can_leave()), "it needs `leave` in `[worker]`")
            }
            Kind::Job if target.jobs.is_none() => (Vec::new(), "it needs `[jobs]`"),
            Kind::Job => {
                (resources(|it| !it.job_sizes.is_empty()), "it needs a value that is a number")
            }
            Kind::Silence => (
                any_worker(!target.worker.keepalive.is_empty()),
                "it needs `keepalive` in `[worker]`",
            ),
            Kind::Restart | Kind::Crash => (components(false), "it needs a component with `run`"),
            Kind::Pause => (components(true), "it needs a component with `run` or `adopt`"),
            Kind::Cut | Kind::Stall | Kind::Orphan | Kind::Lag | Kind::Own => {
                let exists = |name: &String| target.spec(name).is_some();
                let links =
                    target.links.iter().filter(|(_, it)| exists(&it.from) && exists(&it.to));
                (links.map(|(name, _)| name.clone()).collect(), "it needs `[links]`")
            }
        };
        if subjects.is_empty() {
            self.unused.insert(kind.on("").to_string(), need.into());
        }
        let operations = subjects.iter().map(|subject| kind.on(subject));
        self.operations.extend(operations.filter(|operation| selection.allows(operation)));
    }

    pub(super) fn keep_to_one_worker(&mut self, why: String) {
        self.most_workers = 1;
        self.unused.insert("several workers".into(), why);
    }

    /// Takes out all that `operation` covers.
    pub(super) fn leave_out(&mut self, operation: &Operation, why: String) {
        if self.operations.extract_if(.., |other| operation.covers(other)).count() > 0 {
            self.unused.insert(operation.to_string(), why);
        }
    }

    pub(super) fn allows(&self, kind: Kind, resource: usize) -> bool {
        let name = &*self.resources[resource].name;
        self.operations.iter().any(|it| it.kind == kind && it.subject == name)
    }

    /// Whether every part of the system is started by the run, so that two runs share none.
    pub(super) fn starts_everything(&self) -> bool {
        self.target.components.values().all(|it| it.run.is_some() || it.adopt.is_some())
    }

    /// The components that `actions` are for. A command names none, so for it this guesses that
    /// of the first layer outside the workers.
    pub(super) fn addressees<'a>(&'a self, actions: &'a [Action]) -> IndexSet<&'a str> {
        let target = &*self.target;
        let usual = target.worker.on.as_ref().map(|on| on.as_str());
        let is_own = |name: Option<&str>| name.is_some_and(|name| target.is_worker(name));
        let first = target.layers.iter().map(|it| it.component(target)).find(|it| !is_own(*it));
        let usual = usual.or(first.flatten());
        let named = actions.iter().map(|action| target.addressee(action, None));
        // A worker with no action may still act, through its terminal.
        named.chain(actions.is_empty().then_some(None)).filter_map(|it| it.or(usual)).collect()
    }

    /// Whether [`Self::addressees`] is a guess for an injection.
    pub(super) fn guesses_write_path(&self) -> bool {
        let target = &self.target;
        target.worker.on.is_none()
            && target.worker.inject.iter().any(|action| target.addressee(action, None).is_none())
    }
}

impl Resource {
    fn new(target: &Target, name: &Text, value: &Text, same: &Names) -> Self {
        let collector = Collector::new(target);
        let given = Values::from([(name.clone(), Some(value.clone()))]);
        let vary = |offset| collector.vary(&given, offset, same).ok()?.swap_remove(name)?;
        let values: IndexSet<_> = (0..VARIATIONS).map_while(vary).collect();
        let is_allowed = |value: &str| collector.add(&mut Values::new(), name, Some(value)).is_ok();
        let is_number = target.comparison().injected(name, value).is_ok();
        // About a tenth of the value, in its own unit.
        let (digits, unit) = Number::split(value);
        let places = digits.bytes().take_while(u8::is_ascii_digit).count();
        let size = |digit| format!("{digit}{}{unit}", "0".repeat(places.saturating_sub(2).min(3)));
        Self {
            name: name.clone(),
            can_be_zero: is_number && values.len() > 1 && is_allowed("0"),
            values: values.into_iter().collect(),
            job_sizes: (1..=3).map(size).filter(|size| is_number && is_allowed(size)).collect(),
        }
    }

    pub(super) fn can_vary(&self) -> bool {
        self.values.len() > 1
    }
}

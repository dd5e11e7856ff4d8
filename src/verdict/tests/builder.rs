//! Feeds a checker as a live run does, with a clock that the test sets.
//!
//! Values are written `a=1 b=2`, or `w2/a=1` for a worker other than `w`, or `/a=1` for a
//! total. The value `-` is absence, `?` a query that failed for one cell, and `1|2` a conflict.

use indexmap::IndexMap;
use proptest::test_runner::{Config, RngSeed};

use crate::verdict::checker::Checker;
use crate::verdict::event::{
    About, Change, CheckTerms, Entry, Event, Evidence, InjectionTerms, LayerRules, Observation,
    Quantity, RULES, SendTimes, Shown, Sighting, Times, Watch,
};
use crate::verdict::findings::Cell;
use crate::verdict::names::Names;
use crate::verdict::{Micros, Text, Verdict};

pub(super) const TIMES: Times = Times { settle: 250, grace: 1000, timeout: 15_000 };

pub(super) fn layer(name: &str, watch: Watch) -> LayerRules {
    LayerRules { watch, times: TIMES, ..LayerRules::plain(name.into()) }
}

/// A layer that is queried.
pub(super) fn db() -> LayerRules {
    layer("db", Watch::Poll)
}

/// A layer that is tailed.
pub(super) fn log() -> LayerRules {
    layer("log", Watch::Tail { removals: false })
}

/// A layer that is tailed, and whose log tells of removals.
pub(super) fn audit() -> LayerRules {
    layer("audit", Watch::Tail { removals: true })
}

/// A queried layer that shows a sum, and is named after it.
pub(super) fn sum(shows: Quantity) -> LayerRules {
    LayerRules { shows, ..layer(&format!("{shows:?}").to_lowercase(), Watch::Poll) }
}

/// Each of `values` for the resource `a`, in turn.
pub(super) fn lines(values: &str) -> String {
    values.split_whitespace().map(|value| format!("a={value} ")).collect()
}

pub(super) fn names(patterns: &str) -> Names {
    Names(patterns.split_whitespace().map(Into::into).collect())
}

pub(super) fn evidence(source: &str, text: &str) -> Evidence {
    Evidence { source: source.into(), text: text.into() }
}

fn triples(values: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    values.split_whitespace().map(|pair| {
        let (name, value) = pair.split_once('=').unwrap();
        let (worker, name) = name.split_once('/').unwrap_or(("w", name));
        (worker, name, value)
    })
}

fn shown(value: &str) -> Shown {
    match value {
        "-" => Shown::Absent,
        "?" => Shown::Unknown,
        _ if value.contains('|') => Shown::Conflict(value.split('|').map(Into::into).collect()),
        _ => Shown::Value(value.into()),
    }
}

pub(super) fn jsonl(entries: &[Entry]) -> String {
    entries.iter().map(|entry| serde_json::to_string(entry).unwrap() + "\n").collect()
}

pub(super) fn replay(entries: &[Entry]) -> Verdict {
    let mut checker = Checker::default();
    entries.iter().for_each(|entry| checker.apply(entry.clone()));
    checker.finish(None, |_| None)
}

pub(super) fn statuses(verdict: &Verdict) -> String {
    let statuses = verdict.findings.cells.iter().map(|cell| cell.status.to_string());
    statuses.collect::<Vec<_>>().join(" ")
}

pub(super) fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    }
}

pub(super) struct Run {
    pub(super) checker: Checker,
    pub(super) entries: Vec<Entry>,
    /// Also apply the events that the checker says it does not need.
    pub(super) keeps_all: bool,
    /// The instance behind each layer. It starts with the layer's name.
    pub(super) instances: IndexMap<Text, Option<Text>>,
    /// The version of the rules that its checks name.
    pub(super) rules: u32,
    /// The terms of its injections.
    pub(super) terms: InjectionTerms,
    /// The layers that are not asked before its injections.
    pub(super) unasked: Vec<Text>,
    layers: Vec<LayerRules>,
    now: Micros,
    /// When the latest values were sent.
    marked: Micros,
    steps: usize,
    /// The kind of the step that has not ended.
    open: Option<&'static str>,
    after_injection: bool,
}

impl Run {
    pub(super) fn new(layers: impl IntoIterator<Item = LayerRules>) -> Self {
        Self::about(About::default(), layers)
    }

    pub(super) fn about(about: About, layers: impl IntoIterator<Item = LayerRules>) -> Self {
        let layers: Vec<_> = layers.into_iter().collect();
        let mut run = Self {
            checker: Checker::default(),
            entries: Vec::new(),
            keeps_all: false,
            instances: IndexMap::new(),
            rules: RULES,
            terms: InjectionTerms::default(),
            unasked: Vec::new(),
            layers: layers.clone(),
            now: 0,
            marked: 0,
            steps: 0,
            open: None,
            after_injection: false,
        };
        run.push(Event::RunStarted { about: Box::new(about), layers: layers.clone() });
        for layer in &layers {
            run.start(&layer.name, &layer.name);
        }
        run
    }

    /// A run that has injected `values` at time 0 and is checking them.
    pub(super) fn checking(layers: impl IntoIterator<Item = LayerRules>, values: &str) -> Self {
        let mut run = Self::new(layers);
        run.inject(values).check();
        run
    }

    pub(super) fn at(&mut self, now: Micros) -> &mut Self {
        self.now = now;
        self
    }

    pub(super) fn push(&mut self, event: Event) -> &mut Self {
        if self.keeps_all || self.checker.needs(&event) {
            let format = self.entries.is_empty().then_some(1);
            self.entries.push(Entry { format, at: self.now, event });
            self.checker.apply(self.entries.last().unwrap().clone());
        }
        self
    }

    /// Ends the open step, and starts the next.
    pub(super) fn step(&mut self, kind: &'static str) -> &mut Self {
        self.end_step();
        self.steps += 1;
        self.open = Some(kind);
        self.push(Event::StepStarted {
            step: self.steps,
            kind: kind.into(),
            name: None,
            description: Default::default(),
        })
    }

    pub(super) fn end_step(&mut self) -> &mut Self {
        let Some(kind) = self.open.take() else {
            return self;
        };
        self.after_injection = kind == "inject";
        if kind == "check" {
            self.push(Event::CheckEnded {});
        } else if self.checker.expecting().is_some() {
            self.push(Event::ExpectEnded {});
        }
        self.push(Event::StepEnded {})
    }

    pub(super) fn start(&mut self, layer: &str, instance: &str) -> &mut Self {
        self.instances.insert(layer.into(), Some(instance.into()));
        let component = layer.into();
        self.push(Event::InstanceStarted {
            worker: None,
            instance: instance.into(),
            component,
            pid: Some(7),
            program: None,
        })
        .push(Event::InstanceReady { instance: instance.into() })
    }

    pub(super) fn exit(&mut self, instance: &str) -> &mut Self {
        let (status, last_lines) = ("exit code 3".into(), vec!["bye".into()]);
        self.push(Event::InstanceExited { instance: instance.into(), status, last_lines })
    }

    pub(super) fn stop(&mut self, instance: &str) -> &mut Self {
        self.step("stop").push(Event::ExitExpected { instance: instance.into() }).exit(instance)
    }

    pub(super) fn prepare(&mut self, values: &str, must_refuse: &[&str]) -> &mut Self {
        let mut workers = IndexMap::<_, IndexMap<_, _>>::new();
        for (worker, name, value) in triples(values) {
            let value = (value != "-").then(|| value.into());
            workers.entry(worker.into()).or_default().insert(name.into(), value);
        }
        let (terms, unasked) = (self.terms, self.unasked.clone());
        self.step("inject").push(Event::InjectionPrepared {
            changes: workers
                .into_iter()
                .map(|(worker, values)| Change { worker, values })
                .collect(),
            must_refuse: must_refuse.iter().map(|name| (*name).into()).collect(),
            terms,
            unasked,
        })
    }

    /// Every query layer that shows values has `before`, and the mark is set.
    pub(super) fn mark(&mut self, before: &str) -> &mut Self {
        let is_asked = |it: &&LayerRules| !it.is_tailed() && !self.unasked.contains(&it.name);
        let layers = self.layers.iter().filter(|it| it.shows.is_value());
        for layer in Vec::from_iter(layers.filter(is_asked).cloned()) {
            self.look(self.now, &layer.name, before);
        }
        self.marked = self.now;
        self.push(Event::Marked {})
    }

    pub(super) fn answer(&mut self, worker: &str, rejected: &[&str]) -> &mut Self {
        let rejected = rejected.iter().map(|name| ((*name).into(), "no such".into())).collect();
        let sent = Some(SendTimes { first: self.marked, later: IndexMap::new() });
        self.push(Event::Answered { worker: worker.into(), rejected, unanswered: Vec::new(), sent })
    }

    /// Injects values that no layer holds yet.
    pub(super) fn inject(&mut self, values: &str) -> &mut Self {
        let absent = triples(values).map(|(worker, name, _)| format!("{worker}/{name}=- "));
        self.inject_over(&absent.collect::<String>(), values)
    }

    pub(super) fn inject_over(&mut self, before: &str, values: &str) -> &mut Self {
        self.prepare(values, &[]).mark(before);
        let workers: indexmap::IndexSet<_> = triples(values).map(|(worker, ..)| worker).collect();
        workers.into_iter().fold(self, |run, worker| run.answer(worker, &[]))
    }

    /// An injection with `may_fail` that gets no answer.
    pub(super) fn inject_unanswered(&mut self, before: &str, value: &str) -> &mut Self {
        self.terms.may_fail = true;
        self.prepare(value, &[]).mark(before).terms.may_fail = false;
        let (worker, name, _) = triples(value).next().unwrap();
        let (worker, unanswered) = (worker.into(), vec![name.into()]);
        self.push(Event::Answered { worker, rejected: IndexMap::new(), unanswered, sent: None })
    }

    pub(super) fn place(&mut self, job: &str, takes: &str) -> &mut Self {
        let worker = triples(takes).next().unwrap().0.into();
        let takes = triples(takes).map(|(_, name, amount)| (name.into(), amount.into())).collect();
        self.step("place").push(Event::JobPlaced { job: job.into(), worker, takes })
    }

    pub(super) fn finish(&mut self, job: &str) -> &mut Self {
        self.step("finish").push(Event::JobFinished { job: job.into() })
    }

    /// A run that has a check that judges `throughout`.
    pub(super) fn watching(layers: impl IntoIterator<Item = LayerRules>) -> Self {
        let mut run = Self::new(layers);
        run.push(Event::WatchStarted {});
        run
    }

    pub(super) fn check_throughout(&mut self) -> &mut Self {
        self.check_with(|terms| terms.throughout = true)
    }

    /// Each layer, in order, shows its entry of `values` and confirms it.
    pub(super) fn settle_all(&mut self, values: &[&str]) -> &mut Self {
        let (now, layers) = (self.now, self.layers.clone());
        for (layer, values) in layers.iter().zip(values) {
            self.look(now, &layer.name, values);
        }
        self.look_at_all(now + TIMES.settle)
    }

    /// Every layer still shows the same when the time of a check begun by now is over.
    pub(super) fn time_out(&mut self) -> &mut Self {
        self.look_at_all(self.now + TIMES.timeout)
    }

    fn look_at_all(&mut self, at: Micros) -> &mut Self {
        self.layers.clone().iter().fold(self, |run, layer| run.look(at, &layer.name, ""))
    }

    pub(super) fn check(&mut self) -> &mut Self {
        self.check_with(|_| {})
    }

    pub(super) fn check_with(&mut self, change: impl FnOnce(&mut CheckTerms)) -> &mut Self {
        self.step("check");
        let mut terms = CheckTerms {
            layers: self.instances.clone(),
            follows_injection: self.after_injection,
            rules: self.rules,
            ..CheckTerms::default()
        };
        change(&mut terms);
        self.push(Event::CheckStarted(terms))
    }

    /// A look that begins and ends at `at`.
    pub(super) fn look(&mut self, at: Micros, layer: &str, values: &str) -> &mut Self {
        self.look_with(at, layer, values, |_| {})
    }

    pub(super) fn look_with(
        &mut self,
        at: Micros,
        layer: &str,
        values: &str,
        change: impl FnOnce(&mut Observation),
    ) -> &mut Self {
        let tailed = self.layers.iter().any(|rules| &*rules.name == layer && rules.is_tailed());
        let sighting = |(worker, name, value): (&str, &str, &str)| Sighting {
            worker: worker.into(),
            shows: [(name.into(), shown(value))].into(),
            evidence: evidence(&format!("{layer}@{at}"), &format!("{name}={value}")),
            before_mark: false,
            unvouched: false,
        };
        let mut look = Observation {
            layer: layer.into(),
            instance: self.instances.get(layer).cloned().flatten().filter(|_| tailed),
            began: at,
            sightings: triples(values).map(sighting).collect(),
            ..Observation::default()
        };
        change(&mut look);
        self.at(at).push(Event::Looked(look))
    }

    /// Shows `values` now, and confirms them as soon as they can settle.
    pub(super) fn settle(&mut self, layer: &str, values: &str) -> &mut Self {
        let now = self.now;
        self.look(now, layer, values).look(now + TIMES.settle, layer, "")
    }

    pub(super) fn fail(&mut self, at: Micros, layer: &str) -> &mut Self {
        self.look_with(at, layer, "", |look| look.failed = Some(evidence("query", "refused")))
    }

    /// A look at `log`, which ends in a line that began after `since`.
    pub(super) fn torn(&mut self, at: Micros, values: &str, since: Micros) -> &mut Self {
        self.look_with(at, "log", values, |look| look.whole_until = Some(since))
    }

    /// Asserts how the cells of all checks stand. `UNFINISHED` is one that cannot end yet.
    #[track_caller]
    pub(super) fn stands(&mut self, expected: &str) -> &mut Self {
        assert_eq!(statuses(&replay(&self.entries)), expected, "at {}", self.now);
        assert_eq!(self.checker.check_can_end(), !expected.contains("UNFINISHED"));
        self
    }

    /// Ends the run. Its stored history and its stored verdict must both give the same.
    #[track_caller]
    pub(super) fn end(&mut self) -> Verdict {
        let entries = self.end_step().checker.entries();
        self.push(Event::RunEnded { entries });
        let verdict = std::mem::take(&mut self.checker).finish(None, |_| None);
        assert_eq!(Verdict::from_history(jsonl(&self.entries)), verdict);
        assert_eq!(Verdict::from_json(verdict.to_json().as_bytes()).as_ref(), Ok(&verdict));
        verdict
    }

    /// Ends the run, for its last cell.
    #[track_caller]
    pub(super) fn last_cell(&mut self) -> Cell {
        self.end().findings.cells.pop().unwrap()
    }
}

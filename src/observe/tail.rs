//! Reads a layer's values from the lines of one instance's log, or of a stream.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;

use super::log_conflicts::LogConflicts;
use super::nearest::RecentLines;
use super::{Shows, add, has_changed, resource_of, worker_of};
use crate::config::extract::Chain;
use crate::config::layer::Layer;
use crate::deploy::EventSink;
use crate::follow::{Block, Found, Pass, Reader};
use crate::plan::Plan;
use crate::secrets::Secrets;
use crate::verdict::event::{Event, Evidence, Observation, Shown, Sighting};
use crate::verdict::{Micros, Text};

/// How many sightings may wait for the end of a pass.
const BATCH_LIMIT: usize = 4096;

pub(crate) type ReadUntil = Rc<Cell<Option<Micros>>>;

pub(crate) struct Tail {
    plan: Rc<Plan>,
    layer: usize,
    instance: Option<Text>,
    /// For a stream: how often it has been opened.
    opening: Option<usize>,
    /// The one worker that all lines are about.
    worker: Option<Text>,
    /// Set if the end of its file says nothing of time: there are other logs, or bytes on their way.
    /// Whoever reads all of those tells here up to when, and records the looks.
    shared: Option<ReadUntil>,
    /// The log ends in an unfinished line, which began after this moment.
    pub(crate) unfinished_since: Option<Micros>,
    events: Rc<dyn EventSink>,
    secrets: Secrets,
    /// What has been reported since the last mark, by worker.
    reported: HashMap<Text, Shows>,
    conflicts: LogConflicts,
    sightings: Vec<Sighting>,
    /// The next whole pass is recorded, even if it finds nothing.
    look_wanted: bool,
    /// Up to when the log had been read whole before the pass that is under way.
    read_until: Option<Micros>,
    /// Only the first line that cannot be read gets a note.
    has_noted_bad_line: bool,
    pub(crate) recent: RecentLines,
}

impl Tail {
    pub(crate) fn new(
        plan: Rc<Plan>,
        layer: usize,
        instance: Option<Text>,
        events: Rc<dyn EventSink>,
        secrets: Secrets,
    ) -> Self {
        Self {
            plan,
            layer,
            instance,
            opening: None,
            worker: None,
            shared: None,
            unfinished_since: None,
            events,
            secrets,
            reported: HashMap::new(),
            conflicts: LogConflicts::default(),
            sightings: Vec::new(),
            look_wanted: false,
            read_until: None,
            has_noted_bad_line: false,
            recent: RecentLines::default(),
        }
    }

    /// For a stream, or for the log of this `worker`.
    pub(crate) fn shared(self, read_until: ReadUntil, worker: Option<Text>) -> Self {
        Self { shared: Some(read_until), worker, ..self }
    }

    /// The lines come from another opening of the stream from now on.
    pub(super) fn reopen(&mut self, instance: Option<Text>, opening: usize) {
        (self.instance, self.opening) = (instance, Some(opening));
        self.reported.clear();
    }

    /// From now on a line counts even if it repeats an earlier one.
    pub(crate) fn mark(&mut self) {
        self.reported.clear();
        self.conflicts = LogConflicts::default();
        self.recent = RecentLines::default();
    }

    pub(crate) fn want_look(&mut self) {
        self.look_wanted = true;
    }

    fn read(&mut self, block: &Block<'_>) {
        let (plan, secrets) = (self.plan.clone(), self.secrets.clone());
        let layer = &plan.target.layers[self.layer];
        let Some([read, removed]) = layer.observer.line_readers() else {
            return;
        };
        let lines = candidates(block, [read, removed]);
        let (path, file) = (Rc::from(block.file), block.file.display());
        let comparison = &plan.layers[self.layer].comparison;
        let own = self.worker.clone();
        for (number, line) in lines {
            match shown_in(line, (&plan, layer), own.as_ref(), [read, removed]) {
                Ok(workers) => {
                    for (worker, mut shows) in workers {
                        let origin = (&path, block.before_mark);
                        self.conflicts.add_line(origin, worker, &mut shows, comparison);
                        self.see(worker, shows, block.before_mark, |focus| Evidence {
                            source: format!("{file}:{number}").into(),
                            text: secrets.excerpt(line, focus).into(),
                        });
                    }
                }
                Err(why) if !std::mem::replace(&mut self.has_noted_bad_line, true) => {
                    self.events.note(format!(
                        "the layer {} cannot read {file}:{number}: {why}",
                        layer.name
                    ));
                }
                Err(_) => {}
            }
        }
    }

    fn see(
        &mut self,
        worker: &Text,
        mut shows: Shows,
        before_mark: bool,
        evidence: impl FnOnce(&str) -> Evidence,
    ) {
        if !before_mark {
            let reported = self.reported.entry(worker.clone()).or_default();
            shows.retain(|resource, shown| has_changed(reported, resource, shown));
        }
        if let Some((focus, _)) = shows.first() {
            let evidence = evidence(focus);
            let shows = shows.into_iter().collect();
            let worker = worker.clone();
            self.sightings.push(Sighting {
                worker,
                shows,
                evidence,
                before_mark,
                unvouched: false,
            });
        }
    }

    /// `look` gives the times. One that began at 0 lets no deadline pass.
    fn report(&mut self, look: Observation) {
        let read_until = self.shared.as_ref().map_or(self.read_until, |shared| shared.get());
        self.events.record(Event::Looked(Observation {
            layer: self.plan.layers[self.layer].name.clone(),
            instance: self.instance.clone(),
            opening: self.opening,
            quiet_until: read_until.filter(|_| !self.sightings.is_empty()),
            sightings: std::mem::take(&mut self.sightings),
            ..look
        }));
    }
}

impl Reader for Tail {
    fn found(&mut self, found: &Found<'_>) {
        // A value in a line that never ended may itself be cut short.
        // One from before two marks would be taken for an answer to the injection between them.
        if let Found::Lines(block) = found
            && !block.before_two_marks
        {
            self.read(block);
            self.recent.keep(block);
        }
        if self.sightings.len() >= BATCH_LIMIT {
            self.report(Observation::default());
        }
    }

    fn passed(&mut self, pass: Pass) {
        self.conflicts = LogConflicts::default();
        let (began, read_until) =
            (self.events.time(pass.began), self.events.time(pass.whole_until));
        let whole_until = (pass.whole_until < pass.began).then_some(read_until);
        self.unfinished_since = whole_until;
        if self.shared.is_some() && !self.sightings.is_empty() {
            self.report(Observation::default());
        } else if !self.sightings.is_empty() || self.look_wanted {
            self.look_wanted = whole_until.is_some();
            self.report(Observation { began, whole_until, ..Observation::default() });
        }
        self.read_until = Some(read_until);
    }
}

fn candidates<'a>(block: &Block<'a>, chains: [&Chain; 2]) -> Vec<(u64, &'a str)> {
    let chains = chains.into_iter().filter(|chain| !chain.is_empty());
    let Some(filters) = chains.map(Chain::filters).collect::<Option<Vec<_>>>() else {
        return (block.first_line..).zip(block.text.lines()).collect();
    };
    let mut lines = Vec::from_iter(filters.into_iter().flatten().flat_map(|it| block.matching(it)));
    lines.sort_unstable();
    lines.dedup();
    lines
}

/// What one line says, for each of the run's workers that it names.
fn shown_in<'a>(
    line: &str,
    (plan, layer): (&'a Plan, &Layer),
    own: Option<&'a Text>,
    [read, removed]: [&Chain; 2],
) -> Result<IndexMap<&'a Text, Shows>, String> {
    let mut workers = IndexMap::<_, Shows>::new();
    read.read(line, &mut |fact| {
        let resource = fact.resource.and_then(|name| resource_of(plan, layer, name));
        if let Some((worker, resource)) = worker_of((plan, layer), &fact, own).zip(resource) {
            add(workers.entry(worker).or_default(), resource, fact.value);
        }
    })?;
    if removed.is_empty() {
        return Ok(workers);
    }
    removed.read(line, &mut |fact| {
        let Some(worker) = worker_of((plan, layer), &fact, own) else {
            return;
        };
        let gone: Vec<_> = match fact.resource {
            Some(name) => resource_of(plan, layer, name).into_iter().collect(),
            None => plan.resources.iter().collect(),
        };
        // What the same line gives a value to is not gone, so a line can list all that is left.
        let shows = workers.entry(worker).or_default();
        for resource in gone {
            shows.entry(resource.clone()).or_insert(Shown::Absent);
        }
    })?;
    Ok(workers)
}

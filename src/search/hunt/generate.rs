//! Draws a trial from a seed and its number. It knows only the operations, and no system.

use std::time::Duration;

use fastrand::Rng;
use indexmap::IndexMap;

use super::capabilities::Capabilities;
use super::operation::{Kind, Operation};
use super::schedule::{Move, ResourceId, Schedule, What};
use super::trial::{Builder, Trial};

/// The most moves between a trial's first reports and its check.
const LONGEST: usize = 16;

/// Few, so that names come back.
const JOBS: usize = 2;

/// Early trials have no long gap, so that a short hunt is not spent waiting.
const FIRST_WITH_LONG_GAPS: u64 = 16;

pub(super) fn trial(capabilities: &Capabilities, seed: u64, number: u64) -> Option<Trial> {
    // The seed is scrambled first, so that neighbouring seeds share no trials.
    let mut rng = Rng::with_seed(Rng::with_seed(seed).u64(..).wrapping_add(number)).fork();
    let length = rng.usize(3..=LONGEST.min(4 + number.min(100) as usize / 2));
    let mut resources: Vec<_> = (0..capabilities.resources.len()).collect();
    if capabilities.reports_in_part && rng.f32() < 0.4 {
        let count = rng.usize(1..=3);
        resources = rng.choose_multiple(resources, count);
        resources.sort_unstable();
    }
    let workers = [1, 1, 2, 2, 3][rng.usize(..5)].min(capabilities.most_workers);
    let mut variations: Vec<_> = (0..length + 2 * workers + 1).collect();
    rng.shuffle(&mut variations);
    let (writes, faults) = draw_operations(&mut rng, capabilities);
    let mut generator = Generator {
        capabilities,
        builder: Builder::new(
            capabilities,
            Schedule {
                doubts_writes: capabilities.guesses_write_path(),
                ..Schedule::new(resources.clone(), [])
            },
        ),
        resources,
        workers,
        writes,
        faults,
        variations,
        moves: 0,
        last_worker: 0,
        last_resource: None,
        rejoins: rng.f32() < 0.7,
        gap_chance: [0.0, 0.15, 0.15, 0.4][rng.usize(..4)],
        has_long_gap: number >= FIRST_WITH_LONG_GAPS && rng.f32() < 0.04,
        rng,
    };
    generator.fill(length);
    generator.builder.finish()
}

/// The kinds of write, and the faults by their name. A trial that leaves most operations out goes
/// deeper with the others.
fn draw_operations(rng: &mut Rng, capabilities: &Capabilities) -> (Vec<Kind>, Vec<Vec<Operation>>) {
    let mut by_name = IndexMap::<_, Vec<_>>::new();
    for operation in &capabilities.operations {
        by_name.entry(operation.name()).or_default().push(operation.clone());
    }
    let (faults, writes): (Vec<_>, Vec<_>) =
        by_name.into_values().partition(|all| all[0].kind.is_fault());
    let writes: Vec<_> = writes.iter().map(|all| all[0].kind).collect();
    let mut drawn: Vec<_> = writes.iter().copied().filter(|_| rng.f32() < 0.7).collect();
    if drawn.is_empty() {
        drawn.extend(rng.choice(writes));
    }
    let count = [0, 1, 1, 2, 2, 2, 3, 3][rng.usize(..8)];
    // Whoever wrote a fault into the target had a reason, so it gets more turns.
    let own = faults.iter().filter(|all| all[0].kind == Kind::Own && rng.f32() < 0.3);
    let mut chosen: Vec<_> = own.cloned().collect();
    chosen.extend(rng.choose_multiple(faults, count));
    // Mostly a fault keeps to one component or link, so that it also comes there a second time.
    for alike in &mut chosen {
        if rng.f32() < 0.7 {
            *alike = Vec::from_iter(rng.choice(alike.iter()).cloned());
        }
    }
    (drawn, chosen)
}

struct Generator<'a> {
    capabilities: &'a Capabilities,
    rng: Rng,
    builder: Builder<'a>,
    resources: Vec<ResourceId>,
    workers: usize,
    writes: Vec<Kind>,
    faults: Vec<Vec<Operation>>,
    /// Those that no report has had yet.
    variations: Vec<usize>,
    moves: usize,
    last_worker: usize,
    last_resource: Option<ResourceId>,
    /// Whether a worker that has left may join again before the check.
    rejoins: bool,
    gap_chance: f32,
    has_long_gap: bool,
}

impl Generator<'_> {
    fn fill(&mut self, length: usize) {
        for worker in 0..self.rng.usize(1..=self.workers) {
            self.report_all(worker);
        }
        // A job, like a value, is something that a later move can lose.
        if self.writes.contains(&Kind::Job) && self.chance(0.7) {
            self.draw_job(0).into_iter().for_each(|place| self.push(place));
        }
        // Then the faults begin with every layer up to date.
        if self.chance(0.5) {
            self.push(What::CHECK);
        }
        let end = self.moves + length;
        // A move that is drawn may not be valid, and with few operations none may be.
        for _ in 0..10 * length {
            if let Some(what) = self.draw_move().filter(|_| self.moves < end) {
                self.push(what);
            }
        }
        let hold = if self.chance(0.1) { self.rng.u64(5..=10) * 100 } else { 0 };
        self.push(What::Check { hold: Duration::from_millis(hold) });
        // One more write would have hidden a loss. Now it shows whether a layer still listens.
        if self.chance(0.35) {
            let worker = self.rng.usize(..self.workers);
            self.report_all(worker);
        }
    }

    fn draw_move(&mut self) -> Option<What> {
        let open = self.builder.open_faults();
        let (begin, end) = if open.is_empty() { (0.4, 0.0) } else { (0.12, 0.28) };
        match self.rng.f32() {
            draw if draw < begin && !self.faults.is_empty() => {
                let alike = self.rng.choice(&self.faults)?;
                let fault = self.rng.choice(alike)?.clone();
                let lag = Duration::from_millis(self.rng.u64(2..=25) * 10);
                Some(What::Begin { fault, worker: self.draw_worker(), lag })
            }
            draw if draw < begin + end && !open.is_empty() => {
                Some(What::End { fault: self.rng.choice(open)? })
            }
            draw if draw > 0.95 && open.is_empty() => Some(What::CHECK),
            _ => self.draw_write(),
        }
    }

    fn draw_write(&mut self) -> Option<What> {
        let (worker, job) = (self.draw_worker(), self.rng.usize(..JOBS));
        if !self.builder.has_joined(worker) {
            let variation = *self.variations.last()?;
            return self.rejoins.then(|| What::report(worker, &[], variation));
        }
        let (kind, finishes) = (*self.rng.choice(&self.writes)?, self.chance(0.3));
        Some(match kind {
            Kind::Remove => What::Remove { worker, resource: self.draw_resource(Kind::Remove)? },
            Kind::Leave => What::Leave { worker },
            Kind::Job if finishes => What::Finish { job },
            Kind::Job => self.draw_job(worker)?,
            _ => {
                let zero = self.chance(0.1);
                let resources = match self.chance(0.3) && !zero {
                    true => self.resources.clone(),
                    false => vec![self.draw_resource(Kind::Inject)?],
                };
                What::Report { worker, resources, variation: *self.variations.last()?, zero }
            }
        })
    }

    fn draw_job(&mut self, worker: usize) -> Option<What> {
        let resource = self.draw_resource(Kind::Job)?;
        Some(What::Place {
            worker,
            job: self.rng.usize(..JOBS),
            resource,
            size: self.rng.usize(..3),
        })
    }

    /// Mostly the same as before: it takes several moves on one thing to lose it.
    fn draw_worker(&mut self) -> usize {
        if self.chance(0.3) {
            self.last_worker = self.rng.usize(..self.workers);
        }
        self.last_worker
    }

    fn draw_resource(&mut self, kind: Kind) -> Option<ResourceId> {
        let stays = self.chance(0.6);
        let allowed: Vec<_> = self
            .resources
            .iter()
            .copied()
            .filter(|id| self.capabilities.allows(kind, *id))
            .collect();
        let same = self.last_resource.filter(|id| stays && allowed.contains(id));
        self.last_resource = same.or_else(|| self.rng.choice(allowed));
        self.last_resource
    }

    fn report_all(&mut self, worker: usize) {
        let variation = self.variations.last().copied().unwrap_or_default();
        self.push(What::report(worker, &self.resources.clone(), variation));
    }

    fn push(&mut self, what: What) {
        let is_report = matches!(what, What::Report { .. });
        let is_long = self.has_long_gap && self.moves > 1 && self.chance(0.3);
        let gap = match self.moves > 0 && self.chance(self.gap_chance) {
            _ if is_long => self.capabilities.long_gap,
            true if self.chance(0.65) => Duration::from_millis(self.rng.u64(1..=9) * 10),
            true => Duration::from_millis(self.rng.u64(1..=6) * 100),
            false => Duration::ZERO,
        };
        if self.builder.push(Move { id: self.moves, gap, what }) {
            self.moves += 1;
            self.has_long_gap &= !is_long;
            self.variations.pop_if(|_| is_report);
        }
    }

    fn chance(&mut self, chance: f32) -> bool {
        self.rng.f32() < chance
    }
}

//! Draws a sweep's map from its ladders.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;

use super::ladder::{Kind, Ladder, Trial, Trials, is_widely_held};
use super::{Share, Span, SweepTerms, Treatment, Unstable};
use crate::verdict::Text;
use crate::verdict::event::LayerRules;
use crate::verdict::findings::{Cell, Findings, Status};

/// A kind that alternates with others in more stretches than this gets one span for them all.
const MOST_STRETCHES: usize = 3;

/// The rungs of one span, by the places of the first and the last on their ladder.
#[derive(Clone, Copy)]
struct Stretch {
    kind: Kind,
    first: usize,
    last: usize,
}

impl Stretch {
    fn is_held(self) -> bool {
        self.kind.treatment == Treatment::Held
    }

    fn is_widely_held(self, ladder: &Ladder) -> bool {
        is_widely_held(&ladder[self.first..=self.last])
    }
}

fn stretches(ladder: &Ladder, confirms: bool) -> Vec<Stretch> {
    let mut all = Vec::<Stretch>::new();
    for (place, kind) in ladder.iter().map(|rung| rung.kind).enumerate() {
        // Past the end of what a layer holds, some numbers come through by chance.
        if let [earlier @ .., changed, held] = &all[..]
            && kind.treatment.is_finding()
            && changed.kind == kind
            && held.is_held()
            && earlier.iter().any(|stretch| stretch.kind == held.kind)
            && !(confirms && held.is_widely_held(ladder))
        {
            all.pop();
        }
        match all.last_mut().filter(|open| open.kind == kind) {
            Some(open) => open.last = place,
            None => all.push(Stretch { kind, first: place, last: place }),
        }
    }
    if !confirms {
        return all;
    }
    let are_mingled = |a: &Stretch, b: &Stretch| {
        a.kind.series == b.kind.series && !a.is_widely_held(ladder) && !b.is_widely_held(ladder)
    };
    all.chunk_by(are_mingled).flat_map(join_alternating).collect()
}

/// Makes one stretch of each kind that keeps coming back. These then overlap.
fn join_alternating(stretches: &[Stretch]) -> Vec<Stretch> {
    // What is held up to the first failure says where the trouble starts.
    let (start, rest) = stretches.split_at(stretches.iter().take_while(|it| it.is_held()).count());
    let mut joined = Vec::<Stretch>::new();
    for stretch in rest {
        let recurs = rest.iter().filter(|it| it.kind == stretch.kind).count() > MOST_STRETCHES;
        match joined.iter_mut().find(|earlier| recurs && earlier.kind == stretch.kind) {
            Some(earlier) => earlier.last = stretch.last,
            None => joined.push(*stretch),
        }
    }
    [start, &joined].concat()
}

/// What the layer showed, or the reason for a refusal.
fn observed(cell: &Cell) -> Option<Text> {
    if cell.status == Status::Refused { cell.detail.clone() } else { cell.observed.clone() }
}

impl Findings {
    /// Draws the map, and keeps of all cells one for each span and each kind of unstable value:
    /// a finding then fails once, and not for every value that showed it.
    pub(in crate::verdict) fn condense(&mut self, layers: &[LayerRules], terms: &SweepTerms) {
        let trials = Trials::new(&self.cells, layers, terms.confirms);
        // A failure that is on no ladder must not go missing.
        let mut kept = trials.off_ladder.clone();
        for (resource, layer, ladder) in trials.ladders() {
            for Stretch { kind, first, last } in stretches(ladder, terms.confirms) {
                let (from, rungs) = (&ladder[first], &ladder[first..=last]);
                kept.insert(from.typical.cell);
                let alike = rungs.iter().filter(|rung| rung.kind == kind).count();
                let end_of_flags = resource.starts_with('-').then(|| "--".into());
                let operands =
                    end_of_flags.into_iter().chain([format!("{resource}={}", from.text)]);
                self.sweep.push(Span {
                    resource: resource.clone(),
                    layer: layer.clone(),
                    series: kind.series.name().into(),
                    treatment: kind.treatment,
                    from: from.text.clone(),
                    to: ladder[last].text.clone(),
                    share: (alike < rungs.len()).then_some(Share { alike, tried: rungs.len() }),
                    observed: observed(&self.cells[from.typical.cell]),
                    command: terms.command.iter().cloned().chain(operands).collect(),
                });
            }
        }
        if terms.confirms {
            kept.extend(self.list_unstable(&trials));
        }
        for resource in trials.resources.keys() {
            self.fail_if_never_held(resource, &kept);
        }

        let cells = std::mem::take(&mut self.cells).into_iter().enumerate();
        self.cells = cells.filter(|(index, _)| kept.contains(index)).map(|(_, it)| it).collect();
        let shown: HashSet<_> =
            self.cells.iter().map(|cell| (&cell.worker, &cell.resource, &cell.injected)).collect();
        self.injections.retain(|sent| shown.contains(&(&sent.worker, &sent.resource, &sent.value)));
    }

    /// Gives the first cell of each resource, layer and treatment: a wrong value is a failure,
    /// even if it does not come again.
    fn list_unstable(&mut self, trials: &Trials) -> Vec<usize> {
        let mut first_cells = IndexMap::new();
        // A refusal is on each layer's ladder.
        let mut listed = HashSet::new();
        for rung in trials.ladders().flat_map(|(.., ladder)| ladder) {
            let mut strays = IndexMap::new();
            for &Trial { cell, treatment, .. } in rung.strays() {
                strays.entry(treatment).or_insert((cell, 0)).1 += 1;
            }
            strays.retain(|_, (index, _)| listed.insert(*index));
            for (treatment, (index, times)) in strays {
                let cell = &self.cells[index];
                first_cells.entry((&cell.resource, &cell.layer, treatment)).or_insert(index);
                self.unstable.push(Unstable {
                    resource: cell.resource.clone(),
                    layer: cell.layer.clone(),
                    value: rung.text.clone(),
                    treatment,
                    observed: observed(cell),
                    times,
                    tries: rung.tries.len(),
                });
            }
        }
        first_cells.into_values().collect()
    }

    /// A sweep of a mistyped name must not pass for the reason that nothing was changed.
    fn fail_if_never_held(&mut self, resource: &Text, kept: &BTreeSet<usize>) {
        let own = || self.cells.iter().enumerate().filter(|(_, cell)| cell.resource == *resource);
        let decides =
            |cell: &Cell| cell.failed() || (cell.status == Status::Match && !cell.unproven);
        if own().any(|(_, cell)| decides(cell)) {
            return;
        }
        let refusal = own().find(|(at, cell)| cell.status == Status::Refused && kept.contains(at));
        if let Some((index, _)) = refusal {
            let cell = &mut self.cells[index];
            (cell.status, cell.lost_here) = (Status::Rejected, true);
        } else {
            self.problems
                .extend(own().take(1).map(|(_, cell)| cell.unproven()).collect::<Vec<_>>());
        }
    }
}

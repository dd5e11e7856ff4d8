//! Draws a sweep's map from its trials.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;

use super::trials::{SortedValues, SpanKey, Trial, Trials, is_widely_held};
use super::{Share, Span, SweepTerms, Treatment, Unstable};
use crate::verdict::Text;
use crate::verdict::event::LayerRules;
use crate::verdict::findings::{Cell, Findings, Status};

/// A key that alternates with others in more stretches than this gets one span for them all.
const MOST_STRETCHES: usize = 3;

/// The values of one span, as the indices of the first and the last among the sorted values.
#[derive(Clone, Copy)]
struct Stretch {
    key: SpanKey,
    first: usize,
    last: usize,
}

impl Stretch {
    fn is_held(self) -> bool {
        self.key.treatment == Treatment::Held
    }

    fn is_widely_held(self, sorted: &SortedValues) -> bool {
        is_widely_held(&sorted[self.first..=self.last])
    }
}

fn stretches(sorted: &SortedValues, confirms: bool) -> Vec<Stretch> {
    let mut all = Vec::<Stretch>::new();
    for (place, key) in sorted.iter().map(|tried| tried.key).enumerate() {
        // Beyond a layer's range some numbers are held by chance. They join the span around them.
        if let [earlier @ .., changed, held] = &all[..]
            && key.treatment.is_finding()
            && changed.key == key
            && held.is_held()
            && earlier.iter().any(|stretch| stretch.key == held.key)
            && !(confirms && held.is_widely_held(sorted))
        {
            all.pop();
        }
        match all.last_mut().filter(|open| open.key == key) {
            Some(open) => open.last = place,
            None => all.push(Stretch { key, first: place, last: place }),
        }
    }
    if !confirms {
        return all;
    }
    let may_alternate = |a: &Stretch, b: &Stretch| {
        a.key.series == b.key.series && !a.is_widely_held(sorted) && !b.is_widely_held(sorted)
    };
    all.chunk_by(may_alternate).flat_map(join_alternating).collect()
}

/// Makes one stretch of each key that keeps coming back. These then overlap.
fn join_alternating(stretches: &[Stretch]) -> Vec<Stretch> {
    // What is held up to the first failure says where the trouble starts.
    let (start, rest) = stretches.split_at(stretches.iter().take_while(|it| it.is_held()).count());
    let mut joined = Vec::<Stretch>::new();
    for stretch in rest {
        let recurs = rest.iter().filter(|it| it.key == stretch.key).count() > MOST_STRETCHES;
        match joined.iter_mut().find(|earlier| recurs && earlier.key == stretch.key) {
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
    pub(in crate::verdict) fn draw_map(&mut self, layers: &[LayerRules], terms: &SweepTerms) {
        let trials = Trials::new(&self.cells, layers, terms.confirms);
        // A failure that the map cannot show must not go missing.
        let mut kept = trials.unmapped.clone();
        for (resource, layer, sorted) in trials.iter() {
            for Stretch { key, first, last } in stretches(sorted, terms.confirms) {
                let (from, values) = (&sorted[first], &sorted[first..=last]);
                kept.insert(from.typical.cell);
                let alike = values.iter().filter(|tried| tried.key == key).count();
                let end_of_flags = resource.starts_with('-').then(|| "--".into());
                let operands =
                    end_of_flags.into_iter().chain([format!("{resource}={}", from.text)]);
                self.sweep.push(Span {
                    resource: resource.clone(),
                    layer: layer.clone(),
                    series: key.series.name().into(),
                    treatment: key.treatment,
                    from: from.text.clone(),
                    to: sorted[last].text.clone(),
                    share: (alike < values.len()).then_some(Share { alike, tried: values.len() }),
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

    /// Lists the unstable values, and returns the first cell of each resource, layer and treatment.
    /// Those are kept, since a wrong value is a failure even if it does not come again.
    fn list_unstable(&mut self, trials: &Trials) -> Vec<usize> {
        let mut first_cells = IndexMap::new();
        // A refusal is among the tries of every layer, and is listed once.
        let mut listed = HashSet::new();
        for tried in trials.iter().flat_map(|(.., sorted)| sorted) {
            let mut strays = IndexMap::new();
            for &Trial { cell, treatment, .. } in tried.strays() {
                strays.entry(treatment).or_insert((cell, 0)).1 += 1;
            }
            strays.retain(|_, (index, _)| listed.insert(*index));
            for (treatment, (index, times)) in strays {
                let cell = &self.cells[index];
                first_cells.entry((&cell.resource, &cell.layer, treatment)).or_insert(index);
                self.unstable.push(Unstable {
                    resource: cell.resource.clone(),
                    layer: cell.layer.clone(),
                    value: tried.text.clone(),
                    treatment,
                    observed: observed(cell),
                    times,
                    tries: tried.tries.len(),
                });
            }
        }
        first_cells.into_values().collect()
    }

    /// Otherwise a sweep of a mistyped name would pass, since none of its values was corrupted.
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

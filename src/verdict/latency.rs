//! How long values took, and `--within`. The types are stored, so a field may be added with a
//! default, but none may change.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::findings::{Cell, Findings, Problem, Status};
use super::number::Number;
use super::{Micros, Outcome, Text};

/// When a value was sent, and the two moments between which it came to a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Arrival {
    pub(crate) sent_us: Micros,
    /// The layer was last seen without it.
    pub(crate) after_us: Micros,
    /// The layer was first seen with it.
    pub(crate) by_us: Micros,
}

/// The least and the most that a value can have taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Latency {
    pub(crate) least: Micros,
    pub(crate) most: Micros,
}

/// How long values may take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Within {
    /// For each layer that has no limit of its own.
    pub(crate) all_us: Option<Micros>,
    pub(crate) layers: IndexMap<String, Micros>,
    /// The share of a layer's values that must keep the limit, in percent.
    pub(crate) percentile: Number,
}

impl Arrival {
    pub(crate) fn latency(self) -> Latency {
        let since = |moment: Micros| moment.saturating_sub(self.sent_us);
        Latency { least: since(self.after_us), most: since(self.by_us) }
    }
}

impl Findings {
    /// What the reports show. resverify 0.1 did not record when it sent a value, so its runs have
    /// only the time from the answer.
    pub(crate) fn latency(&self, cell: &Cell) -> Option<Latency> {
        match self.injections.first().and_then(|first| first.sent_us) {
            Some(_) => cell.arrival.map(Arrival::latency),
            None => cell.latency_us.map(|time| Latency { least: time, most: time }),
        }
    }
}

impl Within {
    /// Marks the cells that break a limit as LATE. Gives a problem for each layer of which that
    /// cannot be told.
    pub(super) fn judge(&self, findings: &mut Findings) -> Vec<Problem> {
        let has_passed = findings.steps.iter().all(|step| step.result == Outcome::Pass);
        let timed = findings.layers.iter().filter(|layer| !findings.shows.contains_key(*layer));
        let limits =
            timed.filter_map(|it| Some((it, self.layers.get(&**it).copied().or(self.all_us)?)));
        let judge = |(layer, limit): (&Text, Micros)| {
            let is_checked = |it: &Cell| it.layer == *layer && it.status != Status::NotChecked;
            if self.layers.contains_key(&**layer) && !findings.cells.iter().any(is_checked) {
                let detail = "no value was checked there, so none could be timed".into();
                return has_passed.then(|| Problem::TooCoarse { layer: layer.clone(), detail });
            }
            let own = findings.cells.iter_mut().filter(|it| it.layer == *layer);
            let detail =
                self.judge_layer(own.filter(|it| it.status == Status::Match).collect(), limit)?;
            Some(Problem::TooCoarse { layer: layer.clone(), detail })
        };
        limits.filter_map(judge).collect()
    }

    /// Says why the limit can be neither shown nor ruled out, if that is so.
    fn judge_layer(&self, mut matches: Vec<&mut Cell>, limit: Micros) -> Option<String> {
        let latencies = Vec::from_iter(matches.iter().filter_map(|it| Some(it.arrival?.latency())));
        if latencies.is_empty() && matches.iter().any(|cell| cell.injected.is_some()) {
            return Some("no value was seen to arrive, so none could be timed".into());
        }
        let is_too_many = |count: usize| {
            let [kept, all] =
                [latencies.len() - count, latencies.len()].map(|it| Number::from(it as u64));
            &kept * &Number::from(100) < &all * &self.percentile
        };
        let late = latencies.iter().filter(|it| it.least >= limit).count();
        let doubtful =
            Vec::from_iter(latencies.iter().filter(|it| it.least < limit && it.most > limit));
        if is_too_many(late) {
            for cell in &mut matches {
                if let Some(latency) =
                    cell.arrival.map(Arrival::latency).filter(|it| it.least >= limit)
                {
                    (cell.status, cell.unproven) = (Status::Late, false);
                    cell.detail = Some(
                        format!("it took {latency}, and the limit is {}", duration(limit)).into(),
                    );
                }
            }
            return None;
        }
        let widest = doubtful.iter().max_by_key(|it| it.most - it.least);
        widest.filter(|_| is_too_many(late + doubtful.len())).map(|widest| {
            format!(
                "for {} of {} values, the limit of {} lies within the range, as in {widest}",
                doubtful.len(),
                latencies.len(),
                duration(limit),
            )
        })
    }
}

/// As in `297-303 ms`.
impl fmt::Display for Latency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (least, most) = (duration(self.least), duration(self.most));
        match least.split_once(' ') {
            _ if least == most || most.starts_with('<') => f.write_str(&most),
            _ if self.least < 50 => write!(f, "0-{most}"),
            Some((number, unit)) if most.split_once(' ').is_some_and(|it| it.1 == unit) => {
                write!(f, "{number}-{most}")
            }
            _ => write!(f, "{least} to {most}"),
        }
    }
}

/// To about three digits.
pub(crate) fn duration(micros: Micros) -> String {
    let millis = micros as f64 / 1e3;
    match micros {
        0 => "0 ms".into(),
        1..50 => "<0.1 ms".into(),
        50..9_950 => format!("{millis:.1} ms"),
        9_950..999_500 => format!("{millis:.0} ms"),
        999_500..59_950_000 => format!("{:.1} s", millis / 1e3),
        _ => {
            let seconds = micros.saturating_add(500_000) / 1_000_000;
            format!("{} min {} s", seconds / 60, seconds % 60)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_never_rounds_up_to_the_next_unit() {
        let shown = [0, 20, 1_250, 9_999, 999_499, 999_999, 59_999_999, 119_700_000].map(duration);
        let expected =
            ["0 ms", "<0.1 ms", "1.2 ms", "10 ms", "999 ms", "1.0 s", "1 min 0 s", "2 min 0 s"];
        assert_eq!(shown, expected);
    }

    #[test]
    fn a_latency_shows_both_its_ends_unless_they_read_alike() {
        let ends =
            [(0, 20), (0, 4_800), (297_000, 303_000), (300_100, 300_200), (900_000, 1_200_000)];
        let shown = ends.map(|(least, most)| Latency { least, most }.to_string());
        assert_eq!(shown, ["<0.1 ms", "0-4.8 ms", "297-303 ms", "300 ms", "900 ms to 1.2 s"]);
    }
}

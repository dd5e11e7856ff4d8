//! The latency plot.
//!
//! Positions are percentages, so a plot fits any window and its text keeps its size. Marks that
//! would overlap are drawn once, which keeps the page small.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use crate::report::document::cells::Latencies;
use crate::report::markup::Escaped;
use crate::report::words::count;
use crate::verdict::Micros;
use crate::verdict::findings::Findings;

const HISTOGRAM: u32 = 36;

/// A time axis from zero, with round ticks.
struct TimeAxis {
    end: Micros,
    tick: Micros,
}

impl TimeAxis {
    fn up_to(last: Micros) -> Self {
        let round = (2..18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
        let tick = round.into_iter().find(|tick| last / tick < 8).unwrap_or(last);
        Self { end: last.max(tick), tick }
    }

    fn at(&self, moment: Micros) -> f64 {
        moment.min(self.end) as f64 / self.end as f64 * 100.0
    }

    fn ticks(&self) -> impl Iterator<Item = Micros> {
        (0..=self.end / self.tick).map(|index| index * self.tick)
    }

    /// How many of `moments` fall in each of `slots` equal parts, by where the part starts.
    fn bins(&self, moments: impl Iterator<Item = Micros>, slots: u32) -> Vec<(f64, usize)> {
        let width = 100.0 / f64::from(slots);
        let mut bins = BTreeMap::<u32, usize>::new();
        for moment in moments {
            *bins.entry(((self.at(moment) / width) as u32).min(slots - 1)).or_default() += 1;
        }
        bins.into_iter().map(|(slot, count)| (f64::from(slot) * width, count)).collect()
    }

    /// Opens a row of the plot. The caller ends its `svg`.
    fn lane(&self, html: &mut String, (name, under): (&str, &str), height: u32) -> fmt::Result {
        let (name, under) = (Escaped(name), Escaped(under));
        write!(html, "<div>{name}<small>{under}</small></div>")?;
        write!(html, "<svg height={height} role=img aria-label=\"{name}\">")?;
        self.ticks().map(|tick| self.at(tick)).try_for_each(|x| {
            write!(html, "<line class=rule x1={x:.2}% x2={x:.2}% y1=-3 y2={} />", height + 3)
        })
    }

    /// Ends the plot with its scale.
    fn scale(&self, html: &mut String) -> fmt::Result {
        *html += "<div></div><svg height=18 aria-hidden=true>";
        for (index, tick) in self.ticks().enumerate() {
            let (unit, name) = if self.tick < 500_000 { (1e3, "ms") } else { (1e6, "s") };
            let (x, time) = (self.at(tick), tick as f64 / unit);
            let class = if index % 2 == 1 { "minor" } else { "major" };
            write!(html, "<text class={class} x={x:.2}% y=13>{time} {name}</text>")?;
        }
        writeln!(html, "</svg></div>")
    }
}

pub(super) fn latency(html: &mut String, findings: &Findings) -> fmt::Result {
    let latencies =
        |layer| Latencies::of(findings, findings.cells.iter().filter(|cell| cell.layer == layer));
    let by_layer: Vec<_> = findings.layers.iter().cloned().map(latencies).collect();
    let Some(slowest) =
        by_layer.iter().filter_map(|latencies| latencies.most.last().copied()).max()
    else {
        return Ok(());
    };
    let axis = TimeAxis::up_to(slowest);
    *html += "<div class=\"card plot\">";
    for (layer, latencies) in findings.layers.iter().zip(&by_layer) {
        let figures = match [50, 100].map(|percent| latencies.percentile(percent)) {
            [Some(median), Some(most)] => format!("median {median}, max {most}"),
            _ => "no value was timed".into(),
        };
        axis.lane(html, (layer, &figures), HISTOGRAM)?;
        let bins = axis.bins(latencies.most.iter().copied(), 80);
        let fullest = bins.iter().map(|(_, values)| *values).max().unwrap_or(1);
        for (x, values) in bins {
            let height = (HISTOGRAM as usize * values / fullest).max(3);
            let (y, title) = (HISTOGRAM as usize - height, count(values, "value"));
            write!(
                html,
                "<rect x={x:.2}% width=1.1% y={y} height={height}><title>{title}</title></rect>"
            )?;
        }
        if let Some(x) = latencies.percentile(50).map(|median| axis.at(median.most)) {
            write!(html, "<line class=median x1={x:.2}% x2={x:.2}% y1=-2 y2={} />", HISTOGRAM + 2)?;
        }
        *html += "</svg>\n";
    }
    axis.scale(html)
}

//! Reads the reply to a poll.

use std::rc::Rc;

use foldhash::HashMap;

use super::{Exchange, Querier, QueryResult};
use crate::action::reply::ReplyKind;
use crate::config::action::Reach;
use crate::config::extract::{Chain, Fact};
use crate::observe::{Shows, add, resource_of, worker_of};
use crate::secrets::EVIDENCE_LIMIT;
use crate::verdict::Text;
use crate::verdict::checker::Question;
use crate::verdict::event::{Evidence, Shown, Sighting};

/// What one reply says of one worker.
#[derive(Default)]
struct Facts {
    held: Shows,
    excerpts: Vec<Rc<str>>,
    /// By resource: a text by which to find its record, if the reply is long.
    near: HashMap<Text, String>,
}

/// For how many unexpected values a long reply is searched, to quote what is around each.
const SEARCHED_VALUES: usize = 16;

/// After so many of a worker's records, only the first of each injected resource is kept as evidence.
const QUOTED_RECORDS: usize = 1000;

impl Querier<'_> {
    pub(super) fn read(
        &self,
        exchange: &Exchange,
        chain: &Chain,
        reach: Reach,
        group: &[Question],
    ) -> QueryResult {
        let text = match &exchange.kind {
            ReplyKind::Good => Some(exchange.reply.text.trim_end_matches('\n')),
            ReplyKind::Missing => None,
            _ if exchange.reply.is_not_found() => None,
            kind => return Err(exchange.failure(kind.why())),
        };
        let named = |least| group.first().filter(|_| reach >= least);
        let (only_worker, only_resource) = (named(Reach::PerWorker), named(Reach::PerCell));
        let mut found = HashMap::<&Text, Facts>::default();
        let (mut has_records, is_long) = (false, exchange.reply.text.len() > EVIDENCE_LIMIT);
        let mut take = |fact: Fact<'_>| {
            has_records = true;
            let Some(worker) =
                worker_of((self.plan, self.layer()), &fact, only_worker.map(|it| &it.worker))
            else {
                return;
            };
            let resource = match fact.resource {
                Some(name) => resource_of(self.plan, self.layer(), name),
                None => only_resource.map(|question| &question.resource),
            };
            found.entry(worker).or_default().take(resource, &fact, is_long);
        };
        if let Some(text) = text
            && let Err(why) = chain.read(text, &mut take)
        {
            return Err(exchange.failure(&format!("the reply cannot be read: {why}")));
        }

        let is_vouched = match exchange.kind {
            ReplyKind::Good => has_records || exchange.has_ok,
            ref kind => *kind == ReplyKind::Missing,
        };
        let (all, nothing) = (exchange.reply.all(), Facts::default());
        let whole = Text::from(exchange.reply.excerpt(all.trim(), ""));
        let comparison = &self.plan.layers[self.layer].comparison;
        let (mut sightings, mut searches) = (Vec::new(), 0);
        for questions in group.chunk_by(|a, b| a.worker == b.worker) {
            let worker = &questions[0].worker;
            let Facts { held, excerpts, near } = found.get(worker).unwrap_or(&nothing);
            let own = (!excerpts.is_empty()).then(|| excerpts.join("\n"));
            let quoted = own.as_deref().unwrap_or(all.trim());
            let sighting = |shows, text| Sighting {
                worker: worker.clone(),
                shows,
                evidence: Evidence { source: exchange.source.clone(), text },
                before_mark: false,
                unvouched: !is_vouched,
            };
            let mut shows = Vec::new();
            for Question { resource, value, .. } in questions {
                let shown = held.get(resource).cloned().unwrap_or(Shown::Absent);
                let is_as_asked = || match (value, &shown) {
                    (Some(value), Shown::Value(held)) => comparison.matches(resource, value, held),
                    _ => value.is_none() && shown == Shown::Absent,
                };
                if quoted.len() <= EVIDENCE_LIMIT || searches == SEARCHED_VALUES || is_as_asked() {
                    shows.push((resource.clone(), shown));
                    continue;
                }
                searches += 1;
                let words =
                    near.get(resource).map(|it| &**it).into_iter().chain([&**resource, worker]);
                let focus = { words }.find(|word| quoted.contains(word)).unwrap_or_default();
                let text = exchange.reply.excerpt(quoted, focus).into();
                sightings.push(sighting(vec![(resource.clone(), shown)], text));
            }
            let text =
                own.as_ref().map_or(whole.clone(), |own| exchange.reply.excerpt(own, "").into());
            sightings.push(sighting(shows, text));
        }
        Ok(sightings)
    }
}

impl Facts {
    /// `resource` is `None` for one that the run does not inject, which still serves as evidence.
    fn take(&mut self, resource: Option<&Text>, fact: &Fact<'_>, is_long: bool) {
        if let Some(excerpt) = fact.excerpt
            && (self.excerpts.len() < QUOTED_RECORDS
                || resource.is_some_and(|it| !self.held.contains_key(it)))
            && self.excerpts.last().is_none_or(|last| !Rc::ptr_eq(last, excerpt))
        {
            self.excerpts.push(excerpt.clone());
        }
        if let Some(resource) = resource {
            add(&mut self.held, resource, fact.value);
            let near = fact.near.filter(|near| is_long && near.len() < EVIDENCE_LIMIT);
            self.near.extend(near.map(|near| (resource.clone(), near.into())));
        }
    }
}

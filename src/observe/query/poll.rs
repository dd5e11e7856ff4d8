//! Reads the reply to a poll.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Exchange, Querier, QueryResult};
use crate::action::reply::ReplyKind;
use crate::config::action::Reach;
use crate::config::extract::{Chain, Fact};
use crate::observe::{Shows, add, resource_of, worker_of};
use crate::verdict::Text;
use crate::verdict::checker::Question;
use crate::verdict::event::{Evidence, Shown, Sighting};

/// What one reply says of one worker.
#[derive(Default)]
struct Facts {
    held: Shows,
    excerpts: Vec<Rc<str>>,
}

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
        let mut found = HashMap::<&Text, Facts>::new();
        let mut has_records = false;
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
            found.entry(worker).or_default().take(resource, &fact);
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
        let whole = Text::from(exchange.reply.excerpt(exchange.reply.all().trim(), ""));
        let nothing = Facts::default();
        let mut sightings = Vec::new();
        for questions in group.chunk_by(|a, b| a.worker == b.worker) {
            let worker = &questions[0].worker;
            let Facts { held, excerpts } = found.get(worker).unwrap_or(&nothing);
            let shown = |question: &Question| {
                held.get(&question.resource).cloned().unwrap_or(Shown::Absent)
            };
            let shows = questions
                .iter()
                .map(|question| (question.resource.clone(), shown(question)))
                .collect();
            let text = if excerpts.is_empty() {
                whole.clone()
            } else {
                exchange.reply.excerpt(&excerpts.join("\n"), "").into()
            };
            sightings.push(Sighting {
                worker: worker.clone(),
                shows,
                evidence: Evidence { source: exchange.source.clone(), text },
                before_mark: false,
                unvouched: !is_vouched,
            });
        }
        Ok(sightings)
    }
}

impl Facts {
    /// `resource` is `None` for one that the run does not inject, which still serves as evidence.
    fn take(&mut self, resource: Option<&Text>, fact: &Fact<'_>) {
        if let Some(excerpt) = fact.excerpt
            && self.excerpts.last().is_none_or(|last| !Rc::ptr_eq(last, excerpt))
        {
            self.excerpts.push(excerpt.clone());
        }
        if let Some(resource) = resource {
            add(&mut self.held, resource, fact.value);
        }
    }
}

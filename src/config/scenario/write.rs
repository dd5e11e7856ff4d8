//! Writes a step, with its defaults left out.
//!
//! Every struct is taken apart in full, so that a new field does not compile until it is written.

use super::step::{
    Check, Expect, Inject, Injected, Launch, LinkChange, Step, StepKind, Subject, WorkerChoice,
};
use crate::source::{Node, TableBuilder, ToNode};

impl ToNode for Step {
    fn to_node(&self) -> Node {
        let Self { kind, only, name, after, timeout } = self;
        let table = TableBuilder::default().optional("name", name);
        let table = match kind {
            StepKind::Worker(action) => table.key("worker", action.name()),
            StepKind::Inject(inject) => with_inject(table, inject),
            StepKind::Check(Check { hold, layers, instances, each, throughout }) => table
                .key("check", &true)
                .unless("throughout", throughout, false)
                .optional("layers", layers)
                .unless_empty("instances", instances)
                .optional("hold", hold)
                .optional("each", each),
            StepKind::Start { component, launch } => {
                with_launch(table.key("start", component), launch)
            }
            StepKind::Stop { instance, signal } => {
                table.key("stop", instance).optional("signal", signal)
            }
            StepKind::Restart { instance, signal, launch } => {
                with_launch(table.key("restart", instance).optional("signal", signal), launch)
            }
            StepKind::Pause(instance) => table.key("pause", instance),
            StepKind::Resume(instance) => table.key("resume", instance),
            StepKind::Link { link, change: LinkChange::Lag(by) } => {
                table.key("lag", link).key("by", by)
            }
            StepKind::Link { link, change } => table.key(change.name(), link),
            StepKind::Place { job, takes } => table.key("place", job).key("takes", takes),
            StepKind::Finish(job) => table.key("finish", job),
            StepKind::Do(actions) => table.key("do", actions),
            StepKind::Expect(expect) => with_expect(table, expect),
        };
        table
            .unless_empty("only", only)
            .optional("after", after)
            .optional("timeout", timeout)
            .build()
    }
}

impl ToNode for WorkerChoice {
    fn to_node(&self) -> Node {
        match self {
            Self::Number(number) => number.to_node(),
            Self::Name(name) => name.to_node(),
        }
    }
}

fn with_inject(table: TableBuilder, inject: &Inject) -> TableBuilder {
    let Inject { values, remove, rejected, may_fail } = inject;
    let table = match values {
        Injected::Given => table.key("inject", "given"),
        Injected::Next => table.key("inject", "next"),
        Injected::Pairs(pairs) if pairs.is_empty() && !remove.is_empty() => table,
        Injected::Pairs(pairs) => table.key("inject", pairs),
    };
    table
        .unless_empty("remove", remove)
        .unless_empty("rejected", rejected)
        .unless("may_fail", may_fail, false)
}

fn with_launch(table: TableBuilder, launch: &Launch) -> TableBuilder {
    let Launch { set, ready, alias } = launch;
    table.unless_empty("set", set).unless("ready", ready, true).optional("as", alias)
}

fn with_expect(table: TableBuilder, expect: &Expect) -> TableBuilder {
    let Expect { subject, status, matches, equals, count, hold, each, alias } = expect;
    let condition = TableBuilder::default();
    let condition = match subject {
        Subject::Reply(actions) => condition.key("reply", actions),
        Subject::Log(instance) => condition.key("log", instance),
        Subject::Files(files) => condition.key("files", files),
        Subject::Exit(instance) => condition.key("exit", instance),
    };
    let condition = condition
        .optional("status", status)
        .unless_empty("matches", matches)
        .optional("equals", equals)
        .optional("count", count);
    table
        .key("expect", &condition.build())
        .optional("hold", hold)
        .optional("each", each)
        .optional("as", alias)
}

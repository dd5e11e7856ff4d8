//! Trials and their edits, on the built-in targets. Nothing is started.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;
use std::time::Duration;

use super::capabilities::Capabilities;
use super::edits::Edit;
use super::operation::Kind;
use super::schedule::{Schedule, What};
use super::trial::{Patience, Trial};
use super::{HuntOptions, PreparedHunt, generate};
use crate::config::scenario::{Inject, Injected, Scenario, StepKind};
use crate::engine::Request;

const SECOND: Duration = Duration::from_secs(1);

fn capabilities(target: &str, only: &[&str], without: &[&str]) -> Capabilities {
    let strings = |all: &[&str]| all.iter().map(ToString::to_string).collect();
    let options = HuntOptions {
        seed: 0,
        time: None,
        trials: None,
        parallel: None,
        only: strings(only),
        without: strings(without),
        keep_going: false,
    };
    let request = Request { target: target.into(), ..Request::default() };
    PreparedHunt::new(request, &[], options).unwrap().capabilities
}

fn trials(capabilities: &Capabilities, count: u64) -> impl Iterator<Item = Trial> {
    (1..=count).map(|number| generate::trial(capabilities, 1, number).unwrap())
}

fn scenario(capabilities: &Capabilities, trial: &Trial) -> Scenario {
    trial.scenario(capabilities, Patience::For(SECOND))
}

#[track_caller]
fn assert_valid(capabilities: &Capabilities, scenario: Scenario) {
    let text = scenario.to_toml();
    if let Err(error) = Request::default().prepare(&capabilities.target, &Rc::new(scenario)) {
        panic!("{error}\n{text}");
    }
}

#[test]
fn every_trial_is_a_valid_scenario() {
    for target in ["sim", "kubernetes-ha", "kubernetes-dra", "slurm"] {
        let capabilities = capabilities(target, &[], &[]);
        for trial in trials(&capabilities, 60) {
            assert_valid(&capabilities, scenario(&capabilities, &trial));
        }
    }
}

#[test]
fn every_edit_of_a_trial_is_a_valid_scenario_also_with_a_spare_worker() {
    let capabilities = capabilities("sim", &[], &[]);
    for trial in trials(&capabilities, 44).skip(40) {
        assert_valid(
            &capabilities,
            trial.scenario(&capabilities, Patience::UntilOvertaken(SECOND)),
        );
        for edit in Edit::all(&trial.schedule, Some(0)) {
            let mut schedule = trial.schedule.clone();
            edit.apply(&mut schedule);
            if let Some(edited) = Trial::of(&capabilities, &schedule) {
                assert_valid(&capabilities, scenario(&capabilities, &edited));
            }
        }
    }
}

#[test]
fn a_trial_follows_from_the_seed_and_its_number_alone() {
    let capabilities = capabilities("sim", &[], &[]);
    let text = |seed, number| {
        scenario(&capabilities, &generate::trial(&capabilities, seed, number).unwrap()).to_toml()
    };
    assert_eq!(text(5, 9), text(5, 9));
    let all: HashSet<_> = (1..=10)
        .flat_map(|seed| (21..=30).map(move |it| (seed, it)))
        .map(|(a, b)| text(a, b))
        .collect();
    assert_eq!(all.len(), 100);
}

#[test]
fn a_schedule_gives_its_trial_again() {
    let capabilities = capabilities("kubernetes-ha", &[], &[]);
    for trial in trials(&capabilities, 200) {
        let again = Trial::of(&capabilities, &trial.schedule).unwrap();
        assert_eq!(scenario(&capabilities, &again), scenario(&capabilities, &trial));
    }
}

#[test]
fn every_write_comes_inside_every_fault_and_faults_overlap() {
    let capabilities = capabilities("sim", &[], &[]);
    let pairs = trials(&capabilities, 600).flat_map(|trial| trial.pairs);
    let pairs: BTreeSet<_> = pairs.map(|(a, b)| format!("{} in {}", b.name(), a.name())).collect();
    for fault in ["restart", "crash", "pause", "cut", "stall", "orphan", "lag"] {
        for inner in ["inject", "remove", "leave", "job", "pause"] {
            assert!(pairs.contains(&format!("{inner} in {fault}")), "no {inner} in {fault}");
        }
    }
}

#[test]
fn only_and_without_hold() {
    let used = |only, without| -> BTreeSet<_> {
        let capabilities = capabilities("sim", only, without);
        trials(&capabilities, 100).flat_map(|it| it.operations()).map(|it| it.to_string()).collect()
    };
    let expected = ["crash:apiserver", "crash:scheduler", "inject", "leave"].map(String::from);
    assert_eq!(used(&["crash", "leave"], &["crash:controller"]), expected.into());
}

#[test]
fn no_worker_reports_a_value_twice_and_early_trials_are_shorter() {
    let capabilities = capabilities("sim", &[], &[]);
    let mut lengths = Vec::new();
    for trial in trials(&capabilities, 200) {
        let mut sent = HashSet::new();
        for step in &scenario(&capabilities, &trial).steps {
            if let StepKind::Inject(Inject { values: Injected::Pairs(pairs), .. }) = &step.kind {
                let worker = format!("{:?}", step.only);
                assert!(pairs.iter().all(|pair| sent.insert((worker.clone(), pair.value.clone()))));
            }
        }
        lengths.push(trial.step_count());
    }
    let mean = |some: &[usize]| some.iter().sum::<usize>() / some.len();
    assert!(mean(&lengths[..10]) < mean(&lengths[100..]), "{lengths:?}");
}

#[test]
fn only_an_injection_that_may_fail_goes_into_a_fault_on_its_way() {
    let capabilities = capabilities("kubernetes", &["pause:etcd", "leave", "job"], &[]);
    let mut inside = 0;
    for trial in trials(&capabilities, 100) {
        let mut is_paused = false;
        for step in &scenario(&capabilities, &trial).steps {
            match &step.kind {
                StepKind::Pause(_) | StepKind::Resume(_) => is_paused = step.kind.name() == "pause",
                StepKind::Inject(inject) => {
                    assert_eq!(inject.may_fail, is_paused);
                    inside += usize::from(is_paused);
                }
                kind => assert!(!is_paused, "{kind:?}"),
            }
        }
    }
    assert!(inside > 10);
}

#[test]
fn a_race_is_taken_out_by_a_check_or_by_an_earlier_fault() {
    let capabilities = capabilities("sim", &[], &[]);
    let orphan =
        What::Begin { fault: Kind::Orphan.on("apiserver-controller"), worker: 0, lag: SECOND };
    let schedule =
        Schedule::new(vec![0], [What::report(0, &[0], 0), What::report(0, &[0], 1), orphan]);
    let steps = |schedule: Schedule| {
        let scenario = scenario(&capabilities, &Trial::of(&capabilities, &schedule).unwrap());
        Vec::from_iter(scenario.steps.iter().map(|step| step.kind.name())).join(" ")
    };
    assert_eq!(
        steps(schedule.with_check_before_fault().unwrap()),
        "worker inject inject check orphan check"
    );
    assert_eq!(
        Vec::from_iter(schedule.with_earlier_faults().map(steps)),
        ["worker inject orphan inject check"]
    );
}

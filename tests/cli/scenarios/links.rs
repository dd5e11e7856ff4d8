//! `cut`, `stall`, `orphan`, `lag` and `heal`.

use super::{JOIN_AND_INJECT, Own, side_by_side};

const LINK: &str = "'scheduler-controller'";

/// The scheduler has `mem=4`, and `mem=5` is injected after `fault`.
fn injecting_after(fault: &str, then: &str) -> Own {
    Own::on_sim(&format!(
        "values = ['mem=4']
        steps = [{JOIN_AND_INJECT}, {{ check = true }}, {{ {fault} }}, {{ inject = 'next' }}, {then}]"
    ))
}

fn faults_that_heal() -> [String; 3] {
    [format!("cut = {LINK}"), format!("stall = {LINK}"), format!("lag = {LINK}, by = '1h'")]
}

#[test]
fn a_broken_link_keeps_a_value_from_its_layer_alone() {
    side_by_side(faults_that_heal(), |fault| {
        let others = "{ check = true, layers = ['controller', 'apiserver'] }";
        injecting_after(&fault, &format!("{others}, {{ check = true, timeout = '200ms' }}"))
            .run("")
            .fails_with(&[
                "resource=mem layer=scheduler status=UNREACHABLE injected=5 observed=<none> step=7",
            ]);
    });
}

#[test]
fn the_value_arrives_once_the_link_is_healed() {
    side_by_side(faults_that_heal(), |fault| {
        let then = format!("{{ heal = {LINK} }}, {{ check = true, throughout = true }}");
        // This scheduler connects again only after a reset, so a stall or lag must lose no byte.
        let own = injecting_after(&fault, &then);
        let done = own.run("--set fault=scheduler:no-ping");
        assert_eq!(done.passes().cell("mem", "scheduler")["observed"], "5");
    });
}

#[test]
fn an_orphaned_connection_stays_silent_and_a_new_one_works() {
    let orphan = format!("orphan = {LINK}");
    injecting_after(&orphan, "{ check = true }").run("").passes();
    injecting_after(
        &orphan,
        &format!("{{ heal = {LINK} }}, {{ check = true, timeout = '700ms' }}"),
    )
    .run("--set fault=scheduler:no-ping")
    .exits(1)
    .prints("layer=scheduler status=UNREACHABLE injected=5");
}

#[test]
fn a_lag_delays_a_value_by_at_least_its_time() {
    let own = injecting_after(&format!("lag = {LINK}, by = '150ms'"), "{ check = true }");
    let done = own.run("");
    let arrived = done.passes().cell("mem", "scheduler")["arrived_us"].as_u64().unwrap();
    let sent = done.verdict()["steps"][4]["began_us"].as_u64().unwrap();
    assert!(arrived >= sent + 150_000, "{sent} {arrived}");
}

#[test]
fn only_a_link_that_a_step_touches_has_a_proxy() {
    let is = |link: &str, way: &str| {
        let template =
            format!("{{{{ 'direct' if link[{link}] == port.controller else 'proxy' }}}}");
        format!("{{ expect = {{ reply.run = ['echo', \"{template}\"], equals = '{way}' }} }}")
    };
    let other = is("'apiserver-controller'", "direct");
    Own::on_sim(&format!("steps = [{}, {other}]", is(LINK, "direct"))).run("").passes();
    let steps = format!("steps = [{{ cut = {LINK} }}, {}, {other}]", is(LINK, "proxy"));
    Own::on_sim(&steps).run("").passes();
}

#[test]
fn breaking_a_link_that_nothing_dials_is_an_error() {
    Own::on_sim(&format!("steps = [{{ cut = 'spare' }}, {JOIN_AND_INJECT}, {{ check = true }}]"))
        .extended("links.spare = { from = 'apiserver', to = 'controller', port = 'controller' }")
        .run("")
        .errs_with("nothing connected through the link spare");
}

#[test]
fn no_step_waits_for_a_layer_behind_a_fault() {
    let hanging = "[[layers]]
        name = 'hanging'
        poll = { on = 'scheduler', run = ['sh', '-c', 'sleep 3600', '{{ worker }}', '{{ resource }}'], timeout = '1h' }";
    let faults = ["cut", "stall", "orphan"].map(|fault| format!("{fault} = {LINK}"));
    side_by_side(faults.into_iter().chain(["pause = 'scheduler'".into()]), |fault| {
        let check = "{ check = true, throughout = true, layers = ['apiserver'] }";
        let steps = format!("{{ {fault} }}, {JOIN_AND_INJECT}, {check}, {{ worker = 'leave' }}");
        Own::on_sim(&format!("steps = [{steps}]")).extended(hanging).run("").passes();
    });
}

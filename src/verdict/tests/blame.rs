//! Where a value was lost: at each layer that fails while its feeder is right.

use super::builder::{Run, db, layer, names, sum};
use crate::verdict::event::{LayerRules, Quantity, Watch};

fn fed(name: &str, from: Option<&str>) -> LayerRules {
    LayerRules { from: from.map(Into::into), ..layer(name, Watch::Poll) }
}

/// The layers that are blamed if each shows its entry of `shown` in place of `a=1`.
fn blamed(layers: impl IntoIterator<Item = LayerRules>, shown: &[&str]) -> String {
    let cells = Run::checking(layers, "a=1").settle_all(shown).time_out().end().findings.cells;
    let lost = cells.iter().filter(|cell| cell.lost_here);
    Vec::from_iter(lost.map(|cell| &*cell.layer)).join(" ")
}

#[test]
fn without_from_only_the_first_failure_is_blamed() {
    let chain = ["db", "one", "two"].map(|name| fed(name, None));
    assert_eq!(blamed(chain, &["a=2", "a=1", "a=2"]), "db");
}

#[test]
fn in_a_tree_each_branch_is_blamed_on_its_own() {
    let tree = || [db(), fed("left", None), fed("leaf", None), fed("right", Some("db"))];
    assert_eq!(blamed(tree(), &["a=1", "a=2", "a=2", "a=2"]), "left right");
    assert_eq!(blamed(tree(), &["a=1", "a=1", "a=2", "a=1"]), "leaf");
    assert_eq!(blamed(tree(), &["a=2", "a=2", "a=2", "a=2"]), "db");
}

#[test]
fn a_feeder_that_is_not_checked_passes_the_question_on() {
    let middle = || LayerRules { skip: names("a"), ..fed("middle", Some("db")) };
    assert_eq!(blamed([db(), middle(), fed("end", None)], &["a=2", "", "a=2"]), "db");
    assert_eq!(blamed([db(), middle(), fed("end", None)], &["a=1", "", "a=2"]), "end");
}

#[test]
fn a_total_is_blamed_only_if_every_worker_is_right_at_its_feeder() {
    assert_eq!(blamed([db(), sum(Quantity::Total)], &["a=2", "/a=2"]), "db");
    assert_eq!(blamed([db(), sum(Quantity::Total)], &["a=1", "/a=2"]), "total");
}

//! Orders layers as the tree in which they feed each other.

use crate::verdict::Text;
use crate::verdict::findings::Findings;

/// The index and the depth of each of `layers`, with each before those that it feeds. Up to the
/// first fork the depth is 0, so a chain stays flat.
pub(crate) fn arrange(findings: &Findings, layers: &[&Text]) -> Vec<(usize, usize)> {
    if findings.feeders.is_empty() {
        return (0..layers.len()).map(|index| (index, 0)).collect();
    }
    // A feeder that is not among them is passed over. `None` stands for the injection.
    let feeder = |(index, layer): (usize, &&Text)| {
        let mut upstream = findings.upstream_of(layer);
        upstream.find_map(|feeder| layers[..index].iter().position(|other| *other == feeder))
    };
    let feeders: Vec<_> = layers.iter().enumerate().map(feeder).collect();
    let (mut arranged, mut pending) = (Vec::new(), vec![(None, 0)]);
    while let Some((node, depth)) = pending.pop() {
        arranged.extend(node.map(|index| (index, depth)));
        let fed: Vec<_> = (0..layers.len()).filter(|index| feeders[*index] == node).collect();
        let below = depth + usize::from(depth > 0 || fed.len() > 1);
        pending.extend(fed.into_iter().rev().map(|index| (Some(index), below)));
    }
    arranged
}

/// Whether some layer feeds several.
pub(crate) fn forks(findings: &Findings) -> bool {
    arrange(findings, &Vec::from_iter(&findings.layers)).iter().any(|(_, depth)| *depth > 0)
}

/// Whether the node at `index` has an ancestor at `depth`, or is itself one, with a later sibling.
pub(crate) fn continues(depths: &[usize], index: usize, depth: usize) -> bool {
    depths.iter().skip(index + 1).find(|later| **later <= depth) == Some(&depth)
}

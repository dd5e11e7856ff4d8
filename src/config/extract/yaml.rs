//! YAML as JSON in which every scalar is a string, so that a number keeps its spelling.

use saphyr_parser::{Event, Parser, ScalarStyle};
use serde_json::{Map, Value as Json};

use super::VALUE_LIMIT;

/// As for JSON. A deeper tree could overflow the stack.
const DEPTH_LIMIT: usize = 128;

pub(super) fn documents(text: &str) -> Result<Vec<Json>, String> {
    // The items so far of the stream, and of each list or map that is open.
    let (mut items, mut outer) = (Vec::new(), Vec::new());
    let mut values = 0;
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| format!("it is not YAML: {error}"))?;
        let refuse = |why: &str| format!("line {} of the YAML {why}", span.start.line());
        let item = match event {
            Event::Scalar(text, ScalarStyle::Plain, ..) if matches!(&*text, "" | "~" | "null") => {
                Json::Null
            }
            Event::Scalar(text, ..) => text.into(),
            Event::SequenceStart(..) | Event::MappingStart(..) if outer.len() < DEPTH_LIMIT => {
                outer.push(std::mem::take(&mut items));
                continue;
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                return Err(refuse("is nested too deeply"));
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let own = std::mem::replace(&mut items, outer.pop().unwrap_or_default());
                match event {
                    Event::SequenceEnd => own.into(),
                    _ => object(own).ok_or_else(|| refuse("ends a map that repeats a key"))?,
                }
            }
            Event::Alias(_) => return Err(refuse("has an alias")),
            _ => continue,
        };
        items.push(item);
        // A key is a scalar too.
        values += 1;
        if values > 2 * VALUE_LIMIT {
            return Err(refuse(&format!(
                "is past the limit of {VALUE_LIMIT} keys with their values"
            )));
        }
    }
    Ok(items)
}

/// `items` are keys and values in turn.
fn object(items: Vec<Json>) -> Option<Json> {
    let (mut items, mut object) = (items.into_iter(), Map::new());
    while let Some((key, value)) = items.next().zip(items.next()) {
        let key = key.as_str().map_or_else(|| key.to_string(), String::from);
        if object.insert(key, value).is_some() {
            return None;
        }
    }
    Some(object.into())
}

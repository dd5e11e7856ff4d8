//! Takes the secrets out of an entry before it is written or judged.

use crate::secrets::{self, Hidden};
use crate::verdict::event::{Entry, Event};

/// A shorter secret could be a number that a layer rightly shows, in another spelling.
const UNMISTAKABLE: usize = 16;

#[derive(Default)]
pub(super) struct Redactor {
    hidden: Vec<Hidden>,
    /// The secrets that the user injects as values, and that the layers must therefore show.
    injected: Vec<String>,
}

impl Redactor {
    pub(super) fn hide(&mut self, secrets: &[String]) {
        self.hidden.push(secrets::hide(secrets));
    }

    /// The entry's line, and the entry as it will be read from that line.
    pub(super) fn encode(&mut self, entry: Entry) -> serde_json::Result<(String, Entry)> {
        let line = serde_json::to_string(&entry)?;
        let mut found = secrets::all();
        found.retain(|secret| line.contains(&secrets::in_json(secret)));
        if found.is_empty() {
            return Ok((line, entry));
        }
        if matches!(entry.event, Event::InjectionPrepared { .. }) {
            self.injected.extend_from_slice(&found);
        }
        let mut in_values = found.clone();
        in_values.retain(|secret| secret.len() >= UNMISTAKABLE && !self.injected.contains(secret));
        let mut json = serde_json::to_value(entry)?;
        redact(&mut json, &found, &in_values);
        let line = json.to_string();
        let entry = serde_json::from_str(&line)?;
        Ok((line, entry))
    }
}

/// Names and values decide the verdict. So `secrets` are taken only out of free text, and out of
/// what a layer shows, only those `in_values`, which no right value holds.
fn redact(json: &mut serde_json::Value, secrets: &[String], in_values: &[String]) {
    const FREE_TEXT: [&str; 11] = [
        "command",
        "detail",
        "equals",
        "evidence",
        "failed",
        "last_lines",
        "matches",
        "message",
        "rejected",
        "status",
        "text",
    ];
    match json {
        serde_json::Value::Array(items) => {
            items.iter_mut().for_each(|item| redact(item, secrets, in_values))
        }
        serde_json::Value::Object(members) => {
            for (key, value) in members {
                match key.as_str() {
                    "values" => {}
                    "shows" => redact_all(value, in_values),
                    key if FREE_TEXT.contains(&key) => redact_all(value, secrets),
                    _ => redact(value, secrets, in_values),
                }
            }
        }
        _ => {}
    }
}

fn redact_all(json: &mut serde_json::Value, secrets: &[String]) {
    match json {
        serde_json::Value::String(text) => *text = secrets::replace(text, secrets),
        serde_json::Value::Array(items) => {
            items.iter_mut().for_each(|item| redact_all(item, secrets))
        }
        serde_json::Value::Object(members) => {
            members.values_mut().for_each(|value| redact_all(value, secrets))
        }
        _ => {}
    }
}

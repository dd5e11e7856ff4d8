//! How the two subscribers word their logs.

use super::store::Event;
use super::value::Value;

#[derive(Clone, Copy)]
pub(super) enum Trace {
    Scheduler,
    Apiserver,
}

impl Trace {
    pub(super) fn ready_line(self) -> &'static str {
        match self {
            Self::Scheduler => "sched_init: joined cluster",
            Self::Apiserver => "Backend connection registered",
        }
    }

    pub(super) fn line(self, event: &Event) -> String {
        match self {
            Self::Scheduler => scheduler_line(event),
            Self::Apiserver => apiserver_line(event),
        }
    }
}

fn scheduler_line(event: &Event) -> String {
    match event {
        Event::Stored { host, name, value } => {
            format!("resval applied host={host} resource={name} value={}", value.as_str())
        }
        Event::Removed { host, name } => format!("resval removed host={host} resource={name}"),
        Event::HostRemoved { host } => format!("host removed host={host}"),
    }
}

fn apiserver_line(event: &Event) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let location =
        |host, name| format!(r#""resource": {}, "host": {}"#, quoted(name), quoted(host));
    match event {
        Event::Stored { host, name, value } => {
            let value = match value {
                Value::Number(digits) => digits.clone(),
                Value::Text(text) => quoted(text),
            };
            let location = location(host, name);
            format!("resource-location stored\t{{{location}, \"value\": {value}}}")
        }
        Event::Removed { host, name } => {
            format!("resource-location deleted\t{{{}}}", location(host, name))
        }
        Event::HostRemoved { host } => format!("host deleted\t{{\"host\": {}}}", quoted(host)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_apiserver_writes_exact_digits_and_escaped_text() {
        let line = |name: &str, text| {
            let value = Value::parse(name, text).unwrap();
            Trace::Apiserver.line(&Event::Stored { host: "h".into(), name: name.into(), value })
        };
        assert_eq!(
            line("mem", "9007199254740993"),
            "resource-location stored\t{\"resource\": \"mem\", \"host\": \"h\", \
             \"value\": 9007199254740993}"
        );
        assert!(line("type", r#"a"\"#).ends_with(r#""value": "a\"\\"}"#));
    }
}

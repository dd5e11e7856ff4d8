//! How the two subscribers word their logs.

use super::store::StoreEvent;
use super::value::ResourceValue;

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

    pub(super) fn line(self, event: &StoreEvent) -> String {
        match self {
            Self::Scheduler => scheduler_line(event),
            Self::Apiserver => apiserver_line(event),
        }
    }
}

fn scheduler_line(event: &StoreEvent) -> String {
    match event {
        StoreEvent::Stored { host, name, value } => {
            format!("resval applied host={host} resource={name} value={}", value.as_str())
        }
        StoreEvent::Removed { host, name } => format!("resval removed host={host} resource={name}"),
        StoreEvent::HostRemoved { host } => format!("host removed host={host}"),
        StoreEvent::JobPlaced { name, job } => format!("job placed host={} job={name}", job.host),
        StoreEvent::JobFinished { name } => format!("job finished job={name}"),
    }
}

fn apiserver_line(event: &StoreEvent) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let location =
        |host, name| format!(r#""resource": {}, "host": {}"#, quoted(name), quoted(host));
    match event {
        StoreEvent::Stored { host, name, value } => {
            let value = match value {
                ResourceValue::Number(digits) => digits.clone(),
                ResourceValue::Text(text) => quoted(text),
            };
            let location = location(host, name);
            format!("resource-location stored\t{{{location}, \"value\": {value}}}")
        }
        StoreEvent::Removed { host, name } => {
            format!("resource-location deleted\t{{{}}}", location(host, name))
        }
        StoreEvent::HostRemoved { host } => format!("host deleted\t{{\"host\": {}}}", quoted(host)),
        StoreEvent::JobPlaced { name, .. } => format!("job stored\t{{\"job\": {}}}", quoted(name)),
        StoreEvent::JobFinished { name } => format!("job deleted\t{{\"job\": {}}}", quoted(name)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_apiserver_writes_exact_digits_and_escaped_text() {
        let line = |name: &str, text| {
            let value = ResourceValue::parse(name, text).unwrap();
            Trace::Apiserver.line(&StoreEvent::Stored {
                host: "h".into(),
                name: name.into(),
                value,
            })
        };
        assert_eq!(
            line("mem", "9007199254740993"),
            "resource-location stored\t{\"resource\": \"mem\", \"host\": \"h\", \
             \"value\": 9007199254740993}"
        );
        assert!(line("type", r#"a"\"#).ends_with(r#""value": "a\"\\"}"#));
    }
}

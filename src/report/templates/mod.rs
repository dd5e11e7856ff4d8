//! The HTML templates in this folder, with the filters and the escaping that they use.

use std::io;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::markup::Escaped;
use super::words;
use crate::verdict::lines::find_word;

const ESCAPED_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'_').remove(b'/').remove(b'.').remove(b'-');

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_loader(|name| Ok(source(name).map(String::from)));
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    if let Ok(syntax) = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build() {
        environment.set_syntax(syntax);
    }
    // The built-in escaping would let control and bidirectional characters through.
    environment.set_formatter(|out, _, value| {
        Ok(match value.as_str() {
            Some(markup) if value.is_safe() => out.write_str(markup),
            Some(text) => write!(out, "{}", Escaped(text)),
            None => write!(out, "{}", Escaped(&value.to_string())),
        }?)
    });
    environment.add_filter("count", words::count);
    environment.add_filter("number", words::number);
    environment.add_filter("duration", words::duration);
    environment.add_filter("clip", |text: &str, bytes| words::around(text, 0, bytes));
    environment.add_filter("url_path", |path: &str| {
        utf8_percent_encode(path, ESCAPED_IN_PATH).to_string()
    });
    environment.add_filter("split_at_word", split_at_word);
    environment
});

fn source(name: &str) -> Option<&'static str> {
    Some(match name {
        "page.html" => include_str!("page.html"),
        "macros.html" => include_str!("macros.html"),
        "values.html" => include_str!("values.html"),
        "timeline.html" => include_str!("timeline.html"),
        "style.css" => include_str!("style.css"),
        "summary_head.html" => include_str!("summary_head.html"),
        "summary_element.html" => include_str!("summary_element.html"),
        _ => return None,
    })
}

pub(super) fn render(name: &str, context: Value) -> io::Result<String> {
    let template = TEMPLATES.get_template(name);
    template.and_then(|template| template.render(context)).map_err(io::Error::other)
}

/// The text before and after `word`. Nothing unless it occurs just once, since a second
/// occurrence may be another resource's value.
fn split_at_word(line: &str, word: Option<&str>) -> Vec<String> {
    let parts = word.and_then(|word| {
        let (before, rest) = line.split_at(find_word(line, word)?);
        let after = &rest[word.len()..];
        find_word(after, word).is_none().then(|| vec![before.into(), after.into()])
    });
    parts.unwrap_or_default()
}

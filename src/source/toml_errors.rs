//! Says what the TOML parser complains of in a user's words, with the fix.

use crate::source::{InputError, Place};
use crate::template::tags;

/// `top` are the keys that stand at the top of the file, before any table.
pub(crate) fn reword(message: &str, place: &Place, top: &[String]) -> InputError {
    let quoted = |opening| message.strip_prefix(opening)?.split_once('`');
    let names = |list: &str| list.split('`').skip(1).step_by(2).map(String::from).collect();
    let typed = place.text();
    if let Some((name, valid)) = quoted("unknown field `") {
        unknown_key(name, names(valid), top)
    } else if let Some((name, valid)) = quoted("unknown variant `") {
        InputError::unknown::<String>("choice", name, names(valid))
    } else if let Some((name, _)) = quoted("missing field `") {
        let whole = if top.iter().any(|key| key == name) { "file" } else { "table" };
        InputError::new(format!("missing key `{name}`"))
            .hint(format!("add `{name}` to this {whole}"))
    } else if let Some((found, expected)) =
        message.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected "))
    {
        wrong_type(found, expected, place)
    } else if message == "duplicate key" {
        let is_table = place.line_before().trim_start().starts_with('[');
        InputError::new(format!("`{typed}` is given twice")).hint(if is_table {
            "merge the two tables, or rename one; for a list, write each as `[[NAME]]`"
        } else {
            "keep one of them"
        })
    } else if message.starts_with("string values must be quoted") {
        InputError::new("a string needs quotes").hint(format!("write {typed:?}"))
    } else if message.starts_with("missing escaped value") {
        InputError::new("between double quotes, `\\` starts an escape")
            .hint("put a pattern between single quotes, or write `\\\\`")
    } else {
        InputError::new(message)
    }
}

fn unknown_key(name: &str, valid: Vec<String>, top: &[String]) -> InputError {
    let is_slip = valid.iter().any(|key| strsim::levenshtein(name, key) == 1);
    let error = InputError::unknown("key", name, valid);
    if is_slip || !top.iter().any(|key| key == name) {
        return error;
    }
    error.hint(format!("all that follows a `[table]` line is in it: move `{name}` above the first"))
}

fn wrong_type(found: &str, expected: &str, place: &Place) -> InputError {
    let (expected, example) = expected.split_once(", such as ").unwrap_or((expected, ""));
    let expected = match expected {
        "a sequence" => "a list",
        "a map" => "a table",
        "i32" | "u64" | "a nonzero u16" => "a whole number",
        _ if expected.starts_with("struct ") => "a table",
        _ => expected,
    };
    let found = match found.split(' ').next() {
        Some("sequence") => "a list",
        Some("map") => "a table",
        Some("string") => "a string",
        Some("boolean") => "a boolean",
        _ => "a number",
    };
    let typed = place.text();
    let header = typed.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let key = header.filter(|_| found == "a table").unwrap_or_else(|| last_key(place));
    let hint = match (found, expected) {
        _ if !example.is_empty() => format!("write it like {example}"),
        ("a table", "a list") if key == "values" => r#"write it like ["cpu=4", "mem=8.5"]"#.into(),
        ("a table", "a list") if header.is_some() => format!("write `[{typed}]` above each item"),
        ("a string", "a list") if ["run", "terminal"].contains(&key) => {
            as_command(typed.trim_matches(typed.chars().next().unwrap_or('"')))
        }
        (_, "a list") => format!("write [{typed}]"),
        ("a number" | "a boolean", "a string") => format!("write {typed:?}"),
        ("a list", "a string") => "give one, without the brackets".into(),
        ("a list", "a table") => "write one table, as `[NAME]` or `{ KEY = VALUE }`".into(),
        (_, "a table") => "write it like { KEY = VALUE }".into(),
        (_, "a boolean") => "write true or false, without quotes".into(),
        ("a string", "a whole number") => "write it without quotes".into(),
        _ => format!("give {expected}"),
    };
    InputError::new(format!("expected {expected}, not {found}")).hint(hint)
}

/// The last part of the key that the value at `place` is given to.
fn last_key(place: &Place) -> &str {
    let key = place.line_before().trim_end_matches([' ', '\t', '=']);
    key.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}

/// The hint for a command that was written as one line.
pub(crate) fn as_command(line: &str) -> String {
    // Hides the spaces inside `{{ }}` from the splitting.
    let mut guarded = line.to_owned();
    for code in tags::code(line) {
        guarded.replace_range(code.clone(), &line[code].replace(' ', "\0"));
    }
    let needs_shell = line.contains(['|', '&', ';', '<', '>', '$', '*']) && !line.contains("{{");
    let words = match shlex::split(&guarded).filter(|_| !needs_shell) {
        Some(words) => words.iter().map(|word| word.replace('\0', " ")).collect(),
        None => vec!["sh".to_owned(), "-c".into(), line.into()],
    };
    format!("no shell reads a command, so list its words: {words:?}")
}

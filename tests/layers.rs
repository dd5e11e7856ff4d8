//! Each module uses only those that stand above it in the map of docs/architecture.md.

use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => {
            Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then(|| path.into()))
        }
    }
}

/// The first name of each path that starts with `crate::`, those in braces too.
fn used_modules(code: &str) -> Vec<&str> {
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split_once('}').unwrap().0.split(',').collect(),
        None => vec![rest],
    });
    paths
        .flat_map(|path| path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next())
        .collect()
}

#[test]
fn no_module_uses_one_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let table = page.split("| in `src/`").nth(1).unwrap().split("\n\n").next().unwrap();
    let map: Vec<_> =
        table.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    let name = |entry: &str| entry.trim_end_matches('/').trim_end_matches(".rs").to_owned();
    let names: Vec<_> = map.iter().map(|entry| name(entry)).collect();
    let mapped: Vec<_> =
        map.iter().flat_map(|entry| sources(&root.join("src").join(entry))).collect();
    assert_eq!(mapped.len() + ["lib.rs", "main.rs"].len(), sources(&root.join("src")).len());

    for (index, entry) in map.iter().enumerate() {
        for file in sources(&root.join("src").join(entry)) {
            let code = fs::read_to_string(&file).unwrap();
            let below = used_modules(&code)
                .into_iter()
                .find(|used| names[index + 1..].contains(&name(used)));
            assert_eq!(below, None, "{}", file.display());
        }
    }
}

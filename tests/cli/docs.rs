//! Runs the examples in the docs, and follows their links.
//!
//! In a `console` block, each line after `$ ` is a command. The lines under it must be in its
//! output, in that order, with `...` for any text. A gap of two or more spaces may have any such
//! width, since a table's columns grow with the times in them.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{BINARY, Sandbox, repository};

struct Example {
    command: String,
    expected: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Nothing,
    Kubernetes,
    Slurm,
    Nomad,
    Ray,
}

fn pages() -> Vec<PathBuf> {
    let patterns = ["*.md", "docs/**/*.md", "skills/**/*.md"];
    let found = |pattern| {
        glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"))))
            .unwrap()
    };
    patterns.into_iter().flat_map(found).map(Result::unwrap).collect()
}

fn blocks(page: &Path) -> Vec<Vec<Example>> {
    let text = fs::read_to_string(page).unwrap();
    let examples = |block: &str| {
        let mut examples: Vec<Example> = Vec::new();
        for line in block.lines().take_while(|line| *line != "```") {
            match (line.strip_prefix("$ "), examples.last_mut()) {
                (Some(command), _) => {
                    examples.push(Example { command: command.into(), expected: Vec::new() })
                }
                (None, Some(last)) if last.command.ends_with('\\') => {
                    last.command += &format!("\n{line}")
                }
                (None, Some(last)) => last.expected.push(line.into()),
                (None, None) => {
                    panic!("{}: a console block starts with no command", page.display())
                }
            }
        }
        examples
    };
    text.split("```console\n").skip(1).map(examples).collect()
}

fn needs(block: &[Example]) -> Needs {
    let systems = [
        ("-t kubernetes", Needs::Kubernetes),
        ("-t slurm", Needs::Slurm),
        ("-t nomad", Needs::Nomad),
        ("-t ray", Needs::Ray),
    ];
    let named = systems
        .into_iter()
        .find(|(flag, _)| block.iter().any(|example| example.command.contains(flag)));
    named.map_or(Needs::Nothing, |(_, needs)| needs)
}

/// Runs a page's blocks in order and in one folder, as a reader would.
fn run_page(page: &Path, wanted: Needs) -> usize {
    let sandbox = Sandbox::new();
    let folder = Path::new(BINARY).parent().unwrap().display();
    let examples: Vec<_> =
        blocks(page).into_iter().filter(|block| needs(block) == wanted).flatten().collect();
    let gap = Regex::new(" {2,}").unwrap();
    for Example { command, expected } in &examples {
        let mut shell = sandbox.command("sh");
        shell.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
        let done =
            sandbox.done(shell.args(["-c", &format!("exec 2>&1\n{command}")]).output().unwrap());
        let place = format!("{}: $ {command}\n{done}", page.display());
        assert!(done.code == 0 || (done.code <= 2 && !expected.is_empty()), "{place}");
        let mut printed = done.stdout.lines();
        for line in expected.iter().filter(|line| !["", "..."].contains(&line.trim())) {
            let parts: Vec<_> = line.trim_end().split("...").map(regex::escape).collect();
            let text = parts.join(".*");
            let text = gap.replace_all(&text, " {2,}");
            // On a terminal, which the docs may show, most lines have no label.
            let pattern = Regex::new(&format!(r"^(?:\[[\w-]+\] )?{text}\s*$")).unwrap();
            assert!(printed.any(|printed| pattern.is_match(printed)), "no line `{line}`\n{place}");
        }
    }
    assert_eq!(sandbox.processes(), [], "{}", page.display());
    examples.len()
}

#[test]
fn examples_that_need_nothing_print_what_they_show() {
    let count: usize = std::thread::scope(|threads| {
        let pages: Vec<_> = pages()
            .into_iter()
            .map(|page| threads.spawn(move || run_page(&page, Needs::Nothing)))
            .collect();
        pages.into_iter().map(|page| page.join().unwrap()).sum()
    });
    assert!(count > 0);
}

#[test]
#[ignore = "needs Kubernetes"]
fn examples_on_kubernetes_print_what_they_show() {
    assert!(pages().iter().map(|page| run_page(page, Needs::Kubernetes)).sum::<usize>() > 0);
}

#[test]
#[ignore = "needs Slurm"]
fn examples_on_slurm_print_what_they_show() {
    assert!(pages().iter().map(|page| run_page(page, Needs::Slurm)).sum::<usize>() > 0);
}

#[test]
#[ignore = "needs Nomad and Ray"]
fn examples_on_nomad_and_ray_print_what_they_show() {
    for needs in [Needs::Nomad, Needs::Ray] {
        assert!(pages().iter().map(|page| run_page(page, needs)).sum::<usize>() > 0);
    }
}

#[test]
fn every_link_leads_to_a_file_and_heading() {
    let link = Regex::new(r"\]\(([^)#:\s]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().to_lowercase();
        kept.chars()
            .filter(|c| c.is_alphanumeric() || " -_".contains(*c))
            .collect::<String>()
            .replace(' ', "-")
    };
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split('`').step_by(2).collect();
        for groups in link.captures_iter(&prose) {
            let file =
                if groups[1].is_empty() { page.clone() } else { page.with_file_name(&groups[1]) };
            assert!(file.exists(), "{}: {}", page.display(), &groups[0]);
            if let Some(wanted) = groups.get(2) {
                let target = fs::read_to_string(&file).unwrap();
                let mut headings = target.lines().filter(|line| line.starts_with('#'));
                assert!(
                    headings.any(|heading| anchor(heading) == wanted.as_str()),
                    "{}: {}",
                    page.display(),
                    &groups[0]
                );
            }
        }
    }
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(repository("README.md")).unwrap();
    for page in pages().iter().filter_map(|page| page.strip_prefix(repository("docs")).ok()) {
        assert!(readme.contains(&format!("(docs/{})", page.display())), "{}", page.display());
    }
}

//! `resverify man`: one page, with a part for each subcommand.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_mangen::Man;

use crate::cli::args::Cli;

type Section = fn(&Man, &mut dyn Write) -> io::Result<()>;

const BODY: [Section; 3] =
    [Man::render_synopsis_section, Man::render_description_section, Man::render_options_section];

pub(super) fn page() -> String {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let top = Man::new(command.clone());
    let mut page = render(&top, &[Man::render_title, Man::render_name_section]);
    page += &render(&top, &BODY);
    page += &render(&top, &[Man::render_extra_section])
        .replace(".SH EXTRA\nExamples:\n", ".SH EXAMPLES\n.nf\n");
    page += ".fi\n.SH SUBCOMMANDS\n";
    for subcommand in command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
        page += &format!(".SS \"resverify {}\"\n", subcommand.get_name());
        // Its sections become paragraphs.
        for line in render(&Man::new(subcommand.clone()), &BODY).lines() {
            page += if line.starts_with(".SH ") { ".PP" } else { line };
            page.push('\n');
        }
    }
    page + &render(&top, &[Man::render_version_section])
}

fn render(man: &Man, sections: &[Section]) -> String {
    let mut text = Vec::new();
    for section in sections {
        // Writing to memory cannot fail.
        let _ = section(man, &mut text);
    }
    String::from_utf8_lossy(&text).into()
}
